//! How records become rows and queries, the same for every back end.
//!
//! A record's table has `id`, `version`, the columns that queries filter on, and `data`: the
//! whole record as JSON. So a new field needs a migration only when a query must see it.

use std::fmt::{Display, Write};
use std::ops::{Deref, DerefMut};

use bytes::Bytes;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Signal, StoreError};

pub trait Record: Serialize + DeserializeOwned {
    const TABLE: &'static Table;

    fn id(&self) -> String;

    /// The values of the columns between `version` and `data`.
    fn columns(&self) -> Vec<Value> {
        Vec::new()
    }

    /// Who should hear that the record now is as it is.
    fn signal(&self) -> Option<Signal> {
        None
    }
}

#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    pub columns: &'static [&'static str],
}

impl Table {
    /// The columns that an update sets, each with its number from 1. The others stay as they were made, so leaving
    /// them out spares their indexes.
    pub(super) fn changing_columns(&self) -> impl Iterator<Item = (&'static str, usize)> {
        const FIXED: [&str; 6] = ["id", "lane", "party", "service", "batch", "profile"];
        self.columns.iter().copied().zip(1..).filter(|(name, _)| !FIXED.contains(name))
    }
}

/// A record with the version that guards its next write; 0 for one that is not stored yet.
#[derive(Clone, Debug)]
pub struct Stored<R> {
    pub(super) version: i64,
    record: R,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Integer(i64),
    Text(String),
    Blob(Bytes),
}

pub struct Row(pub(super) Vec<Value>);

/// SQL with numbered parameters: `$1`, `$2`, each used once and in order.
#[derive(Clone, Debug)]
pub struct Query {
    pub(super) text: String,
    pub(super) values: Vec<Value>,
}

impl<R: Record> Stored<R> {
    pub fn new(record: R) -> Self {
        Self { version: 0, record }
    }

    pub(super) fn first(record: R) -> Self {
        Self { version: 1, record }
    }

    pub fn is_new(&self) -> bool {
        self.version == 0
    }

    pub fn into_inner(self) -> R {
        self.record
    }

    pub(super) fn read(row: &Row) -> Result<Self, StoreError> {
        let record = serde_json::from_str(row.text(1)?)
            .map_err(|error| StoreError::Damaged(format!("a row of {} is unreadable: {error}", R::TABLE.name)))?;
        Ok(Self { version: row.integer(0)?, record })
    }

    pub(super) fn values(&self) -> Vec<Value> {
        let mut data = Vec::with_capacity(1024);
        serde_json::to_writer(&mut data, &self.record).expect("records have only text as map keys");
        let data = String::from_utf8(data).expect("JSON is UTF-8");
        [self.id().into(), self.version.into()].into_iter().chain(self.columns()).chain([data.into()]).collect()
    }
}

impl<R> Deref for Stored<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.record
    }
}

impl<R> DerefMut for Stored<R> {
    fn deref_mut(&mut self) -> &mut R {
        &mut self.record
    }
}

impl Row {
    pub(super) fn integer(&self, column: usize) -> Result<i64, StoreError> {
        match self.0.get(column) {
            Some(Value::Integer(integer)) => Ok(*integer),
            _ => Err(wrong_type()),
        }
    }

    pub(super) fn text(&self, column: usize) -> Result<&str, StoreError> {
        match self.0.get(column) {
            Some(Value::Text(text)) => Ok(text),
            _ => Err(wrong_type()),
        }
    }

    pub(super) fn is_null(&self, column: usize) -> bool {
        matches!(self.0.get(column), Some(Value::Null))
    }

    pub(super) fn bytes(&self, column: usize) -> Result<Bytes, StoreError> {
        match self.0.get(column) {
            Some(Value::Blob(bytes)) => Ok(bytes.clone()),
            _ => Err(wrong_type()),
        }
    }
}

fn wrong_type() -> StoreError {
    StoreError::Damaged("a column holds a value of the wrong type".into())
}

impl Query {
    pub(super) fn new(text: &str) -> Self {
        Self { text: text.to_owned(), values: Vec::new() }
    }

    pub(super) fn records<R: Record>() -> Self {
        Self::new("SELECT version, data FROM").sql(R::TABLE.name)
    }

    /// With each record's ID as a third column.
    pub(super) fn identified_records<R: Record>() -> Self {
        Self::new("SELECT version, data, id FROM").sql(R::TABLE.name)
    }

    pub(super) fn sql(mut self, text: &'static str) -> Self {
        self.text.extend([" ", text]);
        self
    }

    /// Appends `text`, in which each `?` stands for `value`.
    pub(super) fn bind(mut self, text: &'static str, value: impl Into<Value>) -> Self {
        let value = value.into();
        let mut pieces = text.split('?');
        self.text.extend([" "].into_iter().chain(pieces.next()));
        for piece in pieces {
            self.values.push(value.clone());
            _ = write!(self.text, "${}{piece}", self.values.len());
        }
        self
    }

    pub(super) fn bind_some(self, text: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.bind(text, value),
            None => self,
        }
    }

    /// Selects the rows whose IDs are `owner`, a slash and more. `0` is the character after the slash.
    pub(super) fn where_part_of(self, owner: impl Display) -> Self {
        self.bind("WHERE id > ?", format!("{owner}/")).bind("AND id < ?", format!("{owner}0"))
    }

    /// The list is padded to a power of two, so that few statements have to be prepared.
    pub(super) fn among(mut self, items: &[impl ToString]) -> Self {
        let padded = (0..items.len().next_power_of_two()).map(|index| items.get(index).map(ToString::to_string));
        self.text.push_str(" IN (");
        for (index, item) in padded.enumerate() {
            self.values.push(item.into());
            _ = write!(self.text, "{}${}", if index == 0 { "" } else { ", " }, self.values.len());
        }
        self.sql(")")
    }

    /// The limit is written into the text: a bound one makes SQLite plan the query again each time.
    pub(super) fn limit(mut self, limit: usize) -> Self {
        _ = write!(self.text, " LIMIT {}", limit.min(i64::MAX as usize));
        self
    }
}

impl Value {
    pub(super) fn text(value: impl ToString) -> Self {
        Self::Text(value.to_string())
    }

    pub(super) fn size(&self) -> usize {
        match self {
            Self::Null | Self::Integer(_) => size_of::<i64>(),
            Self::Text(text) => text.len(),
            Self::Blob(bytes) => bytes.len(),
        }
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
    }
}

impl From<Timestamp> for Value {
    fn from(time: Timestamp) -> Self {
        Self::Integer(time.as_microsecond())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
