//! A list of writes that commit together. It saves each row once at most.

use bytes::Bytes;

use super::row::{Query, Record, Stored, Table, Value};
use super::{BodyId, Lease, Signal};

pub(super) const BODIES: Table = Table { name: "bodies", columns: &["id", "bytes"] };
pub(super) const TERMS: Table = Table { name: "terms", columns: &["term", "task"] };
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
    /// Does nothing when the row is gone.
    Delete(&'static Table, Value),
    /// Counts from now, by the store's clock.
    Lease(Lease),
    ForgetExpiredLeases,
    /// Deletes rows that nobody writes any more. It never conflicts.
    Sweep(Query),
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

    /// For a record that never changes, so that it does not matter who stores it first.
    pub fn ensure<R: Record>(&mut self, record: R) {
        self.writes.push(Write::Ensure(R::TABLE, Stored::first(record).values()));
    }

    pub fn delete<R: Record>(&mut self, record: &Stored<R>) {
        self.writes.push(Write::Delete(R::TABLE, record.id().into()));
    }

    /// Deletes a record, unless it has changed since it was read.
    pub fn retire<R: Record>(&mut self, mut record: Stored<R>) {
        self.save(&mut record);
        self.delete(&record);
    }

    pub fn append(&mut self, other: Self) {
        self.writes.extend(other.writes);
        self.signals.extend(other.signals);
    }

    /// Stores a message. It never changes afterwards.
    pub fn add_body(&mut self, id: &BodyId, bytes: Bytes) {
        self.writes.push(Write::Insert(&BODIES, vec![Value::text(id), Value::Blob(bytes)]));
    }

    /// A message that these changes add.
    pub fn body(&self, id: &BodyId) -> Option<Bytes> {
        let id = id.to_string();
        self.writes.iter().find_map(|write| match write {
            Write::Insert(_, values) => match &values[..] {
                [Value::Text(name), Value::Blob(bytes)] if *name == id => Some(bytes.clone()),
                _ => None,
            },
            _ => None,
        })
    }

    /// Makes a search for `term` find a task or a polled item.
    pub fn add_term(&mut self, term: &str, owner: impl ToString) {
        if term.len() <= MAX_TERM_BYTES {
            self.writes.push(Write::Ensure(&TERMS, vec![Value::text(term), Value::text(owner)]));
        }
    }
}
