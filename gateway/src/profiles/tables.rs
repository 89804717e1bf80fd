//! The tables beside a profile.

use edsn_schemas::Charset;
use minijinja::Value;
use serde::Deserialize;

use super::expression::LookupTable;
use super::loader::Loader;
use super::section::Section;
use super::tree;
use crate::model::{Format, Problem};

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a table is \"FILE\" or { file = \"FILE\", encoding = \"LABEL\" }")]
enum TableFile {
    Plain(String),
    Encoded { file: String, encoding: Option<Charset> },
}

/// The value of `tables`.
pub fn parse(mut section: Section, loader: &mut Loader) -> Result<Value, Problem> {
    let mut tables = Vec::new();
    loader.names.add_fields("tables", &[]);
    for name in section.keys() {
        let given = section.require::<TableFile>(&name)?;
        let (file, encoding) = match &given.value {
            TableFile::Plain(file) => (file, None),
            TableFile::Encoded { file, encoding } => (file, *encoding),
        };
        let text = loader.file(file, encoding, |cause| given.problem(cause))?;
        let format = if file.to_lowercase().ends_with(".json") { Format::Json } else { Format::Csv };
        let rows = tree::read(text.as_bytes(), format, None)
            .map_err(|problem| problem.in_file(loader.place_of(file).display()))?;
        loader.names.add_fields("tables", &[&name]);
        tables.push((
            name,
            if rows.kind() == minijinja::value::ValueKind::Seq { LookupTable::value(&rows) } else { rows },
        ));
    }
    Ok(Value::from_pairs(tables))
}
