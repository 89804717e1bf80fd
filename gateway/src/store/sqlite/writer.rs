//! The connection that writes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, params_from_iter};

use super::checkpoints::Checkpoints;
use super::{explain, select};
use crate::store::StoreError;
use crate::store::row::{Change, Query, Row, Table, Writes};

/// SQLite keeps no queue of writers. After this long without a pause, another process gets its chance.
const LONGEST_TURN: Duration = Duration::from_millis(100);
const PAUSE: Duration = Duration::from_millis(2);

pub struct SqliteWriter {
    checkpoints: Checkpoints,
    connection: Connection,
    path: PathBuf,
    statements: HashMap<(&'static str, Change), String>,
    rows_written: usize,
    turn_began: Instant,
    idle_since: Instant,
}

impl SqliteWriter {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let (connection, now) = (super::open::for_writing(path)?, Instant::now());
        let (checkpoints, statements) = (Checkpoints::start(path.to_owned()), HashMap::new());
        let path = path.to_owned();
        Ok(Self { checkpoints, connection, path, statements, rows_written: 0, turn_began: now, idle_since: now })
    }

    pub fn begin(&mut self) -> Result<(), StoreError> {
        if self.idle_since.elapsed() >= PAUSE || self.turn_began.elapsed() >= LONGEST_TURN {
            std::thread::sleep(PAUSE.saturating_sub(self.idle_since.elapsed()));
            self.turn_began = Instant::now();
        }
        self.run("BEGIN IMMEDIATE")
    }

    pub fn exchange(&mut self, writes: Vec<Writes>, queries: &[Query]) -> Result<Vec<Vec<Row>>, StoreError> {
        let written = writes.into_iter().try_for_each(|writes| self.write(writes));
        let rows = written.and_then(|()| queries.iter().map(|query| select(&self.connection, query)).collect());
        rows.map_err(|error| explain(&self.path, error))
    }

    pub fn commit(&mut self) -> Result<(), StoreError> {
        self.run("COMMIT")?;
        self.checkpoints.count(std::mem::take(&mut self.rows_written));
        self.idle_since = Instant::now();
        Ok(())
    }

    pub fn roll_back(&mut self) {
        if !self.connection.is_autocommit() {
            _ = self.run("ROLLBACK");
        }
    }

    fn write(&mut self, Writes { table, rows }: Writes) -> rusqlite::Result<()> {
        let mut rows = rows.peekable();
        while let Some(&(change, _)) = rows.peek() {
            let sql = self.statements.entry((table.name, change)).or_insert_with(|| statement(table, change));
            let mut statement = self.connection.prepare_cached(sql)?;
            while let Some((_, row)) = rows.next_if(|(next, _)| *next == change) {
                statement.execute(params_from_iter(&row))?;
                self.rows_written += 1;
            }
        }
        Ok(())
    }

    fn run(&self, sql: &str) -> Result<(), StoreError> {
        let ran = self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute([]));
        ran.map(drop).map_err(|error| explain(&self.path, error))
    }
}

fn statement(table: &Table, change: Change) -> String {
    let columns = table.columns_of(change);
    match change {
        Change::Save => table.save(&format!("VALUES ({})", vec!["?"; columns.len()].join(", "))),
        Change::Update(_) => {
            let settings = columns[1..].iter().zip(2..).map(|(column, number)| format!("{column} = ?{number}"));
            format!("UPDATE {} SET {} WHERE id = ?1", table.name, settings.collect::<Vec<_>>().join(", "))
        }
        Change::Delete => format!("DELETE FROM {} WHERE id = ?", table.name),
    }
}
