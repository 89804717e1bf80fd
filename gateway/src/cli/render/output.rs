//! Results go to stdout; everything else goes to stderr.

use std::fmt::Display;
use std::io::Write;

use serde::Serialize;

use crate::model::counted;

/// A reader that has gone away, such as `head`, must not stop a delivery, so errors are dropped.
pub fn result(text: impl Display) {
    _ = writeln!(std::io::stdout(), "{}", printable(&text.to_string()));
}

/// Text that has been made safe for its own format.
pub fn verbatim(text: &str) {
    _ = std::io::stdout().write_all(printable(text).as_bytes());
}

pub fn json(value: &impl Serialize) {
    _ = writeln!(std::io::stdout(), "{}", serde_json::to_string(value).expect("views have only text as map keys"));
}

/// A result as JSON, or else in words.
pub fn either<T: Serialize>(as_json: bool, value: &T, words: impl Fn(&T) -> String) {
    if as_json { json(value) } else { result(words(value)) }
}

pub fn table<const N: usize>(rows: &[[String; N]]) {
    let widths: [_; N] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    for row in rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        result(cells.join("  ").trim_end());
    }
}

pub fn note(text: impl Display) {
    _ = writeln!(std::io::stderr(), "{}", printable(&text.to_string()));
}

pub fn warning(text: impl Display) {
    note(format_args!("warning: {text}"));
}

pub fn error(error: &impl Display) {
    error.to_string().lines().for_each(|line| note(format_args!("error: {line}")));
}

/// Says how many that a filter found were left alone, and why the first was.
pub fn passed_over(count: usize, noun: &str, objection: Option<&str>) {
    objection
        .into_iter()
        .for_each(|objection| warning(format_args!("{} passed over; the first: {objection}", counted(count, noun))));
}

/// Text from files and from the hub must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), " ")
}
