//! A valid request to start from.

use edsn_schemas::{HEADER, Operation};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::results_sheet::unwritable;
use crate::error::{Error, Result};
use crate::model::Format;
use crate::requests::sample_sheet;
use crate::requests::table::{Separator, workbook};

#[derive(Clone, Copy, Default, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum SampleFormat {
    #[default]
    Xml,
    Json,
    Csv,
    Xlsx,
}

impl SampleFormat {
    /// The header is left out, because the gateway writes it.
    pub fn sample(self, operation: &Operation, separator: Separator) -> Result<Vec<u8>> {
        let shape = operation.request();
        let mut request = shape.sample();
        request.remove(HEADER);
        let text = match self {
            Self::Xlsx => return workbook::form(&columns(operation)?).map_err(unwritable),
            Self::Csv => {
                let (headings, cells): (Vec<_>, Vec<_>) = columns(operation)?.into_iter().unzip();
                let is_identifier = |cell: &str| {
                    cell.bytes().all(|byte| byte.is_ascii_digit()) && (cell.len() > 11 || cell.starts_with('0'))
                };
                let kept =
                    |cell: String| if is_identifier(&cell) { separator.as_text(cell) } else { separator.tamed(cell) };
                separator.heading(headings) + &separator.line(cells.into_iter().map(kept))
            }
            Self::Xml => request.to_indented_xml(),
            Self::Json => format!("{:#}\n", json!({ shape.name(): shape.to_tree(&request) })),
        };
        Ok(text.into())
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Xml => "application/xml",
            Self::Json => "application/json",
            Self::Csv => "text/csv; charset=utf-8",
            Self::Xlsx => Format::Xlsx.media_type(),
        }
    }
}

fn columns(operation: &Operation) -> Result<Vec<(String, String)>> {
    let columns = Some(sample_sheet(operation)).filter(|columns| !columns.is_empty());
    columns.ok_or_else(|| Error::invalid(format!("{} has no fields to fill in; use XML or JSON", operation.name())))
}
