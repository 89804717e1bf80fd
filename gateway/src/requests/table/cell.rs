//! What spreadsheets do to long numbers.

use std::sync::LazyLock;

use edsn_schemas::refuse_rounded_ean;
use regex::Regex;

const REMEDY: &str = "format the column as text, and fill it in again from its source";

/// The cell without the marks that keep a spreadsheet from reading it as a number.
pub fn unmangled(cell: &str) -> Result<&str, String> {
    static SCIENTIFIC: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\A[0-9]([.,][0-9]+)?[eE]\+1[0-9]\z").expect("it is valid"));
    let quoted = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).filter(|inner| !inner.contains('"'));
    let text = quoted.or(cell.strip_prefix('\'').filter(|rest| is_digits(rest))).unwrap_or(cell);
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

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
