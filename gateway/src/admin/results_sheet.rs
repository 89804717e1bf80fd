//! Tasks as rows of a sheet, and the connections that still lack a result.

use rust_xlsxwriter::XlsxError;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::connections::connections_of;
use crate::error::{Error, Result};
use crate::jobs::results_sheet::{COLUMNS, PLAIN_COLUMNS, cells};
use crate::model::{RequestItem, Subject, Task, TaskId};
use crate::requests::table::Separator;
use crate::requests::table::workbook::TextWorkbook;
use crate::store::{Store, TaskFilter};

/// A connection of a request with many, whose result has not been polled.
#[derive(Debug, Serialize, ToSchema)]
pub struct UnansweredView {
    #[serde(flatten)]
    pub subject: Subject,
    pub task: TaskId,
}

impl From<RequestItem> for UnansweredView {
    fn from(item: RequestItem) -> Self {
        Self { subject: item.subject, task: item.task }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SheetFormat {
    #[default]
    Csv,
    Xlsx,
}

/// It has a row for each connection.
pub enum ResultsSheet {
    Csv { separator: Separator, text: String },
    Xlsx(TextWorkbook),
}

impl ResultsSheet {
    pub fn new(format: SheetFormat, separator: Separator) -> Self {
        let headings = COLUMNS.iter().take(width(separator)).map(|(name, ..)| name.to_string());
        match format {
            SheetFormat::Csv => Self::Csv { separator, text: separator.heading(headings) },
            SheetFormat::Xlsx => {
                Self::Xlsx(TextWorkbook::new(COLUMNS.map(|(name, width, _)| (name.into(), width)).into()))
            }
        }
    }

    pub async fn add(&mut self, store: &Store, task: &Task, filter: &TaskFilter) -> Result<()> {
        let is_plain = matches!(self, Self::Csv { separator, .. } if !separator.is_for_spreadsheets());
        for cells in connections_of(store, task, filter).await?.iter().map(|one| cells(task, one, is_plain)) {
            match self {
                Self::Csv { separator, text } => {
                    let kept = |(cell, (_, _, is_identifier))| {
                        if is_identifier { separator.as_text(cell) } else { separator.tamed(cell) }
                    };
                    *text += &separator.line(cells.into_iter().zip(COLUMNS).take(width(*separator)).map(kept));
                }
                Self::Xlsx(workbook) => workbook.add(cells).map_err(unwritable)?,
            }
        }
        Ok(())
    }

    /// CSV can go out as it grows.
    pub fn take_text(&mut self) -> String {
        if let Self::Csv { text, .. } = self { std::mem::take(text) } else { String::new() }
    }

    /// What has not been taken.
    pub fn finish(self) -> Result<Vec<u8>> {
        match self {
            Self::Csv { text, .. } => Ok(text.into()),
            Self::Xlsx(workbook) => tokio::task::block_in_place(|| workbook.finish()).map_err(unwritable),
        }
    }
}

fn width(separator: Separator) -> usize {
    if separator.is_for_spreadsheets() { COLUMNS.len() } else { PLAIN_COLUMNS }
}

pub(super) fn unwritable(error: XlsxError) -> Error {
    Error::io("write the workbook")(std::io::Error::other(error))
}
