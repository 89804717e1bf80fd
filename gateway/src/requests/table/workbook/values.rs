//! A workbook's typed cells as the text that CSV would hold.

use calamine::{DataRef, ExcelDateTime};

use crate::requests::table::cell::Flaw;

/// A spreadsheet keeps fifteen digits.
const FIRST_INEXACT: f64 = 1e15;
/// The first day of the year 10000.
const END_OF_DAYS: f64 = 2_958_466.0;

pub fn text<'a>(value: &'a DataRef) -> Option<&'a str> {
    match value {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => Some(text),
        DataRef::SharedString(text) => Some(text),
        _ => None,
    }
}

/// A long run of spaces counts as text, so that it is held to the limit and not read again for each cell.
pub fn is_blank(value: &DataRef) -> bool {
    matches!(value, DataRef::Empty) || text(value).is_some_and(|text| text.len() < 256 && text.trim().is_empty())
}

/// `format` is the cell's number format.
pub fn shown(value: &DataRef, format: &str) -> (String, Option<Flaw>) {
    let text = match value {
        DataRef::Int(value) => return number(*value as f64, format),
        DataRef::Float(value) => return number(*value, format),
        DataRef::DateTime(value) if !(0.0..END_OF_DAYS).contains(&value.as_f64()) => return number(value.as_f64(), ""),
        DataRef::Error(error) => return (format!("{:.40}", error.to_string()), Some(Flaw::Error)),
        DataRef::DateTime(value) => moment(value),
        DataRef::DateTimeIso(text) => text.strip_suffix("T00:00:00").unwrap_or(text).to_owned(),
        DataRef::Bool(value) => value.to_string(),
        other => text(other).unwrap_or_default().trim().to_owned(),
    };
    (text, None)
}

/// With the zeros that its format adds, as in `00123` and `1.50`. Digits that the format hides are kept.
fn number(value: f64, format: &str) -> (String, Option<Flaw>) {
    if value.abs() >= FIRST_INEXACT || value.is_nan() {
        return (format!("{value:E}").replace('E', "E+"), Some(Flaw::Rounded));
    }
    let digits = format!("{:.14e}", value.abs()).parse().unwrap_or(value.abs()).to_string();
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let format = format.split(';').next().filter(|format| format.len() < 64 && !format.contains(['%', '+']));
    let (before, after) = format.map_or(("", ""), |format| format.split_once('.').unwrap_or((format, "")));
    let width = if before.bytes().all(|byte| byte == b'0') { before.len() } else { 0 };
    let places = after.bytes().take_while(|byte| *byte == b'0').count();
    let (sign, point) = (if value < 0.0 { "-" } else { "" }, if places + fraction.len() > 0 { "." } else { "" });
    (format!("{sign}{whole:0>width$}{point}{fraction:0<places$}"), None)
}

fn moment(value: &ExcelDateTime) -> String {
    if value.is_duration() || value.as_f64() < 1.0 {
        let seconds = (value.as_f64() * 86_400.0).round() as u64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match value.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_its_formats_zeros_and_no_binary_noise() {
        for (value, format, text) in [
            (0.1 + 0.2, "General", "0.3"),
            (8_719_999_000_039.0, "0.00E+00", "8719999000039"),
            (123.0, "00000", "00123"),
            (-1.5, "#,##0.00;[Red]-#,##0.00", "-1.50"),
            (1.256, "0.00", "1.256"),
            (0.2, "0.00%", "0.2"),
            (1e-7, "", "0.0000001"),
        ] {
            assert_eq!(number(value, format), (text.into(), None));
        }
        assert_eq!(number(8.719999e17, "0"), ("8.719999E+17".into(), Some(Flaw::Rounded)));
    }
}
