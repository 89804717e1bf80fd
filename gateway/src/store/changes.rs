//! A list of writes that commit together.

use std::time::Duration;

use bytes::Bytes;

use super::row::{Record, Stored, Table, Value};
use super::{BodyId, Signal};
use crate::id::{NodeId, TaskId};

const BODIES: Table = Table { name: "bodies", columns: &["id", "bytes"] };
const TERMS: Table = Table { name: "terms", columns: &["term", "task"] };
/// Longer values are no EAN, reference or ID, and would not fit in an index.
const MAX_TERM_BYTES: usize = 255;

#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub(super) writes: Vec<Write>,
    pub(super) signals: Vec<Signal>,
}

#[derive(Clone, Debug)]
pub(super) enum Write {
    /// Conflicts when the row exists.
    Insert(&'static Table, Vec<Value>),
    /// Does nothing when the row exists.
    Ensure(&'static Table, Vec<Value>),
    /// Conflicts unless the stored version is one below the new one.
    Update(&'static Table, Vec<Value>),
    /// Ends a node's lease this long from now, by the store's clock.
    Lease(NodeId, Duration),
    ForgetExpiredLeases,
}

impl Changes {
    /// Inserts a new record or updates one that was read. `record` takes the version that it
    /// will have, so after a failed commit it must be read again.
    pub fn save<R: Record>(&mut self, record: &mut Stored<R>) {
        record.version += 1;
        let write = if record.version == 1 { Write::Insert } else { Write::Update };
        self.writes.push(write(R::TABLE, record.values()));
        self.signals.extend(record.signal().filter(|signal| !self.signals.contains(signal)));
    }

    pub fn insert<R: Record>(&mut self, record: R) {
        self.save(&mut Stored::new(record));
    }

    /// Stores a message. It never changes afterwards.
    pub fn add_body(&mut self, id: &BodyId, bytes: Bytes) {
        self.writes.push(Write::Insert(&BODIES, vec![Value::text(id), Value::Blob(bytes)]));
    }

    /// Makes a search for `term` find `task`.
    pub fn add_term(&mut self, term: &str, task: TaskId) {
        if term.len() <= MAX_TERM_BYTES {
            self.writes.push(Write::Ensure(&TERMS, vec![Value::text(term), Value::text(task)]));
        }
    }
}
