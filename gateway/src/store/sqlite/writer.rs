//! The connection that writes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, params_from_iter};

use super::checkpoints::Checkpoints;
use super::{explain, select};
use crate::store::StoreError;
use crate::store::row::{Query, Row, Writes};

/// SQLite keeps no queue of writers. After this long without a pause, another process gets its chance.
const LONGEST_TURN: Duration = Duration::from_millis(100);
const PAUSE: Duration = Duration::from_millis(2);

pub struct SqliteWriter {
    checkpoints: Checkpoints,
    connection: Connection,
    path: PathBuf,
    /// The statements that save and delete in each table.
    statements: HashMap<&'static str, [String; 2]>,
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

    pub fn exchange(&mut self, writes: &[Writes], queries: &[Query]) -> Result<Vec<Vec<Row>>, StoreError> {
        let written = writes.iter().try_for_each(|writes| self.write(writes));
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

    fn write(&mut self, Writes { table, saved, deleted }: &Writes) -> rusqlite::Result<()> {
        let [save, delete] = self.statements.entry(table.name).or_insert_with(|| {
            let values = format!("VALUES ({})", vec!["?"; table.columns.len()].join(", "));
            [table.save(&values), format!("DELETE FROM {} WHERE id = ?", table.name)]
        });
        self.rows_written += saved.len() + deleted.len();
        let mut save = self.connection.prepare_cached(save)?;
        saved.iter().try_for_each(|row| save.execute(params_from_iter(row)).map(drop))?;
        deleted.iter().try_for_each(|id| self.connection.prepare_cached(delete)?.execute([id]).map(drop))
    }

    fn run(&self, sql: &str) -> Result<(), StoreError> {
        let ran = self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute([]));
        ran.map(drop).map_err(|error| explain(&self.path, error))
    }
}
