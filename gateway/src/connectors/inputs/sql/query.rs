//! Reads the rows of the profile's query, some at a time. The server holds the rest, outside any transaction.

use bytes::Bytes;
use edsn_schemas::MAX_DOCUMENT_BYTES;
use serde_json::value::RawValue;

use crate::connectors::sql::{Fault, Session};

const BATCH_ROWS: usize = 500;
const BATCH_BYTES: usize = 4 << 20;

pub struct Query<'a> {
    text: &'a str,
    columns: Vec<String>,
    key: Vec<String>,
}

pub struct Cursor<'a> {
    session: &'a Session,
    /// How many rows can be fetched next, by their size. Zero at the end.
    next: usize,
    fetched: Vec<Row>,
}

pub struct Row {
    /// The values of its key, as a JSON list.
    pub key: String,
    /// A JSON object.
    pub content: Bytes,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    NoKey,
    DoubledKey,
    TooLarge,
}

impl<'a> Query<'a> {
    pub async fn prepare(session: &Session, text: &'a str, key: &[String]) -> Result<Self, Fault> {
        let prepared = async {
            let statement = session.prepare(text).await?;
            let columns = Vec::from_iter(statement.columns().iter().map(|column| column.name().to_owned()));
            if let Some((name, _)) = columns.iter().zip(0..).find(|(name, index)| columns[..*index].contains(name)) {
                return Err(Fault::Mistake(format!("it has two columns called {name}; rename one with AS")));
            }
            let mut query = Self { text, columns, key: Vec::new() };
            query.key = key.iter().map(|name| query.column(name)).collect::<Result<_, _>>()?;
            session.prepare(&query.reading()).await.map(|_| query).map_err(|fault| match fault.is_passing() {
                true => fault,
                false => Fault::Mistake(format!("it must be a SELECT, with any change in `done`: {}", fault.for_log())),
            })
        };
        prepared.await.map_err(|fault| fault.under("query"))
    }

    /// The column that a name in the profile stands for.
    pub fn column(&self, name: &str) -> Result<String, Fault> {
        let exact = self.columns.iter().find(|column| *column == name);
        exact.or_else(|| self.columns.iter().find(|column| column.eq_ignore_ascii_case(name))).cloned().ok_or_else(
            || {
                Fault::Mistake(format!(
                    "the query has no column {name}; select it, or use one of: {}",
                    self.columns.join(", ")
                ))
            },
        )
    }

    pub async fn open<'s>(&self, session: &'s Session) -> Result<Cursor<'s>, Fault> {
        let opened = async {
            session.begin("READ ONLY").await?;
            session.run(&format!("DECLARE edsn_rows NO SCROLL CURSOR WITH HOLD FOR {}", self.reading())).await?;
            // The first row makes the server do the work. In the commit, no time-out would apply.
            let mut cursor = Cursor { session, next: 1, fetched: Vec::new() };
            cursor.fetch().await?;
            session.run("COMMIT").await.map(|()| cursor)
        };
        opened.await.map_err(|fault| fault.under("query"))
    }

    /// SQL for the keys that it still gives, among lists of values for each of the key's columns.
    pub fn remaining(&self) -> String {
        let among = Vec::from_iter(self.key_columns().zip(1..).map(|(column, n)| format!("{column} = ANY(${n})")));
        format!("SELECT {} FROM ({}) edsn_row WHERE {}", self.key_list(), self.text, among.join(" AND "))
    }

    /// Such as `id = 7`.
    pub fn name_of(&self, row: &Row) -> String {
        let named = self.key.iter().zip(row.key_values()).map(|(name, value)| format!("{name} = {:.100}", value.get()));
        Vec::from_iter(named).join(", ")
    }

    pub fn key_length(&self) -> usize {
        self.key.len()
    }

    /// For each row: its key, its content unless that is too large, whether it is alone with its key, and the size of
    /// the rows that follow. Doubles must be known beforehand, since `done` for the first would mark the second too.
    fn reading(&self) -> String {
        format!(
            "SELECT key, content, alone, \
                sum(octet_length(content)) OVER (ORDER BY place ROWS BETWEEN 1 FOLLOWING AND {BATCH_ROWS} FOLLOWING) \
             FROM (SELECT place, key, CASE WHEN octet_length(content) <= {MAX_DOCUMENT_BYTES} THEN content END AS content, \
                    count(*) OVER (PARTITION BY key COLLATE \"C\") = 1 AS alone \
                FROM (SELECT row_number() OVER () AS place, {} AS key, to_json(edsn_row.*)::text AS content \
                    FROM ({}) edsn_row) numbered) counted \
             ORDER BY place",
            self.key_list(),
            self.text
        )
    }

    fn key_list(&self) -> String {
        format!("json_build_array({})::text", Vec::from_iter(self.key_columns()).join(", "))
    }

    fn key_columns(&self) -> impl Iterator<Item = String> {
        self.key.iter().map(|name| format!("edsn_row.\"{}\"", name.replace('"', "\"\"")))
    }
}

impl Cursor<'_> {
    /// Empty at the end.
    pub async fn batch(&mut self) -> Result<Vec<Row>, Fault> {
        let size = |rows: &[Row]| rows.iter().map(|row| row.content.len()).sum::<usize>();
        while self.next > 0 && self.fetched.len() < BATCH_ROWS && size(&self.fetched) < BATCH_BYTES {
            self.fetch().await?;
        }
        Ok(std::mem::take(&mut self.fetched))
    }

    async fn fetch(&mut self) -> Result<(), Fault> {
        let fetch = format!("FETCH {} FROM edsn_rows", std::mem::take(&mut self.next));
        for found in self.session.step(self.session.client.query_typed(&fetch, &[])).await? {
            let (content, ahead): (Option<String>, Option<i64>) = (found.try_get(1)?, found.try_get(3)?);
            let mut row = Row { key: found.try_get(0)?, content: content.unwrap_or_default().into(), flaw: None };
            row.flaw = match found.try_get(2)? {
                _ if row.key_values().iter().any(|value| value.get() == "null") => Some(Flaw::NoKey),
                false => Some(Flaw::DoubledKey),
                true => row.content.is_empty().then_some(Flaw::TooLarge),
            };
            self.next = if ahead.unwrap_or_default() <= BATCH_BYTES as i64 { BATCH_ROWS } else { 1 };
            self.fetched.push(row);
        }
        Ok(())
    }
}

impl Row {
    pub fn key_values(&self) -> Vec<&RawValue> {
        serde_json::from_str(&self.key).unwrap_or_default()
    }
}

impl Flaw {
    pub fn advice(self) -> String {
        match self {
            Self::NoKey => "the key is null; fill it in, or choose another `key`".into(),
            Self::DoubledKey => "the key is not unique; mend the rows, or list more columns in `key`".into(),
            Self::TooLarge => format!("it is over the limit of {} MiB; select less", MAX_DOCUMENT_BYTES >> 20),
        }
    }
}
