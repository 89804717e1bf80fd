//! CSV that the gateway writes: plain for programs, or with semicolons for spreadsheets.

/// The most that a formula's text may hold in Excel.
const MAX_FORMULA_TEXT: usize = 255;
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Separator {
    #[default]
    #[value(alias = ",")]
    Comma,
    #[value(alias = ";")]
    Semicolon,
}

impl Separator {
    pub fn is_for_spreadsheets(self) -> bool {
        self == Self::Semicolon
    }

    /// Without a BOM, Excel does not read UTF-8.
    pub fn heading(self, names: impl IntoIterator<Item = String>) -> String {
        [if self.is_for_spreadsheets() { "\u{feff}" } else { "" }, &self.line(names)].concat()
    }

    pub fn line(self, cells: impl IntoIterator<Item = String>) -> String {
        let mut builder = csv::WriterBuilder::new();
        let mut writer = builder.delimiter(if self == Self::Comma { b',' } else { b';' }).from_writer(Vec::new());
        writer.write_record(cells).expect("it writes to memory");
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
    }

    /// A cell that a spreadsheet would run as a formula gets an apostrophe.
    pub fn tamed(self, cell: String) -> String {
        if cell.trim_start().starts_with(FORMULA_STARTS) { format!("'{cell}") } else { cell }
    }

    /// An identifier that a spreadsheet must not take for a number or a date. Our own reader undoes this.
    pub fn as_text(self, cell: String) -> String {
        let fits = (1..=MAX_FORMULA_TEXT).contains(&cell.len())
            && !cell.contains(|letter: char| letter == '"' || letter.is_control());
        if fits && self.is_for_spreadsheets() { format!("=\"{cell}\"") } else { self.tamed(cell) }
    }
}

/// Undoes `tamed` and `as_text`.
pub fn unmarked(cell: &str) -> &str {
    let tamed = cell.strip_prefix('\'').filter(|rest| rest.trim_start().starts_with(FORMULA_STARTS));
    tamed.or(super::cell::quoted(cell)).unwrap_or(cell)
}
