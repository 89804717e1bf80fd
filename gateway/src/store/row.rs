//! Rows and queries, the same for every back end.

use std::fmt::{Display, Write};

use bytes::Bytes;
use jiff::Timestamp;

use super::StoreError;
use crate::model::{QueueEntry, Work};

pub trait Record: Clone + Send + Sync + 'static {
    const TABLE: &'static Table;

    fn id(&self) -> String;

    /// For its fixed columns, after the ID.
    fn fixed(&self) -> Vec<Value>;

    /// For the columns after those, but the last.
    fn changing(&self) -> Vec<Value>;

    /// For the last.
    fn data(&self, id: &str) -> Value;

    /// From its first column and its last.
    fn read(row: &Row) -> Result<Self, StoreError>;

    fn entry(&self) -> Option<QueueEntry> {
        None
    }
}

#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    pub columns: &'static [&'static str],
    /// This many of the first columns never change. Leaving them out of an update spares their indexes.
    pub fixed: usize,
}

/// What is written to one table at once. It has each row once at most, and makes a row when that is asked for.
pub struct Writes {
    pub table: &'static Table,
    pub rows: Box<dyn Iterator<Item = (Change, Vec<Value>)> + Send>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Change {
    /// Whether it exists or not.
    Save,
    /// Of a row that exists, the columns whose bit is set. Naming another would rewrite its indexes.
    Update(u16),
    Delete,
}

impl Writes {
    pub(super) fn saving(table: &'static Table, rows: Vec<Vec<Value>>) -> Self {
        Self { table, rows: Box::new(rows.into_iter().map(|row| (Change::Save, row))) }
    }
}

impl Table {
    /// Those that such a change has values for. The ID is first.
    pub(super) fn columns_of(&self, change: Change) -> Vec<&'static str> {
        let is_given = |index: usize| match change {
            Change::Save => true,
            Change::Update(bits) => index == 0 || bits & 1 << index != 0,
            Change::Delete => index == 0,
        };
        self.columns.iter().enumerate().filter(|(index, _)| is_given(*index)).map(|(_, name)| *name).collect()
    }

    /// The statement that saves the rows which `source` gives.
    pub(super) fn save(&self, source: &str) -> String {
        let settings: Vec<_> =
            self.columns[self.fixed..].iter().map(|name| format!("{name} = excluded.{name}")).collect();
        let otherwise = if settings.is_empty() {
            "DO NOTHING".into()
        } else {
            format!("(id) DO UPDATE SET {}", settings.join(", "))
        };
        format!("INSERT INTO {} ({}) {source} ON CONFLICT {otherwise}", self.name, self.columns.join(", "))
    }
}

#[derive(Clone, Debug, PartialEq)]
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

    pub(super) fn work(&self) -> Result<Work, StoreError> {
        Work::of_id(self.text(0)?).map_err(StoreError::Damaged)
    }

    pub(super) fn is_null(&self, column: usize) -> bool {
        matches!(self.0.get(column), Some(Value::Null))
    }

    pub(super) fn bytes(&self, column: usize) -> Result<Bytes, StoreError> {
        match self.0.get(column) {
            Some(Value::Blob(bytes)) => Ok(bytes.clone()),
            Some(Value::Text(text)) => Ok(text.clone().into()),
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
        Self::contents(R::TABLE)
    }

    pub(super) fn contents(table: &'static Table) -> Self {
        Self::new("SELECT id,").sql(table.columns[table.columns.len() - 1]).sql("FROM").sql(table.name)
    }

    pub(super) fn sql(mut self, text: &'static str) -> Self {
        self.text.extend([" ", text]);
        self
    }

    /// Appends a query that has no parameters.
    pub(super) fn then(mut self, other: Self) -> Self {
        self.text += &other.text;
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

    pub(super) fn among(self, items: &[impl ToString]) -> Self {
        self.sql("IN (").list(items, ", ").sql(")")
    }

    /// It is padded to a power of two, so that few statements have to be prepared.
    pub(super) fn list(mut self, items: &[impl ToString], separator: &str) -> Self {
        for index in 0..items.len().next_power_of_two() {
            self.values.push(items.get(index).map(ToString::to_string).into());
            _ = write!(self.text, "{}${}", if index == 0 { "" } else { separator }, self.values.len());
        }
        self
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
