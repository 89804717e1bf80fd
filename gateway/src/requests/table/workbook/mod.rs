//! The rows of an XLSX workbook's sheet, read one at a time.

mod package;
mod values;
mod writer;

use std::collections::HashSet;
use std::io::Cursor;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxCellReader};
pub use package::{NOT_A_WORKBOOK, is_workbook};
pub use writer::{TextWorkbook, form, from_csv};

use super::cell::Flaw;
use super::date_order::DateOrders;
use super::rows::{MAX_COLUMNS, Row, too_wide};
use super::{LINES_SAMPLED, MAX_CELLS, MAX_ROWS, too_long};
use crate::model::Problem;

/// Cells may share one long text, so the unpacked size does not bound this.
const MAX_TEXT_BYTES: usize = 32 << 20;
/// Of more, none is looked into to see whether it is filled.
const MAX_UNNAMED_SHEETS: usize = 20;
const NAME_ONE: &str = "name one with --sheet, with `sheet` in the profile, or with ?sheet=";

type Source<'a> = Cursor<&'a [u8]>;

pub struct Worksheet<'a> {
    workbook: Xlsx<Source<'a>>,
    name: String,
    /// The formulas that no spreadsheet has calculated.
    uncalculated: HashSet<(u32, u32)>,
}

/// Passes over empty rows.
struct Rows<'a, 'b> {
    cells: XlsxCellReader<'a, Source<'b>>,
    uncalculated: &'a HashSet<(u32, u32)>,
    open: Option<Row>,
    has_ended: bool,
}

impl<'a> Worksheet<'a> {
    /// Without a name it is the one sheet that is visible and filled.
    pub fn open(bytes: &'a [u8], name: Option<&str>) -> Result<Self, Problem> {
        package::check(bytes).map_err(Problem::new)?;
        let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
        let name = match name {
            Some(name) => named(&workbook, name)?,
            None => only_filled(&mut workbook)?,
        };
        Ok(Self { workbook, name, uncalculated: HashSet::new() })
    }

    /// Holds the sheet to its limits, and finds what the rows cannot be read without.
    pub fn survey(&mut self) -> Result<DateOrders, Problem> {
        let mut cells = self.workbook.worksheet_cells_reader(&self.name).map_err(damaged)?;
        let (mut orders, mut last_line, mut rows, mut count, mut bytes) = (DateOrders::default(), 0, 0, 0, 0);
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
            let (line, column, text) = (cell.pos.0.saturating_add(1), cell.pos.1 as usize, values::text(&cell.value));
            match (&cell.value, cell.formula) {
                (DataRef::Empty, Some(_)) => _ = self.uncalculated.insert(cell.pos),
                (value, _) if values::is_blank(value) => continue,
                _ => {}
            }
            if line < last_line {
                return Err(damaged("its rows are out of order"));
            }
            (rows, last_line) = (rows + usize::from(line > last_line), line);
            (count, bytes) = (count + 1, bytes + text.map_or(0, str::len));
            if column >= MAX_COLUMNS {
                return Err(Problem::on_line(line, too_wide()));
            } else if rows > MAX_ROWS + LINES_SAMPLED || count > MAX_CELLS + MAX_COLUMNS {
                return Err(too_long(line));
            } else if bytes > MAX_TEXT_BYTES {
                let cause = format!("the cells are over the limit of {} MiB of text; split it", MAX_TEXT_BYTES >> 20);
                return Err(Problem::on_line(line, cause));
            }
            orders.observe(line, column, text.unwrap_or_default().trim());
        }
        Ok(orders)
    }

    /// Only after `survey`. A row's line is its number in the sheet.
    pub fn rows(&mut self) -> Result<impl Iterator<Item = Result<Row, Problem>>, Problem> {
        let cells = self.workbook.worksheet_cells_reader(&self.name).map_err(damaged)?;
        let mut rows = Rows { cells, uncalculated: &self.uncalculated, open: None, has_ended: false };
        Ok(std::iter::from_fn(move || rows.read().transpose()))
    }
}

impl Rows<'_, '_> {
    fn read(&mut self) -> Result<Option<Row>, Problem> {
        while !self.has_ended {
            let next = self.cells.next_cell_with_style_id();
            self.has_ended = !matches!(next, Ok(Some(_)));
            let Some((cell, style)) = next.map_err(damaged)? else { break };
            let format = self.cells.styles().get(style).and_then(|style| style.number_format.as_ref());
            let (text, flaw) = match cell.get_value() {
                DataRef::Empty if self.uncalculated.contains(&cell.get_position()) => {
                    ("=".into(), Some(Flaw::Uncalculated))
                }
                value if values::is_blank(value) => continue,
                value => values::shown(value, format.map_or("", |format| &format.format_code)),
            };
            let (line, column) = (cell.get_position().0.saturating_add(1), cell.get_position().1 as usize);
            let whole = self.open.take_if(|row| row.line != line);
            let row = self.open.get_or_insert_with(|| Row::new(line, Vec::new()));
            row.cells.resize(row.cells.len().max(column + 1), String::new());
            row.cells[column] = text;
            row.flaws.extend(flaw.map(|flaw| (column, flaw)));
            if whole.is_some() {
                return Ok(whole);
            }
        }
        Ok(self.open.take())
    }
}

fn named(workbook: &Xlsx<Source>, wanted: &str) -> Result<String, Problem> {
    let names = workbook.sheet_names();
    let found = names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
    found.cloned().ok_or_else(|| {
        Problem::new(format!("the workbook has no sheet {wanted:.100}; use one of: {:.600}", names.join(", ")))
    })
}

/// Hidden sheets hold the lists behind a form, and whoever filled it in has not seen them.
fn only_filled(workbook: &mut Xlsx<Source>) -> Result<String, Problem> {
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned();
    let (visible, hidden): (Vec<_>, Vec<_>) = sheets.partition(|sheet| sheet.visible == SheetVisible::Visible);
    let (are_many, mut filled) = (visible.len() > MAX_UNNAMED_SHEETS, Vec::new());
    for sheet in visible {
        if are_many || is_filled(workbook, &sheet.name).map_err(damaged)? {
            filled.push(sheet.name);
        }
    }
    let hidden = Vec::from_iter(hidden.into_iter().map(|sheet| sheet.name)).join(", ");
    Err(Problem::new(match filled.len() {
        1 => return Ok(filled.remove(0)),
        0 if hidden.is_empty() => "the workbook is empty; start it with a row of column names".into(),
        0 => format!("the workbook is empty but for its hidden sheets ({hidden:.600}); {NAME_ONE}"),
        _ => format!("the workbook has several filled sheets ({:.600}); {NAME_ONE}", filled.join(", ")),
    }))
}

fn is_filled(workbook: &mut Xlsx<Source>, name: &str) -> Result<bool, calamine::XlsxError> {
    let mut cells = workbook.worksheet_cells_reader(name)?;
    while let Some(cell) = cells.next_cell()? {
        if !values::is_blank(cell.get_value()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn damaged(cause: impl ToString) -> Problem {
    Problem::new(package::damaged(cause))
}
