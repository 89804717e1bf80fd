//! Compares XML and JSON by content, and other text whatever its line ends. Several documents may follow each other.

use std::path::Path;
use std::sync::LazyLock;

use edsn_schemas::{Element, decode_text};
use regex::Regex;
use serde_json::Value;
use similar::TextDiff;

use crate::model::Format;
use crate::requests::table::{Hints, Table, workbook};

const MAX_DIFF_CHARACTERS: usize = 20_000;

#[derive(PartialEq)]
enum Content {
    Xml(Vec<Element>),
    Json(Vec<Value>),
    Text(String),
    Bytes(Vec<u8>),
}

/// A diff, unless they are the same.
pub fn difference(expected: &[u8], sent: &[u8]) -> Option<String> {
    let (expected, sent) = (Content::of(expected), Content::of(sent));
    (expected != sent).then(|| {
        let (expected, sent) = (expected.text(), sent.text());
        let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(&expected, &sent);
        format!("{:.MAX_DIFF_CHARACTERS$}", diff.unified_diff().header("expected", "sent").to_string().trim_end())
    })
}

/// For an expected file. JSON gets a line for each value.
pub fn readable(sent: &[u8], file: &Path) -> Vec<u8> {
    match Content::of(sent) {
        Content::Text(_) if Format::of_file(&file.to_string_lossy()) == Some(Format::Xlsx) => {
            workbook::from_csv(sent, None).unwrap_or_else(|_| sent.into())
        }
        Content::Json(values) => values.iter().map(|value| format!("{value:#}\n")).collect::<String>().into(),
        _ => sent.into(),
    }
}

/// Workbooks are compared by their rows.
pub fn as_csv_if_workbook(bytes: Vec<u8>) -> Vec<u8> {
    let table = workbook::is_workbook(&bytes).then(|| Table::read(&bytes, Hints::default()).ok()).flatten();
    table.map_or(bytes, |table| table.to_csv().into())
}

impl Content {
    fn of(bytes: &[u8]) -> Self {
        static DECLARATION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<\?xml\s[^>]*\?>").expect("it is valid"));
        let Ok(text) = decode_text(bytes) else { return Self::Bytes(bytes.into()) };
        let parsed = match text.trim_start().chars().next() {
            Some('<') => {
                let all = format!("<all>{}</all>", DECLARATION.replace_all(&text, ""));
                Element::parse(all.as_bytes())
                    .ok()
                    .filter(|all| all.text.trim().is_empty())
                    .map(|all| Self::Xml(all.children))
            }
            Some('{' | '[') => {
                serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>().ok().map(Self::Json)
            }
            _ => None,
        };
        parsed.unwrap_or_else(|| Self::Text(text.replace("\r\n", "\n").trim_end_matches('\n').to_owned() + "\n"))
    }

    /// Alike for all that is the same.
    fn text(self) -> String {
        match self {
            Self::Xml(documents) => {
                documents.iter().map(|one| one.to_indented_xml().trim_end().to_owned() + "\n").collect()
            }
            Self::Json(mut values) => {
                values.iter_mut().for_each(Value::sort_all_objects);
                values.iter().map(|value| format!("{value:#}\n")).collect()
            }
            Self::Text(text) => text,
            Self::Bytes(bytes) => format!("{} bytes with the digest {}\n", bytes.len(), crate::model::digest(&bytes)),
        }
    }
}
