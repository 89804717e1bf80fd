//! Tasks as rows of a sheet, and the connections that still lack a result.

use rust_xlsxwriter::{Format, Workbook, XlsxError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::connections::connections_of;
use crate::error::{Error, Result};
use crate::model::{Connection, RequestItem, Subject, Target, Task, TaskId, TaskState, time};
use crate::requests::table::Separator;
use crate::store::{Store, TaskFilter};

/// With each one's width in a workbook, and whether it holds an identifier. The times are only for spreadsheets.
const COLUMNS: [(&str, u8, bool); 15] = [
    ("row", 7, false),
    ("ean", 21, true),
    ("state", 10, false),
    ("rejection", 10, true),
    ("rejection_text", 30, false),
    ("reference", 20, true),
    ("dossier", 14, true),
    ("result", 12, false),
    ("marks", 18, false),
    ("error", 30, false),
    ("operation", 28, false),
    ("source", 20, false),
    ("task", 38, false),
    ("submitted", 24, false),
    ("ended", 24, false),
];
const PLAIN_COLUMNS: usize = 13;
/// Excel's limits.
const ROWS_PER_WORKSHEET: u32 = 1 << 20;
const CHARACTERS_PER_CELL: usize = 32_767;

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
    Xlsx { workbook: Box<Workbook>, rows: u32 },
}

impl ResultsSheet {
    pub fn new(format: SheetFormat, separator: Separator) -> Self {
        let headings = COLUMNS.iter().take(width(separator)).map(|(name, ..)| name.to_string());
        match format {
            SheetFormat::Csv => Self::Csv { separator, text: separator.heading(headings) },
            SheetFormat::Xlsx => Self::Xlsx { workbook: Box::default(), rows: 0 },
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
                Self::Xlsx { workbook, rows } => write_row(workbook, rows, Some(cells)).map_err(unwritable)?,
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
            Self::Xlsx { mut workbook, mut rows } => {
                let headed = if rows == 0 { write_row(&mut workbook, &mut rows, None) } else { Ok(()) };
                tokio::task::block_in_place(|| headed.and_then(|()| workbook.save_to_buffer())).map_err(unwritable)
            }
        }
    }
}

fn width(separator: Separator) -> usize {
    if separator.is_for_spreadsheets() { COLUMNS.len() } else { PLAIN_COLUMNS }
}

/// Every cell is text, so that an EAN keeps its digits and nothing runs as a formula.
fn write_row(workbook: &mut Workbook, rows: &mut u32, cells: Option<[String; 15]>) -> Result<(), XlsxError> {
    let text = Format::new().set_num_format("@");
    if rows.is_multiple_of(ROWS_PER_WORKSHEET) {
        let worksheet = workbook.add_worksheet_with_constant_memory()?.set_freeze_panes(1, 0)?;
        let heading = text.clone().set_bold();
        for ((name, width, _), column) in COLUMNS.into_iter().zip(0..) {
            worksheet.set_column_width(column, width)?.write_string_with_format(0, column, name, &heading)?;
        }
        *rows += 1;
    }
    let worksheet = workbook.worksheet_from_index((*rows / ROWS_PER_WORKSHEET) as usize)?;
    for (cell, column) in cells.into_iter().flatten().zip(0..).filter(|(cell, _)| !cell.is_empty()) {
        worksheet.write_string_with_format(
            *rows % ROWS_PER_WORKSHEET,
            column,
            format!("{cell:.CHARACTERS_PER_CELL$}"),
            &text,
        )?;
    }
    *rows += 1;
    Ok(())
}

fn unwritable(error: XlsxError) -> Error {
    Error::io("write the workbook")(std::io::Error::other(error))
}

fn cells(
    task: &Task,
    Connection { subject, row, state, result, rejections }: &Connection,
    is_plain: bool,
) -> [String; 15] {
    let marks = [
        (task.possible_duplicate, "possible_duplicate"),
        (task.possible_loss, "possible_loss"),
        (task.lane.target == Target::Test && !is_plain, "test"),
    ];
    let moment = |moment| time::local(moment, "%F %T %Z");
    [
        row.map(|row| row.to_string()).unwrap_or_default(),
        subject.ean.clone().unwrap_or_default(),
        state.to_string(),
        rejections.iter().map(|rejection| rejection.code.as_str()).collect::<Vec<_>>().join(" "),
        rejections.iter().filter_map(|rejection| rejection.text.as_deref()).collect::<Vec<_>>().join(" / "),
        subject.reference.clone().unwrap_or_default(),
        subject.dossier.clone().unwrap_or_default(),
        result.map(|result| result.to_string()).unwrap_or_default(),
        marks.iter().filter_map(|(is_set, name)| is_set.then_some(*name)).collect::<Vec<_>>().join(" "),
        task.trouble.as_ref().map(|trouble| trouble.detail.clone()).unwrap_or_default(),
        task.operation.clone(),
        task.source.clone().unwrap_or_default(),
        task.id.to_string(),
        moment(task.created_at),
        if task.state() == TaskState::Pending { String::new() } else { moment(task.updated_at) },
    ]
}
