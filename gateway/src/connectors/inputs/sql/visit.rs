//! One reading of the query, in which each new row becomes a job.
//!
//! A visit has one connection, which holds a lock for the profile. So no other node's `done` commits after the query
//! has been read, and a row that it gives and that has no note is new.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use super::SqlInput;
use super::done::{self, Done};
use super::query::{Flaw, Query, Row};
use crate::connectors::sql::{Fault, Session};
use crate::model::{Format, NewJob, Seed, TakenRow, counted, digest};
use crate::profiles::{Inlet, Offer};
use crate::queue::{POLL_INTERVAL, RowChange, TakeRows};
use crate::store::Page;

const LOCK: &str =
    "SELECT pg_try_advisory_lock(hashtext('edsn-gateway ' || coalesce(current_schema(), '')), hashtext($1))";
/// By these, the server takes the lock from a node that hangs or has vanished.
const LIMIT_SILENCE: &str = "SELECT set_config(name, $1, false) FROM pg_settings \
    WHERE name IN ('idle_session_timeout', 'idle_in_transaction_session_timeout')";
const NOTES_PER_COMMIT: usize = 500;
const SILENCE: Duration = Duration::from_secs(60);

struct Visit<'a> {
    inlet: &'a Inlet,
    session: &'a Session,
    query: &'a Query<'a>,
    has_done: bool,
    /// How many rows have each, and the first of them.
    flaws: BTreeMap<Flaw, (usize, String)>,
    /// How many rows `done` failed for, and the first with its cause.
    undone: Option<(usize, String)>,
    /// Hashes of the notes whose rows the query still gives.
    left: HashSet<u64>,
    hasher: RandomState,
}

/// Returns what is wrong with the rows that were left.
pub async fn visit(input: &SqlInput, inlet: &Inlet) -> Result<Option<String>, Fault> {
    let session = &input.database.connect().await?;
    lock(session, inlet).await?;
    let query = &Query::prepare(session, &input.query, &input.key).await?;
    // A `done` that cannot work holds up no job.
    let (done, broken) = match &input.done {
        Some(done) => match Done::prepare(session, done, query).await {
            Ok(done) => (Some(done), None),
            Err(fault) => (None, Some(fault.for_log())),
        },
        None => (None, None),
    };
    let (flaws, undone, left, hasher) = Default::default();
    let mut visit = Visit { inlet, session, query, has_done: input.done.is_some(), flaws, undone, left, hasher };
    let mut cursor = query.open(session).await?;
    loop {
        let rows = cursor.batch().await?;
        if rows.is_empty() {
            visit.forget_departed().await?;
            let troubles = Vec::from_iter(broken.into_iter().chain(visit.troubles()));
            return Ok((!troubles.is_empty()).then(|| troubles.join(". ")));
        }
        let taken = visit.take(&rows).await?;
        match &done {
            Some(done) if !taken.is_empty() => visit.finish(done, taken).await?,
            _ => taken.iter().for_each(|(row, _)| visit.leave(row)),
        }
    }
}

async fn lock(session: &Session, inlet: &Inlet) -> Result<(), Fault> {
    let silence = SILENCE.max(session.timeout).as_millis().min(i32::MAX as u128).to_string();
    session.step(session.client.execute(LIMIT_SILENCE, &[&silence])).await?;
    while !session.step(session.client.query_one(LOCK, &[&inlet.name.as_str()])).await?.try_get::<_, bool>(0)? {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

impl Visit<'_> {
    /// Stores the new rows in one commit. Returns all that have a job.
    async fn take<'r>(&mut self, rows: &'r [Row]) -> Result<Vec<(&'r Row, TakenRow)>, Fault> {
        let engine = &self.inlet.engine;
        let rows = Vec::from_iter(rows.iter().filter(|row| self.is_sound(row)));
        let keys = Vec::from_iter(rows.iter().map(|row| self.key_of(row)));
        let known = engine.gateway.store.get_many::<TakenRow>(&keys).await.map_err(of_store)?;
        let committed = self.committed(&known).await?;
        let mut known: HashMap<_, _> = known.into_iter().map(|note| (note.key.clone(), note)).collect();
        let destination = engine.destination(&self.inlet.name).await.map_err(of_store)?;
        let (mut taken, mut changes, mut jobs) = (Vec::new(), Vec::new(), Vec::new());
        for (row, key) in rows.into_iter().zip(keys) {
            let before = match known.remove(&key) {
                Some(note) if note.done_in.as_ref().is_none_or(|transaction| !committed[transaction]) => {
                    taken.push((row, note));
                    continue;
                }
                before => before,
            };
            let (bytes, source) = (row.content.clone(), Some(self.query.name_of(row)));
            let offer = Offer { bytes, format: Some(Format::Json), source, ..Offer::default() };
            let (mut new, digest) = (destination.prepare(engine, &offer), digest(&row.content));
            // With `done`, the same row may rightly come again, and must then be a new message to the hub.
            new.job.seed = (!self.has_done).then(|| Seed::of_key(format_args!("{key}\t{digest}")));
            let note = TakenRow { key, profile: self.inlet.name.clone(), job: new.job.id, digest, done_in: None };
            changes.push(RowChange { before, after: Some(note.clone()) });
            taken.push((row, note));
            jobs.push(new);
        }
        self.store(changes, jobs).await.map(|()| taken)
    }

    /// Runs `done`, and forgets the rows for which it works. Its transaction is noted before it commits, so that after
    /// a crash the database can say whether a row never left the query, or has come back.
    async fn finish(&mut self, done: &Done<'_>, taken: Vec<(&Row, TakenRow)>) -> Result<(), Fault> {
        let rows = Vec::from_iter(taken.iter().map(|(row, _)| *row));
        let marked = done.run(&rows).await.map_err(|fault| fault.under("done"))?;
        let (mut noted, mut forgotten) = (Vec::new(), Vec::new());
        for ((row, note), failure) in taken.into_iter().zip(marked.failures) {
            if let Some(cause) = failure {
                self.undone.get_or_insert_with(|| (0, format!("{}: {cause}", self.query.name_of(row)))).0 += 1;
                self.leave(row);
                continue;
            }
            if note.digest != digest(&row.content) {
                let profile = &self.inlet.name;
                tracing::warn!(%profile, job = %note.job, "its row changed before `done` worked; the job has the earlier values");
            }
            let after = Some(TakenRow { done_in: Some(marked.transaction.clone()), ..note.clone() });
            forgotten.push(RowChange { before: after.clone(), after: None });
            noted.push(RowChange { before: Some(note), after });
        }
        self.store(noted, Vec::new()).await?;
        self.session.run("COMMIT").await.map_err(|fault| fault.under("done"))?;
        self.store(forgotten, Vec::new()).await
    }

    /// A row that has left the query in another way than by our `done` is new too when it comes back.
    async fn forget_departed(&self) -> Result<(), Fault> {
        let prefix = format!("{} ", self.inlet.name);
        let mut page = Page { after: Some(prefix.clone()), ..Page::first(NOTES_PER_COMMIT) };
        while self.has_done && page.after.is_some() {
            let mut notes = self.inlet.writer().store().page::<TakenRow>(&page).await.map_err(of_store)?;
            notes.retain(|note| note.key.starts_with(&prefix));
            page.after = notes.get(NOTES_PER_COMMIT - 1).map(|last| last.key.clone());
            notes.retain(|note| !self.left.contains(&self.hasher.hash_one(&note.key)));
            self.store(
                notes.into_iter().map(|note| RowChange { before: Some(note), after: None }).collect(),
                Vec::new(),
            )
            .await?;
        }
        Ok(())
    }

    fn leave(&mut self, row: &Row) {
        self.left.extend(self.has_done.then(|| self.hasher.hash_one(self.key_of(row))));
    }

    fn key_of(&self, row: &Row) -> String {
        format!("{} {}", self.inlet.name, digest(row.key.as_bytes()))
    }

    async fn committed(&self, notes: &[TakenRow]) -> Result<HashMap<String, bool>, Fault> {
        let mut committed = HashMap::new();
        for transaction in notes.iter().filter_map(|note| note.done_in.as_ref()) {
            if !committed.contains_key(transaction) {
                committed.insert(transaction.clone(), done::has_committed(self.session, transaction).await?);
            }
        }
        Ok(committed)
    }

    async fn store(&self, changes: Vec<RowChange>, jobs: Vec<NewJob>) -> Result<(), Fault> {
        if changes.is_empty() {
            return Ok(());
        }
        self.inlet.writer().run(TakeRows { profile: self.inlet.name.clone(), changes, jobs }).await.map_err(of_store)
    }

    fn is_sound(&mut self, row: &Row) -> bool {
        let Some(flaw) = row.flaw else { return true };
        self.flaws.entry(flaw).or_insert_with(|| (0, self.query.name_of(row))).0 += 1;
        self.leave(row);
        false
    }

    fn troubles(&self) -> impl Iterator<Item = String> {
        let flaws = self.flaws.iter().map(|(flaw, (count, first))| {
            format!("{} cannot be taken, first {first}: {}", counted(*count, "row"), flaw.advice())
        });
        flaws.chain(
            self.undone
                .iter()
                .map(|(count, first)| format!("`done` fails for {}, first {first}", counted(*count, "row"))),
        )
    }
}

fn of_store(error: impl ToString) -> Fault {
    Fault::Store(error.to_string())
}
