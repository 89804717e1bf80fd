//! What spreadsheets do to values.

use std::sync::LazyLock;

use edsn_schemas::refuse_rounded_ean;
use regex::Regex;

const REMEDY: &str = "format the column as text, and fill it in again from its source";

/// Why a cell of a workbook has no value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    Rounded,
    Error,
    Uncalculated,
}

impl Flaw {
    pub fn explain(self, shown: &str) -> String {
        match self {
            Self::Rounded => {
                format!("{shown} is in a numeric cell, which has lost all digits after the 15th; {REMEDY}")
            }
            Self::Error => format!("the cell shows the error {shown}; mend its formula, or type the value"),
            Self::Uncalculated => {
                "the cell's formula has no value yet; open and save the workbook in a spreadsheet, or write the value"
                    .into()
            }
        }
    }
}

/// The cell without the marks that keep a spreadsheet from reading it as a number.
pub fn unmangled(cell: &str) -> Result<&str, String> {
    static SCIENTIFIC: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\A[0-9]([.,][0-9]+)?[eE]\+1[0-9]\z").expect("it is valid"));
    let text = quoted(cell).or(cell.strip_prefix('\'').filter(|rest| is_digits(rest))).unwrap_or(cell);
    if SCIENTIFIC.is_match(text) {
        return Err(format!(
            "a spreadsheet has shortened {text} to scientific notation, and its digits are lost; {REMEDY}"
        ));
    }
    refuse_rounded_ean(text).map(|()| text)
}

/// One mangled EAN in ten has a right check digit, like one real EAN in a thousand.
pub fn suspicion(cell: &str) -> Option<String> {
    (cell.len() == 18 && is_digits(cell) && cell.ends_with("000"))
        .then(|| format!("{cell} ends in 000; check that no spreadsheet rounded it"))
}

/// What is in `="00123"`.
pub fn quoted(cell: &str) -> Option<&str> {
    cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).filter(|inner| !inner.contains('"'))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
