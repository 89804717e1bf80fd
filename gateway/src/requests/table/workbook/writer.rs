//! Workbooks that the gateway writes. The same rows always give the same bytes.

use edsn_schemas::{Charset, decode_text};
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, XlsxError};

use crate::model::Problem;
use crate::requests::table::rows::{Row, Rows};
use crate::requests::table::{LINES_SAMPLED, separator, separator_of};

/// Excel's limits.
const ROWS_PER_WORKSHEET: u32 = 1 << 20;
const CHARACTERS_PER_CELL: usize = 32_767;

/// Every cell is text, so that an EAN keeps its digits and nothing runs as a formula.
pub struct TextWorkbook {
    workbook: Box<Workbook>,
    /// Each one's heading and width.
    columns: Vec<(String, u8)>,
    rows: u32,
}

impl TextWorkbook {
    pub fn new(columns: Vec<(String, u8)>) -> Self {
        Self { workbook: Box::default(), columns, rows: 0 }
    }

    pub fn add(&mut self, cells: impl IntoIterator<Item = String>) -> Result<(), XlsxError> {
        if self.rows.is_multiple_of(ROWS_PER_WORKSHEET) {
            let worksheet = self.workbook.add_worksheet_with_constant_memory()?.set_freeze_panes(1, 0)?;
            for ((name, width), column) in self.columns.iter().zip(0..) {
                worksheet.set_column_width(column, *width)?;
                worksheet.write_string_with_format(0, column, name, &text().set_bold())?;
            }
            self.rows += 1;
        }
        let (worksheet, text) =
            (self.workbook.worksheet_from_index((self.rows / ROWS_PER_WORKSHEET) as usize)?, text());
        for (cell, column) in cells.into_iter().zip(0..).filter(|(cell, _)| !cell.is_empty()) {
            let cell = format!("{cell:.CHARACTERS_PER_CELL$}");
            worksheet.write_string_with_format(self.rows % ROWS_PER_WORKSHEET, column, cell, &text)?;
        }
        self.rows += 1;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<u8>, XlsxError> {
        if self.rows == 0 {
            self.add([])?;
        }
        save(&mut self.workbook)
    }
}

/// The marks that keep a cell of CSV from becoming a number or a formula are left out.
pub fn from_csv(bytes: &[u8], charset: Option<Charset>) -> Result<Vec<u8>, Problem> {
    let bytes = Charset::apply(charset, bytes)?;
    let csv = decode_text(&bytes)?;
    let separator = separator_of(&csv);
    let sample = Vec::from_iter(Rows::new(&csv, separator).take(LINES_SAMPLED).flatten());
    let cells = |row: Row| row.cells.into_iter().map(|cell| separator::unmarked(&cell).to_owned());
    let mut rows = Rows::new(&csv, separator);
    let headings = rows.next().transpose()?.into_iter().flat_map(cells).enumerate();
    let widest = |column: usize| width(sample.iter().filter_map(|row| row.cells.get(column)));
    let mut workbook = TextWorkbook::new(headings.map(|(column, name)| (name, widest(column))).collect());
    rows.try_for_each(|row| workbook.add(cells(row?)).map_err(Problem::new))?;
    workbook.finish().map_err(Problem::new)
}

/// Headings and one row, to be filled in further. What is typed below a date is a date, and all else stays text.
pub fn form(columns: &[(String, String)]) -> Result<Vec<u8>, XlsxError> {
    let mut workbook = Workbook::new();
    let worksheet = workbook.add_worksheet().set_freeze_panes(1, 0)?;
    for ((heading, cell), column) in columns.iter().zip(0..) {
        let day = cell.parse::<jiff::civil::Date>().ok().filter(|day| day.to_string() == *cell);
        let format = if day.is_some() { Format::new().set_num_format("yyyy-mm-dd") } else { text() };
        worksheet.set_column_format(column, &format)?.set_column_width(column, width([heading, cell]))?;
        worksheet.write_string_with_format(0, column, heading, &text().set_bold())?;
        match day {
            Some(_) => {
                worksheet.write_datetime_with_format(1, column, ExcelDateTime::parse_from_str(cell)?, &format)?
            }
            None => worksheet.write_string_with_format(1, column, cell, &format)?,
        };
    }
    save(&mut workbook)
}

fn text() -> Format {
    Format::new().set_num_format("@")
}

fn width<'a>(cells: impl IntoIterator<Item = &'a String>) -> u8 {
    cells.into_iter().map(|cell| cell.chars().count()).max().unwrap_or(0).clamp(6, 60) as u8 + 3
}

/// A route knows the file of its own earlier try by its bytes, so they hold no time of writing.
fn save(workbook: &mut Workbook) -> Result<Vec<u8>, XlsxError> {
    let properties = DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?);
    workbook.set_properties(&properties).save_to_buffer()
}
