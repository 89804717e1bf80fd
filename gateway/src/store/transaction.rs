//! The writer's view of the store. While it is open nobody else writes, on any node.
//!
//! Records are read once and written once, at the last moment. So a group of commands costs a few statements, and a
//! task that is accepted and claimed in one group is one insert.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use super::postgres::PostgresWriter;
use super::queue::SetAside;
use super::row::{Query, Record, Row, Table, Value, Writes};
use super::sqlite::SqliteWriter;
use super::tables::{Counter, TERMS, queue_row};
use super::unwritten::{Slot, Unwritten};
use super::{IDS_PER_QUERY, Store, StoreError};
use crate::config::Config;
use crate::model::{QueueEntry, Standing, Work, backwards, fold};

/// Longer values are no EAN, reference or ID, and would not fit in an index.
const MAX_TERM_BYTES: usize = 256;

pub struct Transaction {
    /// The same for all that it does.
    pub now: Timestamp,
    /// This process's.
    pub config: Arc<Config>,
    pub set_aside: Vec<SetAside>,
    store: Store,
    connection: Writing,
    /// After a failed statement, nothing can be committed.
    failure: Option<StoreError>,
    has_written_body: bool,
    next_number: i64,
    rows: HashMap<(&'static str, String), Result<Slot, StoreError>, foldhash::fast::RandomState>,
    unwritten: Unwritten,
    terms: Vec<Vec<Value>>,
    history: Vec<(&'static Table, String, Slot)>,
    moves: Vec<Move>,
}

/// A change in the queue.
pub struct Move {
    pub before: Option<QueueEntry>,
    pub after: Option<QueueEntry>,
}

/// Records to read ahead, in one exchange with the store.
#[derive(Default)]
pub struct Wanted(BTreeMap<&'static str, (&'static Table, Reader, Vec<String>)>);

/// A point that [`Transaction::undo`] goes back to.
#[derive(Clone, Copy)]
pub struct Mark {
    history: usize,
    terms: usize,
}

pub(super) enum Writing {
    Sqlite(Box<SqliteWriter>),
    Postgres(Box<PostgresWriter>),
}

type Reader = fn(&Row) -> Result<Slot, StoreError>;

impl Wanted {
    pub fn add<R: Record>(&mut self, ids: impl IntoIterator<Item = impl ToString>) -> &mut Self {
        let read: Reader = |row| Ok(Some(Arc::new(R::read(row)?)));
        let (.., all) = self.0.entry(R::TABLE.name).or_insert((R::TABLE, read, Vec::new()));
        all.extend(ids.into_iter().map(|id| id.to_string()));
        self
    }
}

impl Transaction {
    pub(super) fn new(store: Store, connection: Writing, config: Arc<Config>) -> Self {
        let (now, failure, has_written_body, next_number, rows) = Default::default();
        let (unwritten, terms, history, moves) = Default::default();
        Self {
            now,
            config,
            set_aside: Vec::new(),
            store,
            connection,
            failure,
            has_written_body,
            next_number,
            rows,
            unwritten,
            terms,
            history,
            moves,
        }
    }

    /// Waits for the other writers, and only then reads the clock.
    pub async fn begin(&mut self, wanted: &mut Wanted, clock: impl Fn() -> Timestamp) -> Result<(), StoreError> {
        let begun = match &mut self.connection {
            Writing::Sqlite(sqlite) => sqlite.begin(),
            Writing::Postgres(postgres) => postgres.begin().await,
        };
        self.note(begun)?;
        // Finer digits would only take up room.
        self.now = Timestamp::from_microsecond(clock().as_microsecond()).expect("it is a time");
        self.load(wanted.add::<Counter>(["sequence"])).await?;
        self.next_number = self.get("sequence").await?.map_or(1, |Counter(next)| next);
        Ok(())
    }

    /// Returns once all is synced to disk. After [`StoreError::InDoubt`] that may have happened too.
    /// With `wakes_others`, the other nodes look at the queue at once.
    pub async fn commit(&mut self, wakes_others: bool) -> Result<(), StoreError> {
        if self.peek("sequence").map_or(1, |Counter(next)| *next) != self.next_number {
            self.save(Counter(self.next_number));
        }
        self.flush().await?;
        let committed = match &mut self.connection {
            Writing::Sqlite(sqlite) => sqlite.commit(),
            Writing::Postgres(postgres) => postgres.commit(wakes_others).await,
        };
        self.note(committed)
    }

    /// Rolls back what is not committed, and forgets all that was read.
    pub fn close(&mut self) {
        match &mut self.connection {
            Writing::Sqlite(sqlite) => sqlite.roll_back(),
            Writing::Postgres(postgres) => postgres.roll_back(),
        }
        if self.failure.is_some() || self.has_written_body {
            self.store.set_failure(self.failure.take());
        }
        (self.has_written_body, self.rows, self.unwritten) = Default::default();
        (self.terms, self.history, self.moves, self.set_aside) = Default::default();
    }

    pub fn mark(&self) -> Mark {
        Mark { history: self.history.len(), terms: self.terms.len() }
    }

    /// Puts every record back as it was. A statement on the queue is not undone, so it comes last in its command.
    pub fn undo(&mut self, mark: Mark) {
        self.terms.truncate(mark.terms);
        for (table, id, before) in self.history.split_off(mark.history).into_iter().rev() {
            self.set(table, id, before);
        }
        self.history.truncate(mark.history);
    }

    /// The changes in the queue since this was last called.
    pub fn take_moves(&mut self) -> Vec<Move> {
        std::mem::take(&mut self.moves)
    }

    /// Each is higher than all before it, whatever the clocks say.
    pub fn number(&mut self) -> i64 {
        self.next_number += 1;
        self.next_number - 1
    }

    pub async fn load(&mut self, wanted: &mut Wanted) -> Result<(), StoreError> {
        let (mut queries, mut readers) = (Vec::new(), Vec::new());
        for (table, read, mut ids) in std::mem::take(&mut wanted.0).into_values() {
            ids.retain(|id| match self.rows.entry((table.name, id.clone())) {
                std::collections::hash_map::Entry::Vacant(place) => place.insert(Ok(None)).is_ok(),
                _ => false,
            });
            for ids in ids.chunks(IDS_PER_QUERY) {
                queries.push(Query::contents(table).sql("WHERE id").among(ids));
                readers.push((table.name, read));
            }
        }
        for (rows, (table, read)) in self.exchange(Vec::new(), &queries).await?.iter().zip(readers) {
            for row in rows {
                self.rows.insert((table, row.text(0)?.to_owned()), read(row));
            }
        }
        Ok(())
    }

    /// A record that this transaction has read or saved.
    pub fn peek<R: Record>(&self, id: impl ToString) -> Option<&R> {
        let record = self.rows.get(&(R::TABLE.name, id.to_string()))?.as_ref().ok()?.as_deref()?;
        (record as &dyn Any).downcast_ref()
    }

    pub async fn get<R: Record>(&mut self, id: impl ToString) -> Result<Option<R>, StoreError> {
        let key = (R::TABLE.name, id.to_string());
        if !self.rows.contains_key(&key) {
            self.load(Wanted::default().add::<R>([&key.1])).await?;
        }
        Ok(self.rows[&key].clone()?.and_then(|record| (&*record as &dyn Any).downcast_ref().cloned()))
    }

    /// A record that another one refers to, and that must therefore exist.
    pub async fn require<R: Record>(&mut self, id: impl ToString) -> Result<R, StoreError> {
        let id = id.to_string();
        self.get(&id).await?.ok_or_else(|| StoreError::missing(id))
    }

    /// Those of `ids` that exist, in that order.
    pub async fn get_many<R: Record>(&mut self, ids: &[impl ToString]) -> Result<Vec<R>, StoreError> {
        self.load(Wanted::default().add::<R>(ids.iter().map(ToString::to_string))).await?;
        let mut found = Vec::with_capacity(ids.len());
        for id in ids {
            found.extend(self.get(id.to_string()).await?);
        }
        Ok(found)
    }

    /// Likewise, but without those that are damaged.
    pub async fn readable<R: Record>(&mut self, ids: &[impl ToString]) -> Result<Vec<R>, StoreError> {
        self.load(Wanted::default().add::<R>(ids.iter().map(ToString::to_string))).await?;
        Ok(ids.iter().filter_map(|id| self.peek(id.to_string()).cloned()).collect())
    }

    /// A record that exists must have been read first.
    pub fn save<R: Record>(&mut self, record: R) {
        self.set(R::TABLE, record.id(), Some(Arc::new(record)));
    }

    /// Likewise.
    pub fn delete<R: Record>(&mut self, id: impl ToString) {
        self.set(R::TABLE, id.to_string(), None);
    }

    /// Makes a search for the start or the end of `term` find a task, a job or a polled item.
    pub fn add_term(&mut self, term: &str, owner: impl ToString) {
        let term = fold(term);
        self.add_folded(backwards(&term), owner.to_string());
        self.add_folded(term, owner.to_string());
    }

    /// Likewise, but only for its start.
    pub fn add_name(&mut self, name: &str, owner: impl ToString) {
        self.add_folded(fold(name), owner.to_string());
    }

    fn add_folded(&mut self, term: String, owner: String) {
        if term.len() <= MAX_TERM_BYTES {
            self.terms.push(vec![term.into(), owner.into()]);
        }
    }

    /// Writes what is saved now, rather than at the last moment.
    pub async fn flush(&mut self) -> Result<(), StoreError> {
        let writes = self.take_writes(true);
        self.exchange(writes, &[]).await.map(drop)
    }

    /// For queries that read only the queue and the intakes.
    pub(super) async fn ask_queue(&mut self, queries: &[Query]) -> Result<Vec<Row>, StoreError> {
        let writes = if queries.is_empty() { Vec::new() } else { self.take_writes(false) };
        Ok(self.exchange(writes, queries).await?.into_iter().flatten().collect())
    }

    pub(super) async fn ask(&mut self, queries: &[Query]) -> Result<Vec<Row>, StoreError> {
        let writes = if queries.is_empty() { Vec::new() } else { self.take_writes(true) };
        Ok(self.exchange(writes, queries).await?.into_iter().flatten().collect())
    }

    pub(super) async fn records<R: Record>(&mut self, queries: &[Query]) -> Result<Vec<R>, StoreError> {
        let records = self.ask(queries).await?.iter().map(R::read).collect::<Result<Vec<_>, _>>()?;
        self.rows.extend(records.iter().map(|one| ((R::TABLE.name, one.id()), Ok(Some(Arc::new(one.clone()) as _)))));
        Ok(records)
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    fn set(&mut self, table: &'static Table, id: String, record: Slot) {
        let earlier = self.rows.insert((table.name, id.clone()), Ok(record.clone())).and_then(Result::ok).flatten();
        let [before, after] = [&earlier, &record].map(|slot| slot.as_ref().and_then(|record| record.queued()));
        if before != after {
            // A task that becomes due goes to the back of its lane. A job keeps its place.
            let row = after.as_ref().map(|entry| match (entry.work, entry.standing) {
                (Work::Task(_), Standing::Due) => queue_row(entry, self.number()),
                _ => queue_row(entry, entry.sequence),
            });
            self.unwritten.set_entry(id.clone(), row);
            self.moves.push(Move { before, after });
        }
        self.unwritten.set(table, id.clone(), &earlier, record);
        self.history.push((table, id, earlier));
    }

    fn take_writes(&mut self, all: bool) -> Vec<Writes> {
        self.has_written_body |= all && self.unwritten.has_body();
        let mut writes = self.unwritten.take(all);
        if all && !self.terms.is_empty() {
            writes.push(Writes::saving(&TERMS, std::mem::take(&mut self.terms)));
        }
        writes
    }

    async fn exchange(&mut self, writes: Vec<Writes>, queries: &[Query]) -> Result<Vec<Vec<Row>>, StoreError> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let rows = match &mut self.connection {
            Writing::Sqlite(sqlite) => sqlite.exchange(writes, queries),
            Writing::Postgres(postgres) => postgres.exchange(writes, queries).await,
        };
        self.note(rows)
    }

    fn note<T>(&mut self, result: Result<T, StoreError>) -> Result<T, StoreError> {
        result.inspect_err(|error| self.failure = Some(error.clone()))
    }
}
