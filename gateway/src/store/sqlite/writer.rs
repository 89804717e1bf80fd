//! Group commit: the commits that queue up during one sync share the next.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;

use rusqlite::{Connection, TransactionBehavior, params_from_iter};

use super::checkpoints::Checkpoints;
use super::{NOW, explain};
use crate::store::changes::Write;
use crate::store::row::Table;
use crate::store::{Commit, Lease, MAX_GROUP, StoreError};

pub(super) struct Writer {
    running: Option<(mpsc::Sender<Commit>, JoinHandle<()>)>,
}

impl Writer {
    pub(super) fn start(mut connection: Connection, path: PathBuf) -> Self {
        let (queue, waiting) = mpsc::channel::<Commit>();
        let thread = std::thread::spawn(move || {
            std::thread::scope(|scope| {
                write(&mut connection, &path, &waiting, Checkpoints::start(scope, path.clone()))
            });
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

fn write(connection: &mut Connection, path: &Path, waiting: &mpsc::Receiver<Commit>, mut checkpoints: Checkpoints) {
    let mut statements = Statements::default();
    while let Ok(first) = waiting.recv() {
        let group: Vec<_> = [first].into_iter().chain(waiting.try_iter().take(MAX_GROUP)).collect();
        let applied = commit_group(connection, &mut statements, &group).map_err(|error| explain(path, error));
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
fn commit_group(
    connection: &mut Connection,
    statements: &mut Statements,
    group: &[Commit],
) -> rusqlite::Result<Vec<bool>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if statements.apply_all(&transaction, group.iter().flat_map(|commit| &commit.changes.writes))? {
        return transaction.commit().map(|()| vec![true; group.len()]);
    }
    transaction.rollback()?;

    // Savepoints let a conflict fail alone. They copy every page that changes, so they are for the second try.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let run = |sql| transaction.prepare_cached(sql)?.execute([]);
    let mut applied = Vec::with_capacity(group.len());
    for commit in group {
        run("SAVEPOINT one")?;
        let whole = statements.apply_all(&transaction, &commit.changes.writes)?;
        if !whole {
            run("ROLLBACK TO one")?;
        }
        run("RELEASE one")?;
        applied.push(whole);
    }
    transaction.commit()?;
    Ok(applied)
}

/// The SQL for each table, made once.
#[derive(Default)]
struct Statements(HashMap<&'static str, TableSql>);

struct TableSql {
    insert: String,
    update: String,
    delete: String,
}

impl Statements {
    /// Stops at the first conflict.
    fn apply_all<'a>(
        &mut self,
        connection: &Connection,
        writes: impl IntoIterator<Item = &'a Write>,
    ) -> rusqlite::Result<bool> {
        writes
            .into_iter()
            .map(|write| self.apply(connection, write))
            .find(|result| !matches!(result, Ok(true)))
            .unwrap_or(Ok(true))
    }

    /// `false` is a conflict.
    fn apply(&mut self, connection: &Connection, write: &Write) -> rusqlite::Result<bool> {
        let changes = |sql: &str, values| Ok(connection.prepare_cached(sql)?.execute(params_from_iter(values))? == 1);
        match write {
            Write::Insert(table, values) => changes(&self.of(table).insert, values),
            Write::Ensure(table, values) => changes(&self.of(table).insert, values).map(|_| true),
            Write::Update(table, values) => changes(&self.of(table).update, values),
            Write::Delete(table, id) => connection.prepare_cached(&self.of(table).delete)?.execute([id]).map(|_| true),
            Write::Lease(Lease { node, duration, serves }) => {
                let sql = format!("INSERT OR REPLACE INTO nodes VALUES (?1, {NOW} + ?2, ?3)");
                connection.execute(&sql, (node.to_string(), duration.as_micros() as i64, serves)).map(|_| true)
            }
            Write::Sweep(query) => changes(&query.text, &query.values).map(|_| true),
            Write::ForgetExpiredLeases => {
                connection.execute(&format!("DELETE FROM nodes WHERE expires_at <= {NOW}"), []).map(|_| true)
            }
        }
    }

    fn of(&mut self, table: &'static Table) -> &TableSql {
        self.0.entry(table.name).or_insert_with(|| {
            let Table { name, columns } = table;
            let places: Vec<_> = (1..=columns.len()).map(|number| format!("?{number}")).collect();
            let settings: Vec<_> =
                table.changing_columns().map(|(name, number)| format!("{name} = ?{number}")).collect();
            let (all, settings) = (columns.join(", "), settings.join(", "));
            TableSql {
                delete: format!("DELETE FROM {name} WHERE id = ?1"),
                insert: format!("INSERT OR IGNORE INTO {name} ({all}) VALUES ({})", places.join(", ")),
                update: format!("UPDATE {name} SET {settings} WHERE id = ?1 AND version = ?2 - 1"),
            }
        })
    }
}
