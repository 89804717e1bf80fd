//! The records that a route runs for, and the list in which they are stored.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{Enumerator, Object};
use serde::{Deserialize, Serialize};

use super::expression::{Expression, json, records};
use super::tree::{self, Cells};
use crate::model::{Format, ItemKey, ListForm, digest};
use crate::requests::table::Hints;
use crate::store::StoreError;

const MAX_ITEMS: usize = 250_000;
const MAX_LIST_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Record {
    pub key: ItemKey,
    pub value: Value,
    /// If it is a row of a sheet.
    pub line: Option<u32>,
}

/// One of `routes.NAME.items`. A later route that runs for it knows it by the same key, whatever its state.
#[derive(Debug)]
pub struct ItemResult {
    pub key: ItemKey,
    pub fields: IndexMap<&'static str, Value>,
}

#[derive(Serialize, Deserialize)]
enum Listed {
    Row(Cells, u32),
    Other(serde_json::Value, json::Decimals),
}

impl Record {
    /// What people call the one at this index.
    pub fn name(&self, index: usize) -> String {
        self.line.map_or_else(|| format!("item {}", index + 1), |line| format!("row {line}"))
    }

    /// The records of a `for_each`, and their list.
    pub fn all(for_each: &Expression, scope: &Value) -> Result<(Vec<Self>, Bytes), String> {
        let given = for_each.evaluate(scope).map_err(|cause| format!("for_each: {cause}"))?;
        if given.is_none() {
            return Err("for_each gives none; if that means no records, add `| records`".into());
        }
        let values = records(&given);
        if values.len() > MAX_ITEMS {
            return Err(format!("for_each gives over the limit of {MAX_ITEMS} records; split the input"));
        }
        Self::listed(values)
    }

    pub fn listed(values: Vec<Value>) -> Result<(Vec<Self>, Bytes), String> {
        let (mut all, mut list, mut occurrences) = (Vec::new(), Vec::new(), HashMap::new());
        for value in values {
            let (line, mut decimals) = (tree::line_of(&value), json::Decimals::new());
            let listed = match tree::cells_of(&value).zip(line) {
                Some((cells, line)) => Listed::Row(cells, line),
                None => Listed::Other(json::stored("item", &value, &mut decimals)?, decimals),
            };
            let text = serde_json::to_vec(&listed).map_err(|error| error.to_string())?;
            let own = value.downcast_object_ref::<ItemResult>().map(|result| result.key.0.clone());
            let own = own.unwrap_or_else(|| format!("{:.22}", digest(&text)));
            let occurrence = *occurrences.entry(own.clone()).and_modify(|count| *count += 1).or_insert(1);
            let key = ItemKey(if occurrence == 1 { own } else { format!("{own}.{occurrence}") });
            list.extend([key.0.as_bytes(), b" ", &text, b"\n"].concat());
            if list.len() > MAX_LIST_BYTES {
                return Err(format!(
                    "the records are over the limit of {} MiB; give for_each less of each",
                    MAX_LIST_BYTES >> 20
                ));
            }
            all.push(Self { key, value, line });
        }
        Ok((all, list.into()))
    }

    /// The records of a stored list. A row's cells are as they stand, so that a bad one can be reported.
    pub fn of_list(form: &ListForm, list: &[u8]) -> Result<Vec<Self>, StoreError> {
        let row = |row: &Value| {
            let (cells, line) = tree::cells_of(row).zip(tree::line_of(row))?;
            Some(Self { key: ItemKey::of_line(line), value: Value::from_object(cells), line: Some(line) })
        };
        let record = |text: &str| {
            let (key, listed) = text.split_once(' ')?;
            let (value, line) = match serde_json::from_str(listed).ok()? {
                Listed::Row(cells, line) => (Value::from_object(cells), Some(line)),
                Listed::Other(value, decimals) => (json::restored("item", &value, &decimals), None),
            };
            Some(Self { key: ItemKey(key.into()), value, line })
        };
        let rows =
            |hints| tree::read(list, Format::Csv, hints).ok().and_then(|rows| records(&rows).iter().map(row).collect());
        let all = match form {
            ListForm::Sheet(charset) => rows((*charset).into()),
            ListForm::Workbook(sheet) => rows(Hints { charset: None, sheet: sheet.as_deref() }),
            ListForm::Records => str::from_utf8(list).ok().and_then(|list| list.lines().map(record).collect()),
        };
        all.ok_or_else(|| StoreError::Damaged("a route's list of items is unreadable".into()))
    }
}

impl Object for ItemResult {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.fields.get(key.as_str()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Self::pairs(self.fields.iter())
    }
}

impl ItemResult {
    /// Reading a reply that is absent is an error, but a result can be sent whole.
    pub fn pairs<'a>(fields: impl Iterator<Item = (&'a &'static str, &'a Value)>) -> Enumerator {
        let pairs =
            fields.map(|(name, value)| ((*name).into(), if value.is_undefined() { ().into() } else { value.clone() }));
        Enumerator::KeyValueIter(Box::new(Vec::from_iter(pairs).into_iter()))
    }
}
