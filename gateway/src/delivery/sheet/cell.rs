//! What spreadsheets do to long numbers.

use std::sync::LazyLock;

use edsn_schemas::with_check_digit;
use regex::Regex;

const REMEDY: &str = "format the column as text, and fill it in again from its source";

/// The cell without the marks that keep a spreadsheet from reading it as a number.
pub fn unmangled(cell: &str) -> Result<&str, String> {
    static SCIENTIFIC: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\A[0-9]([.,][0-9]+)?[eE]\+1[0-9]\z").expect("it is valid"));
    let marked = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).or(cell.strip_prefix('\''));
    let text = marked.filter(|inner| is_digits(inner)).unwrap_or(cell);
    if SCIENTIFIC.is_match(text) {
        return Err(format!(
            "a spreadsheet has shortened {text} to scientific notation, and its digits are lost; {REMEDY}"
        ));
    }
    if ends_in_zeros(text) && with_check_digit(&text[..text.len() - 1]) != text {
        return Err(format!("a spreadsheet has turned the last digits of the EAN {text} to zeros; {REMEDY}"));
    }
    Ok(text)
}

/// One mangled EAN in ten has a right check digit, like one real EAN in a thousand.
pub fn suspicion(cell: &str) -> Option<String> {
    (cell.len() == 18 && ends_in_zeros(cell))
        .then(|| format!("{cell} ends in 000; check that no spreadsheet rounded it"))
}

/// A spreadsheet keeps fifteen digits, or the six that it shows.
fn ends_in_zeros(text: &str) -> bool {
    is_digits(text) && matches!((text.len(), text.trim_end_matches('0').len()), (18, 1..=15) | (13, 1..=6))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
