//! CSV and workbooks, as spreadsheets save it.

pub mod cell;
mod date_order;
mod rows;
mod separator;
pub mod workbook;

use date_order::DateOrders;
pub use date_order::SettledDates;
use edsn_schemas::{Charset, MAX_DOCUMENT_BYTES, SyntaxError, decode_text};
pub use rows::Row;
use rows::Rows;
pub use separator::Separator;
use workbook::{Worksheet, is_workbook};

use crate::model::Problem;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// The separator and the header are found in this many lines.
const LINES_SAMPLED: usize = 50;
const MAX_NAME_BYTES: usize = 1000;
const MAX_ROWS: usize = 250_000;
const MAX_CELLS: usize = 2_000_000;
const OR_NAME_IT: &str = ", or name its encoding (Excel's is windows-1252): with --encoding, \
                          with `encoding` under [input], or as the charset of its Content-Type";

pub struct Table {
    separator: u8,
    date_orders: DateOrders,
    pub header: Row,
    /// Each has as many cells as the header.
    pub rows: Vec<Row>,
}

/// What a file's bytes may not say.
#[derive(Clone, Copy, Default)]
pub struct Hints<'a> {
    /// For CSV.
    pub charset: Option<Charset>,
    /// For a workbook.
    pub sheet: Option<&'a str>,
}

pub type RowStream<'a> = &'a mut dyn Iterator<Item = Result<Row, Problem>>;

impl From<Option<Charset>> for Hints<'_> {
    fn from(charset: Option<Charset>) -> Self {
        Self { charset, sheet: None }
    }
}

impl Table {
    pub fn read(bytes: &[u8], hints: Hints) -> Result<Self, Problem> {
        Self::stream(bytes, hints, |table, rows| Ok(Self { rows: rows.collect::<Result<_, _>>()?, ..table }))?
    }

    /// Gives `read` a table without rows, and its rows one at a time. Empty ones, and titles above the header, are
    /// passed over.
    pub fn stream<T>(bytes: &[u8], hints: Hints, read: impl FnOnce(Self, RowStream) -> T) -> Result<T, Problem> {
        if bytes.len() > MAX_DOCUMENT_BYTES {
            return Err(Problem::new(format!(
                "the file is over the limit of {} MiB; split it",
                MAX_DOCUMENT_BYTES >> 20
            )));
        }
        if is_workbook(bytes) {
            let mut worksheet = Worksheet::open(bytes, hints.sheet)?;
            let date_orders = worksheet.survey()?;
            // Its numbers are written with a point, as in CSV with commas.
            return Self::below_header(&mut worksheet.rows()?, b',', date_orders, read);
        }
        let unreadable = |error: SyntaxError| Problem::on_line(error.line, error.cause + OR_NAME_IT);
        let bytes = Charset::apply(hints.charset, bytes).map_err(unreadable)?;
        let text = decode_text(&bytes).map_err(unreadable)?;
        let (separator, mut date_orders) = (separator_of(&text), DateOrders::default());
        for row in Rows::new(if text.contains('/') { &text } else { "" }, separator).flatten() {
            row.cells.iter().enumerate().for_each(|(column, cell)| date_orders.observe(row.line, column, cell));
        }
        Self::below_header(&mut Rows::new(&text, separator), separator, date_orders, read)
    }

    /// Whether it comes from where a comma marks a fraction, and a point may separate thousands.
    pub fn has_decimal_comma(&self) -> bool {
        self.separator != b','
    }

    pub fn to_csv(&self) -> String {
        [&self.header].into_iter().chain(&self.rows).map(|row| Separator::Comma.line(row.cells.clone())).collect()
    }

    fn below_header<T>(
        all: RowStream,
        separator: u8,
        date_orders: DateOrders,
        read: impl FnOnce(Self, RowStream) -> T,
    ) -> Result<T, Problem> {
        let sample = Vec::from_iter(all.take(LINES_SAMPLED));
        let widest = sample.iter().flatten().map(Row::filled).max().unwrap_or(0);
        let is_title = |row: &Row| (row.filled() < 2 && widest >= 2) || row.filled() * 2 < widest;
        let mut all = sample.into_iter().chain(all).skip_while(|row| row.as_ref().is_ok_and(is_title));
        let header =
            all.next().ok_or_else(|| Problem::new("the file is empty; start it with a row of column names"))??;
        check_header(&header)?;
        let table = Self { separator, date_orders, header: header.clone(), rows: Vec::new() };
        let mut rows = all.zip(1..).map(|(row, count)| {
            let mut row = row?;
            let unnamed = |(column, cell): (usize, &String)| {
                !cell.is_empty() && header.cells.get(column).is_none_or(String::is_empty)
            };
            if let Some(column) = row.cells.iter().enumerate().position(unnamed) {
                let cause = format!(
                    "column {} has a value but no name on line {}; name it, or quote a value that holds the separator",
                    column + 1,
                    header.line
                );
                return Err(Problem::on_line(row.line, cause));
            }
            if count > MAX_ROWS || count * header.cells.len() > MAX_CELLS {
                return Err(too_long(row.line));
            }
            row.cells.resize(header.cells.len(), String::new());
            Ok(row)
        });
        Ok(read(table, &mut rows))
    }
}

fn too_long(line: u32) -> Problem {
    Problem::on_line(line, format!("the file is over the limit of {MAX_ROWS} rows or {MAX_CELLS} cells; split it"))
}

/// Commas also occur in Dutch numbers and in names, so the separator is the one that makes a grid.
fn separator_of(text: &str) -> u8 {
    let sample = |separator| Rows::new(text, separator).take(LINES_SAMPLED).flatten().collect::<Vec<_>>();
    SEPARATORS.into_iter().max_by_key(|separator| regularity(&sample(*separator))).unwrap_or(b',')
}

/// How many rows share a width above one, and that width.
fn regularity(rows: &[Row]) -> (usize, usize) {
    let with = |width| rows.iter().filter(|row| row.cells.len() == width).count();
    rows.iter()
        .map(|row| row.cells.len())
        .filter(|width| *width > 1)
        .map(|width| (with(width), width))
        .max()
        .unwrap_or_default()
}

fn check_header(header: &Row) -> Result<(), Problem> {
    if let Some(name) = header.cells.iter().find(|name| name.len() > MAX_NAME_BYTES) {
        let cause = format!("the column name {name:.40} is over {MAX_NAME_BYTES} bytes; start with a row of names");
        return Err(Problem::on_line(header.line, cause));
    }
    // One column of Dutch decimals looks like a title above two columns.
    if header.cells.iter().all(|name| name.is_empty() || name.parse::<f64>().is_ok()) {
        let cause = "this row has only numbers; put column names above it, and quote a value that holds a comma";
        return Err(Problem::on_line(header.line, cause));
    }
    let mut seen = std::collections::HashSet::new();
    match header.cells.iter().find(|name| !name.is_empty() && !seen.insert(name.to_lowercase())) {
        Some(name) => {
            Err(Problem::on_line(header.line, format!("the column {name:.100} appears twice; rename or remove one")))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sheet_from_dutch_excel_reads_like_a_clean_one() {
        let saved = "\u{feff}sep=;\r\nOrders, week 9;;\r\n;;\r\nname;amount;\r\n\r\n\"de Vries; A\";1,5;\r\nBakker, B;2,25;\r\n;;\r\n";
        let table = Table::read(saved.as_bytes(), Hints::default()).unwrap();
        assert_eq!(table.header.cells[..2], ["name", "amount"]);
        let rows: Vec<_> =
            table.rows.iter().map(|row| (row.line, row.cells[0].as_str(), row.cells[1].as_str())).collect();
        assert_eq!(rows, [(6, "de Vries; A", "1,5"), (7, "Bakker, B", "2,25")]);
    }

    #[test]
    fn a_value_without_a_column_and_a_doubled_column_are_refused() {
        let refusal = |text: &str| Table::read(text.as_bytes(), Hints::default()).err().unwrap().to_string();
        assert!(refusal("a,b\n1,2\n1,2,3\n").starts_with("line 3: column 3 has a value but no name"));
        assert!(refusal("a,A\n1,2\n").starts_with("line 1: the column A appears twice"));
    }
}
