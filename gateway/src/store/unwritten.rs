//! What a transaction has saved and not yet written, and the rows that it comes to.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::row::{Change, Record, Table, Value, Writes};
use super::tables::QUEUE;
use crate::model::{Body, Intake, QueueEntry};

/// `None` for a row that does not exist, as far as is known.
pub(super) type Slot = Option<Arc<dyn AnyRecord>>;

pub(super) trait AnyRecord: Any + Send + Sync {
    fn fixed_values(&self) -> Vec<Value>;
    fn changing_values(&self) -> Vec<Value>;
    fn data_value(&self, id: &str) -> Value;
    fn queued(&self) -> Option<QueueEntry>;
}

/// By ID, which is the order of most indexes.
#[derive(Default)]
pub(super) struct Unwritten {
    records: BTreeMap<&'static str, (&'static Table, BTreeMap<String, Versions>)>,
    entries: BTreeMap<String, Option<Vec<Value>>>,
}

struct Versions {
    stored: Slot,
    latest: Slot,
}

impl Unwritten {
    pub fn set(&mut self, table: &'static Table, id: String, earlier: &Slot, latest: Slot) {
        let (_, rows) = self.records.entry(table.name).or_insert((table, BTreeMap::new()));
        rows.entry(id).or_insert_with(|| Versions { stored: earlier.clone(), latest: None }).latest = latest;
    }

    pub fn set_entry(&mut self, id: String, row: Option<Vec<Value>>) {
        self.entries.insert(id, row);
    }

    pub fn has_body(&self) -> bool {
        self.records.get(Body::TABLE.name).is_some_and(|(_, rows)| rows.values().any(|row| row.latest.is_some()))
    }

    /// Without `all`, only what queries on the queue read.
    pub fn take(&mut self, all: bool) -> Vec<Writes> {
        let mut writes = Vec::new();
        if !self.entries.is_empty() {
            let change = |(id, row): (String, Option<_>)| match row {
                Some(row) => (Change::Save, row),
                None => (Change::Delete, vec![id.into()]),
            };
            writes.push(Writes {
                table: &QUEUE,
                rows: Box::new(std::mem::take(&mut self.entries).into_iter().map(change)),
            });
        }
        for (_, (table, rows)) in self.records.extract_if(.., |name, _| all || *name == Intake::TABLE.name) {
            writes.push(Writes { table, rows: Box::new(rows.into_iter().map(move |(id, row)| row.change(table, id))) });
        }
        writes
    }
}

impl Versions {
    fn change(self, table: &Table, id: String) -> (Change, Vec<Value>) {
        let Some(latest) = self.latest else { return (Change::Delete, vec![id.into()]) };
        let (data, mut row) = (latest.data_value(&id), Vec::with_capacity(table.columns.len()));
        row.push(id.into());
        let change = match self.stored.filter(|_| table.fixed < table.columns.len()) {
            Some(stored) => {
                let pairs = latest.changing_values().into_iter().zip(stored.changing_values()).zip(table.fixed..);
                let mut bits = 1 << (table.columns.len() - 1);
                for ((new, _), column) in pairs.filter(|((new, old), _)| new != old) {
                    bits |= 1 << column;
                    row.push(new);
                }
                Change::Update(bits)
            }
            None => {
                row.extend(latest.fixed_values().into_iter().chain(latest.changing_values()));
                Change::Save
            }
        };
        row.push(data);
        (change, row)
    }
}

impl<R: Record> AnyRecord for R {
    fn fixed_values(&self) -> Vec<Value> {
        self.fixed()
    }

    fn changing_values(&self) -> Vec<Value> {
        self.changing()
    }

    fn data_value(&self, id: &str) -> Value {
        self.data(id)
    }

    fn queued(&self) -> Option<QueueEntry> {
        self.entry()
    }
}
