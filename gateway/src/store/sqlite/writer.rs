//! Group commit: the commits that queue up during one sync share the next.

use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;

use rusqlite::{Connection, Statement, Transaction, TransactionBehavior, params_from_iter};

use super::checkpoints::Checkpoints;
use super::{NOW, explain};
use crate::store::changes::Write;
use crate::store::row::{Table, Value};
use crate::store::{Commit, Lease, MAX_GROUP, StoreError};

pub(super) struct Writer {
    running: Option<(mpsc::Sender<Commit>, JoinHandle<()>)>,
}

impl Writer {
    pub(super) fn start(connection: Connection, path: PathBuf) -> Self {
        let (queue, waiting) = mpsc::channel::<Commit>();
        let thread = std::thread::spawn(move || {
            std::thread::scope(|scope| write(&connection, &path, &waiting, Checkpoints::start(scope, path.clone())));
        });
        Self { running: Some((queue, thread)) }
    }

    pub(super) fn enqueue(&self, commit: Commit) {
        if let Some((queue, _)) = &self.running {
            _ = queue.send(commit);
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((queue, thread)) = self.running.take() {
            drop(queue);
            _ = thread.join();
        }
    }
}

fn write(connection: &Connection, path: &Path, waiting: &mpsc::Receiver<Commit>, mut checkpoints: Checkpoints) {
    let mut statements = Statements { connection, prepared: HashMap::new() };
    while let Ok(first) = waiting.recv() {
        let group: Vec<_> = [first].into_iter().chain(waiting.try_iter()).take(MAX_GROUP).collect();
        let applied = commit_group(&mut statements, &group).map_err(|error| explain(path, error));
        checkpoints.count(group.iter().map(|commit| commit.changes.writes.len()).sum());
        for (index, commit) in group.into_iter().enumerate() {
            _ = commit.done.send(match &applied {
                Ok(applied) if applied[index] => Ok(()),
                Ok(_) => Err(StoreError::Conflict),
                Err(error) => Err(error.clone()),
            });
        }
    }
}

/// Says for each commit whether it was applied.
fn commit_group(statements: &mut Statements, group: &[Commit]) -> rusqlite::Result<Vec<bool>> {
    let connection = statements.connection;
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    if statements.apply_all(group.iter().flat_map(|commit| &commit.changes.writes))? {
        return transaction.commit().map(|()| vec![true; group.len()]);
    }
    transaction.rollback()?;
    // Savepoints let a conflict fail alone. They copy every page that changes, so they are for the second try.
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let run = |sql| connection.prepare_cached(sql)?.execute([]);
    let mut applied = Vec::with_capacity(group.len());
    for commit in group {
        run("SAVEPOINT one")?;
        let whole = statements.apply_all(&commit.changes.writes)?;
        if !whole {
            run("ROLLBACK TO one")?;
        }
        run("RELEASE one")?;
        applied.push(whole);
    }
    transaction.commit()?;
    Ok(applied)
}

/// Each kind of write to each table, prepared once.
struct Statements<'c> {
    connection: &'c Connection,
    prepared: HashMap<(Verb, &'static str), Statement<'c>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Verb {
    Insert,
    Update,
    Delete,
}

impl Statements<'_> {
    /// Stops at the first conflict.
    fn apply_all<'a>(&mut self, writes: impl IntoIterator<Item = &'a Write>) -> rusqlite::Result<bool> {
        writes.into_iter().map(|write| self.apply(write)).find(|result| !matches!(result, Ok(true))).unwrap_or(Ok(true))
    }

    /// `false` is a conflict.
    fn apply(&mut self, write: &Write) -> rusqlite::Result<bool> {
        let changed = match write {
            Write::Insert(table, values) => return self.run(Verb::Insert, table, values).map(|rows| rows == 1),
            Write::Update(table, values) => return self.run(Verb::Update, table, values).map(|rows| rows == 1),
            Write::Ensure(table, values) => self.run(Verb::Insert, table, values),
            Write::Delete(table, id) => self.run(Verb::Delete, table, std::slice::from_ref(id)),
            Write::Lease(Lease { node, duration, serves }) => {
                let sql = format!("INSERT OR REPLACE INTO nodes VALUES (?1, {NOW} + ?2, ?3)");
                self.connection.execute(&sql, (node.to_string(), duration.as_micros() as i64, serves))
            }
            Write::Sweep(query) => {
                self.connection.prepare_cached(&query.text)?.execute(params_from_iter(&query.values))
            }
            Write::ForgetExpiredLeases => {
                self.connection.execute(&format!("DELETE FROM nodes WHERE expires_at <= {NOW}"), [])
            }
        };
        changed.map(|_| true)
    }

    fn run(&mut self, verb: Verb, table: &'static Table, values: &[Value]) -> rusqlite::Result<usize> {
        let statement = match self.prepared.entry((verb, table.name)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(self.connection.prepare(&sql(verb, table))?),
        };
        statement.execute(params_from_iter(values))
    }
}

fn sql(verb: Verb, table: &Table) -> String {
    let Table { name, columns } = table;
    match verb {
        Verb::Insert => {
            let places = vec!["?"; columns.len()].join(", ");
            format!("INSERT OR IGNORE INTO {name} ({}) VALUES ({places})", columns.join(", "))
        }
        Verb::Update => {
            let settings: Vec<_> =
                table.changing_columns().map(|(name, number)| format!("{name} = ?{number}")).collect();
            format!("UPDATE {name} SET {} WHERE id = ?1 AND version = ?2 - 1", settings.join(", "))
        }
        Verb::Delete => format!("DELETE FROM {name} WHERE id = ?1"),
    }
}
