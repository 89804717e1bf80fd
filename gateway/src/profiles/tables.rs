//! The tables beside a profile.

use base64::prelude::{BASE64_STANDARD, Engine};
use edsn_schemas::Charset;
use minijinja::Value;
use serde::Deserialize;

use super::expression::LookupTable;
use super::loader::Loader;
use super::section::Section;
use super::tree;
use crate::model::{Format, Problem};
use crate::requests::table::Hints;

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a table is \"FILE\" or { file = \"FILE\", encoding = \"LABEL\", sheet = \"NAME\" }"
)]
enum TableFile {
    Plain(String),
    Described { file: String, encoding: Option<Charset>, sheet: Option<String> },
}

/// The value of `tables`.
pub fn parse(mut section: Section, loader: &mut Loader) -> Result<Value, Problem> {
    let mut tables = Vec::new();
    loader.names.add_fields("tables", &[]);
    for name in section.keys() {
        let given = section.require::<TableFile>(&name)?;
        let (file, encoding, sheet) = match &given.value {
            TableFile::Plain(file) => (file, None, None),
            TableFile::Described { file, encoding, sheet } => (file, *encoding, sheet.as_deref()),
        };
        let other = if file.to_lowercase().ends_with(".json") { Format::Json } else { Format::Csv };
        let format = Format::of_file(file).unwrap_or(other);
        let bytes = match format {
            Format::Xlsx => workbook(file, loader).map_err(|cause| given.problem(cause))?,
            _ => loader.file(file, encoding, |cause| given.problem(cause))?.into(),
        };
        let rows = tree::read(&bytes, format, Hints { charset: None, sheet })
            .map_err(|problem| problem.in_file(loader.place_of(file).display()))?;
        loader.names.add_fields("tables", &[&name]);
        tables.push((
            name,
            if rows.kind() == minijinja::value::ValueKind::Seq { LookupTable::value(&rows) } else { rows },
        ));
    }
    Ok(Value::from_pairs(tables))
}

/// A profile's version keeps its files as text.
fn workbook(name: &str, loader: &mut Loader) -> Result<Vec<u8>, String> {
    if loader.folder.is_some() {
        let file = loader.place_of(name);
        let unreadable = |error| format!("cannot read {}: {error}; put it beside the profile", file.display());
        loader.templates.insert(name.to_owned(), BASE64_STANDARD.encode(std::fs::read(&file).map_err(unreadable)?));
    }
    let stored = loader.templates.get(name).and_then(|text| BASE64_STANDARD.decode(text).ok());
    stored.ok_or_else(|| format!("{name} was not stored"))
}
