//! XML, JSON and sheets as the one tree that expressions read.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use edsn_schemas::{Catalogue, Charset, Element, MAX_DOCUMENT_BYTES, Operation, decode_json};
use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object, Serde, ValueKind};
use minijinja::{Error, ErrorKind, Value};
use serde_json::value::RawValue;

use crate::model::{Format, Job, Problem};
use crate::requests::table::workbook::{NOT_A_WORKBOOK, is_workbook};
use crate::requests::table::{Hints, SettledDates, Table};

const MAX_DEPTH: usize = 64;

/// Any text is CSV of some kind, so that is never guessed.
pub fn guess_format(bytes: &[u8]) -> Format {
    match bytes.iter().find(|byte| byte.is_ascii_graphic()) {
        _ if is_workbook(bytes) => Format::Xlsx,
        Some(b'<') => Format::Xml,
        _ => Format::Json,
    }
}

/// A polled item has a schema, so in its tree what may repeat is always a list.
pub fn of_job(job: &Job, bytes: &[u8], catalogue: &Catalogue) -> Result<Value, Problem> {
    let poll =
        job.polled.as_ref().and_then(|polled| catalogue.operation(&polled.operation, Some(&polled.service)).ok());
    let Some(poll) = poll else {
        return read(bytes, job.format, Hints { charset: job.charset, sheet: job.sheet.as_deref() });
    };
    Ok(of_named(of_polled(&poll, &Element::parse(bytes)?)))
}

/// A page's item, under its name.
pub fn of_polled(poll: &Operation, item: &Element) -> serde_json::Value {
    let shape = poll.page_path().pop().and_then(|holder| holder.child(&item.name));
    serde_json::Value::from_iter([(&item.name, shape.map_or_else(|| item.to_tree(), |shape| shape.to_tree(item)))])
}

/// A tree under one name, which may then be left out; or a list of those.
pub fn of_named(tree: serde_json::Value) -> Value {
    match tree {
        serde_json::Value::Object(root) => Document::lazily(move || root.into_iter().next().unwrap_or_default()),
        serde_json::Value::Array(trees) => trees.into_iter().map(of_named).collect(),
        other => Serde(other).into(),
    }
}

/// The names that can be read from a value.
pub fn fields(value: &Value) -> Vec<String> {
    let holder = value.downcast_object_ref::<Document>().map_or(value, |document| &document.0.content);
    let names = holder.try_iter().into_iter().flatten().filter(|_| holder.kind() == ValueKind::Map);
    names
        .filter(|name| !holder.get_item(name).is_ok_and(|found| found.is_undefined()))
        .map(|name| name.to_string())
        .collect()
}

/// The line of a sheet's row.
pub fn line_of(value: &Value) -> Option<u32> {
    value.downcast_object_ref::<SheetRow>().map(|row| row.sheet.table.rows[row.index].line)
}

/// A sheet's row with its cells as they stand, also those that a spreadsheet has mangled.
pub fn cells_of(value: &Value) -> Option<Cells> {
    let SheetRow { sheet, index } = value.downcast_object_ref()?;
    let row = &sheet.table.rows[*index];
    let named = sheet.table.header.cells.iter().enumerate().filter(|(_, name)| !name.is_empty());
    let text = |column| row.value(column).unwrap_or(&row.cells[column]).to_owned();
    Some(Cells(named.map(|(column, name)| (name.clone(), text(column))).collect()))
}

/// Intake has found the input readable, so XML is parsed again only if an expression looks into it.
pub fn of_stored_job(job: &Job, bytes: &Bytes, catalogue: &Catalogue) -> Value {
    if job.format != Format::Xml || job.polled.is_some() {
        return of_job(job, bytes, catalogue).unwrap_or_default();
    }
    let (bytes, charset) = (bytes.clone(), job.charset);
    Document::lazily(move || name_and_tree(xml(&bytes, charset).unwrap_or_default()))
}

pub fn read(bytes: &[u8], format: Format, hints: Hints) -> Result<Value, Problem> {
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err(Problem::new(format!("the input is over the limit of {} MiB; split it", MAX_DOCUMENT_BYTES >> 20)));
    }
    match format {
        Format::Raw => Ok(Value::from_pairs::<_, &str, ()>([])),
        Format::Xml => {
            let root = xml(bytes, hints.charset)?;
            Ok(Document::lazily(move || name_and_tree(root)))
        }
        Format::Json => {
            let bytes = Charset::apply(hints.charset, bytes)?;
            let text = decode_json(&bytes)?;
            let root = serde_json::from_str(&text).map_err(|error| {
                let cause = format!("it is not well-formed JSON ({error}); mend it, or set `format` under [input]");
                Problem::on_line(error.line() as u32, cause)
            })?;
            json(root, 0)
        }
        Format::Xlsx if !is_workbook(bytes) => Err(Problem::new(NOT_A_WORKBOOK)),
        Format::Csv | Format::Xlsx => {
            let table = Table::read(bytes, hints)?;
            let columns = table.header.cells.iter().map(|name| name.to_lowercase()).zip(0..).collect();
            let sheet = Arc::new(Sheet { table, columns, dates: OnceLock::new() });
            Ok((0..sheet.table.rows.len())
                .map(|index| Value::from_object(SheetRow { sheet: sheet.clone(), index }))
                .collect())
        }
    }
}

/// Whether the input is a sheet in which `1.234` may be a number of thousands.
pub fn has_decimal_comma(input: &Value) -> bool {
    let first = input.get_item_by_index(0).unwrap_or_default();
    first.downcast_object_ref::<SheetRow>().is_some_and(|row| row.sheet.table.has_decimal_comma())
}

/// A cell of the input such as `01/04/2027` with one reading, if its column settles that.
pub fn settled_date(input: &Value, cell: &str) -> Option<String> {
    let first = input.get_item_by_index(0).ok()?;
    let sheet = &first.downcast_object_ref::<SheetRow>()?.sheet;
    sheet.dates.get_or_init(|| SettledDates::of(&sheet.table)).get(cell).map(str::to_owned)
}

/// Whether it is a document or a row, which reading has already held to their limits.
pub fn is_input(value: &Value) -> bool {
    value.downcast_object_ref::<SheetRow>().is_some() || value.downcast_object_ref::<Document>().is_some()
}

fn xml(bytes: &[u8], charset: Option<Charset>) -> Result<Element, Problem> {
    Ok(Element::parse(&Charset::apply(charset, bytes)?)?)
}

fn name_and_tree(root: Element) -> (String, serde_json::Value) {
    let tree = root.to_tree();
    (root.name, tree)
}

/// Only whole numbers become numbers; the others keep their digits as text.
fn json(raw: &RawValue, depth: usize) -> Result<Value, Problem> {
    if depth > MAX_DEPTH {
        return Err(Problem::new(format!("the JSON nests deeper than the limit of {MAX_DEPTH}; flatten it")));
    }
    let text = raw.get();
    let inner = |raw| json(raw, depth + 1);
    match text.as_bytes().first() {
        Some(b'{') => {
            let members: IndexMap<String, &RawValue> = serde_json::from_str(text).map_err(Problem::new)?;
            let members: Result<Vec<_>, Problem> =
                members.into_iter().map(|(key, raw)| Ok((key, inner(raw)?))).collect();
            members.map(Value::from_pairs)
        }
        Some(b'[') => {
            serde_json::from_str::<Vec<&RawValue>>(text).map_err(Problem::new)?.into_iter().map(inner).collect()
        }
        Some(b'-' | b'0'..=b'9') => Ok(text.parse::<i64>().map_or_else(|_| text.into(), Value::from)),
        _ => serde_json::from_str(text).map_err(Problem::new),
    }
}

/// An XML document, whose root may be named or left out.
#[derive(Debug)]
struct Document(LazyLock<Root, Box<dyn FnOnce() -> Root + Send>>);

#[derive(Debug)]
struct Root {
    name: String,
    content: Value,
}

impl Document {
    fn lazily(read: impl FnOnce() -> (String, serde_json::Value) + Send + 'static) -> Value {
        Value::from_object(Self(LazyLock::new(Box::new(|| {
            let (name, content) = read();
            Root { name, content: Serde(content).into() }
        }))))
    }
}

impl Object for Document {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let Root { name, content } = &*self.0;
        if key.as_str() == Some(name) { Some(content.clone()) } else { content.get_item(key).ok() }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(vec![self.0.name.as_str().into()])
    }
}

/// A row apart from its sheet. Its names are read in any letter case too.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Cells(IndexMap<String, String>);

impl Object for Cells {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let wanted = key.as_str()?.to_lowercase();
        self.0.iter().find(|(name, _)| name.to_lowercase() == wanted).map(|(_, text)| text.into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.keys().map(Value::from).collect())
    }
}

struct Sheet {
    table: Table,
    /// By their names in lower case.
    columns: HashMap<String, usize>,
    dates: OnceLock<SettledDates>,
}

struct SheetRow {
    sheet: Arc<Sheet>,
    index: usize,
}

impl Object for SheetRow {
    /// A cell that a spreadsheet has mangled is an error to whatever reads it.
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (name, row) = (key.as_str()?, &self.sheet.table.rows[self.index]);
        let text = row.value(*self.sheet.columns.get(&name.to_lowercase())?);
        let located = |cause| format!("line {} of the input, {name}: {cause}", row.line);
        Some(text.map_or_else(|cause| Error::new(ErrorKind::InvalidOperation, located(cause)).into(), Value::from))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let names = self.sheet.table.header.cells.iter().filter(|name| !name.is_empty());
        Enumerator::Values(names.map(Value::from).collect())
    }
}

impl fmt::Debug for SheetRow {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(&self.sheet.table.rows[self.index].cells).finish()
    }
}
