//! A profile's tables, and finding one row in a list.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value};
use parking_lot::Mutex;

use super::number::{self, is_number, own_text};
use super::{dates, json, records, refusal, text_of};

/// The rows that have each combination of texts in some columns.
type Index = HashMap<Vec<String>, Vec<Value>>;

/// A list of rows that remembers its indexes.
pub struct LookupTable {
    rows: Vec<Value>,
    indexes: Mutex<HashMap<Vec<String>, Arc<Index>>>,
}

impl LookupTable {
    pub fn value(rows: &Value) -> Value {
        Value::from_object(Self { rows: records(rows), indexes: Mutex::default() })
    }

    fn index(&self, columns: &[String]) -> Result<Arc<Index>, Error> {
        let mut indexes = self.indexes.lock();
        if let Some(index) = indexes.get(columns) {
            return Ok(index.clone());
        }
        Ok(indexes.entry(columns.to_vec()).or_insert(index(&self.rows, columns)?.into()).clone())
    }
}

/// Columns are named by keyword or, where a name is no word, in a map.
pub fn lookup(state: &State, rows: &Value, named: Option<Value>, options: Kwargs) -> Result<Value, Error> {
    let mut wanted = Vec::new();
    for column in named.iter().flat_map(Value::try_iter).flatten() {
        wanted.push((column.to_string(), named.as_ref().map_or(Ok(Value::UNDEFINED), |map| map.get_item(&column))?));
    }
    for column in options.args().filter(|name| *name != "default") {
        wanted.push((column.to_owned(), own_text(&options.get(column)?)));
    }
    let default = options.has("default").then(|| options.get::<Value>("default")).transpose()?;
    if rows.is_undefined() || wanted.iter().any(|(_, value)| value.is_undefined()) {
        return Err(ErrorKind::UndefinedError.into());
    } else if wanted.is_empty() {
        return Err(refusal("lookup needs a column and its value, as in lookup(zip=input.zip)"));
    }
    match (&matching(state, rows, &wanted)?[..], default) {
        ([only], _) => Ok(only.clone()),
        (_, Some(default)) => Ok(default),
        (found, None) => {
            let asked =
                Vec::from_iter(wanted.iter().map(|(column, value)| format!("{column} = {:.60}", text_of(value))));
            let count = if found.is_empty() { "no row has".into() } else { format!("{} rows have", found.len()) };
            Err(refusal(format!("{count} {}; mend the table or the input, or give `default=`", asked.join(" and "))))
        }
    }
}

/// As with `==`, a text must be written alike and a number or date must have the same value.
fn matching(state: &State, rows: &Value, wanted: &[(String, Value)]) -> Result<Vec<Value>, Error> {
    let (numbers, texts): (Vec<_>, Vec<_>) = wanted.iter().partition(|(_, value)| is_number(value));
    let columns = Vec::from_iter(texts.iter().map(|(column, _)| column.clone()));
    let index = match rows.downcast_object_ref::<LookupTable>() {
        Some(table) => table.index(&columns)?,
        None => {
            state.consume_fuel(rows.len().unwrap_or(0) as u64).and_then(|()| index(&records(rows), &columns))?.into()
        }
    };
    let key = texts.iter().map(|(_, value)| text_in(value)).collect::<Result<Vec<_>, _>>()?;
    let mut found = index.get(&key).cloned().unwrap_or_default();
    for (column, number) in numbers {
        state.consume_fuel(found.len() as u64)?;
        let cells = cells(&found, column)?;
        let is_it =
            cells.iter().map(|cell| Ok(number::compare(state, cell, number, false)?.unwrap_or(cell.cmp(number))));
        let orders = is_it.collect::<Result<Vec<_>, Error>>()?;
        found = found.into_iter().zip(orders).filter_map(|(row, order)| order.is_eq().then_some(row)).collect();
    }
    Ok(found)
}

fn index(rows: &[Value], columns: &[String]) -> Result<Index, Error> {
    let (cells, mut index) =
        (columns.iter().map(|name| cells(rows, name)).collect::<Result<Vec<_>, _>>()?, Index::new());
    for (place, row) in rows.iter().enumerate() {
        let key = cells.iter().map(|column| text_in(&column[place])).collect::<Result<_, _>>()?;
        index.entry(key).or_default().push(row.clone());
    }
    Ok(index)
}

/// A column that no row has is a misspelt one, which no default may hide.
fn cells(rows: &[Value], column: &str) -> Result<Vec<Value>, Error> {
    let cells = rows.iter().map(|row| row.get_attr(column)).collect::<Result<Vec<_>, _>>()?;
    match rows.first().filter(|_| cells.iter().all(Value::is_undefined)) {
        Some(row) => {
            let known = crate::profiles::tree::fields(row).join(", ");
            Err(refusal(format!("there is no column {column:.60}; use one of: {known:.200}")))
        }
        None => Ok(cells),
    }
}

fn text_in(value: &Value) -> Result<String, Error> {
    json::require_valid(value).map(|()| dates::canonical(text_of(&own_text(value)).trim()))
}

impl Object for LookupTable {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.rows.get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.rows.len())
    }
}

impl fmt::Debug for LookupTable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.rows.fmt(formatter)
    }
}
