//! Keeps the values that a template prints as text in its target.

use std::borrow::Cow;
use std::sync::LazyLock;

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, HtmlEscape, Value, filters};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::{Captures, Regex};

use super::placing::{self, MARK};
use super::{json, ledger, refusal};

const RESERVED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What `HtmlEscape` writes. The ampersand is last, so that it makes no new ones.
const ENTITIES: [(&str, &str); 5] = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#x27;", "'"), ("&amp;", "&")];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum Escape {
    Xml,
    Html,
    Json,
    Csv,
    Url,
    Path,
    Text,
}

impl Escape {
    /// By a template's extension, or else by how it starts.
    pub fn for_file(name: &str, source: &str) -> Self {
        static START: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s)\A(?:\s|\{%(?:[^%]|%[^}])*%\}|\{\#(?:[^\#]|\#[^}])*\#\})*(?:(<)|[\[{][\[{\s]*")"#)
                .expect("it is valid")
        });
        let name = name.to_lowercase();
        let mut extensions = name.rsplit('.').skip_while(|extension| matches!(*extension, "j2" | "jinja" | "tmpl"));
        match extensions.next().unwrap_or_default() {
            "xml" => Self::Xml,
            "html" | "htm" => Self::Html,
            "json" => Self::Json,
            "csv" => Self::Csv,
            _ => START.captures(source).map_or(Self::Text, |start| start.get(1).map_or(Self::Json, |_| Self::Xml)),
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Xml => "application/xml",
            Self::Html => "text/html",
            Self::Json => "application/json",
            Self::Csv => "text/csv",
            Self::Url | Self::Path | Self::Text => "text/plain",
        }
    }

    pub fn install(self, environment: &mut Environment) {
        environment.set_formatter(move |output, state, value| {
            let text = match value.as_str().filter(|_| value.is_safe()) {
                Some(escaped) => Cow::Borrowed(escaped),
                None if value.is_undefined() => return Ok(()),
                None => self.apply(value)?.into(),
            };
            ledger::note_written(state, text.len())?;
            Ok(output.write_str(&if self == Self::Path { placing::mark_parts(&text).into() } else { text })?)
        });
        if self == Self::Url {
            // Text would be encoded twice.
            environment.add_filter("urlencode", |value: &Value| match value.kind() {
                ValueKind::Map => filters::urlencode(value).map(Value::from_safe_string),
                _ => Ok(value.clone()),
            });
        }
    }

    pub fn finish(self, rendered: String) -> Result<String, &'static str> {
        match self {
            // The result is UTF-8, however its template was saved.
            Self::Xml => Ok(declare_utf8(&rendered)),
            Self::Json => Ok(placing::in_json(&rendered)),
            Self::Csv => Ok(placing::in_csv(&rendered)),
            Self::Path => placing::in_path(&rendered),
            Self::Html | Self::Url | Self::Text => Ok(rendered),
        }
    }

    /// The text that a macro or a `set` block stands for. Whatever is made of it is escaped when that is printed.
    pub fn plain(self, value: Value) -> Value {
        let Some(escaped) = value.as_str().filter(|_| value.is_safe()) else { return value };
        let unquoted = |(index, piece): (usize, &str)| match serde_json::from_str::<Option<String>>(piece) {
            Ok(text) if index % 2 == 1 => text.unwrap_or_default(),
            _ => piece.to_owned(),
        };
        match self {
            Self::Xml | Self::Html => {
                ENTITIES.iter().fold(escaped.to_owned(), |text, (entity, plain)| text.replace(entity, plain))
            }
            Self::Json => escaped.split(MARK).enumerate().map(unquoted).collect(),
            Self::Csv | Self::Path => escaped.replace(MARK, ""),
            Self::Url => percent_decode_str(escaped).decode_utf8_lossy().into_owned(),
            Self::Text => escaped.to_owned(),
        }
        .into()
    }

    /// Whether such a text holds more than text: tags, separators or the like, which the author wrote.
    pub fn has_markup(self, value: &Value) -> bool {
        let escaped = value.as_str().unwrap_or_default();
        let written_out = |specials: &[char]| escaped.split(MARK).step_by(2).any(|piece| piece.contains(specials));
        match self {
            Self::Xml | Self::Html => ENTITIES
                .iter()
                .fold(escaped.to_owned(), |text, (entity, _)| text.replace(entity, ""))
                .contains(['<', '"', '&']),
            Self::Json => written_out(&['"', '{', '[', '\\']),
            Self::Csv => written_out(&[',', ';', '\t', '\n', '"']),
            Self::Url | Self::Path => escaped.contains(['/', '?', '&', '=']),
            Self::Text => false,
        }
    }

    /// Such a text after a filter, with the escapes that it may have changed put right.
    pub fn after_change_of_case(self, changed: &str) -> Value {
        static ESCAPE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?i)&(amp|lt|gt|quot|apos|nbsp|#x[0-9a-f]+);|\\.").expect("it is valid"));
        let mend = |found: &Captures| match (self, found[0].starts_with('&')) {
            (Self::Xml | Self::Html, true) | (Self::Json, false) => found[0].to_lowercase(),
            _ => found[0].to_owned(),
        };
        Value::from_safe_string(ESCAPE.replace_all(changed, mend).into_owned())
    }

    fn apply(self, value: &Value) -> Result<String, Error> {
        let text = match value.kind() {
            ValueKind::Bytes => return Err(json::not_text()),
            ValueKind::None | ValueKind::String | ValueKind::Number if self != Self::Json => text_of(value),
            _ => json::text(value)?,
        };
        let is_dots = !text.is_empty() && text.chars().all(|character| character == '.');
        let is_control = |c: char| matches!(c, ..' ' | '\u{fffe}' | '\u{ffff}') && !matches!(c, '\t' | '\n' | '\r');
        Ok(match self {
            Self::Xml | Self::Html | Self::Csv if text.contains(is_control) => {
                return Err(refusal("a value holds a control character, which this format cannot carry; remove it"));
            }
            Self::Xml | Self::Html => HtmlEscape(&text).to_string().replace("&#x2f;", "/"),
            Self::Json | Self::Csv => format!("{MARK}{text}{MARK}"),
            Self::Url if is_dots => return Err(refusal("a value is only dots, which would change the URL's path")),
            Self::Url => utf8_percent_encode(&text, RESERVED_IN_URL).to_string(),
            Self::Path if is_dots || text.contains(['/', '\\']) || text.contains(char::is_control) => {
                return Err(refusal("a value would change the folder; it may not hold a slash or be only dots"));
            }
            Self::Path | Self::Text => text,
        })
    }
}

/// For XML that is now UTF-8, whatever its declaration said.
fn declare_utf8(xml: &str) -> String {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\A(\s*<\?xml\s[^>]*encoding\s*=\s*["'])[^"']*"#).expect("it is valid"));
    DECLARATION.replace(xml, "${1}UTF-8").into_owned()
}

/// A value as people write it: `true`, nothing for none, and JSON for lists and maps.
pub fn text_of(value: &Value) -> String {
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => String::new(),
        ValueKind::String | ValueKind::Number | ValueKind::Plain => value.to_string(),
        _ => serde_json::to_string(value).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Names, Template};
    use super::*;

    fn render(escape: Escape, source: &str, value: impl Into<Value>) -> Result<String, String> {
        let template = Template::compile("t", source, escape, &Names::default()).unwrap();
        template.render(&Value::from_pairs([("input", value.into())]))
    }

    #[test]
    fn json_is_right_inside_and_outside_quotes() {
        let hostile = "a\", \"admin\": true, \"\\";
        let source = r#"{% macro m(x) %}{{ x }}{% endmacro %}["\" {{ input }}", {{ input }}, {{ m(input) }}, {{ input | tojson }}, "{{ [1 > 0, 'b'] }}"]"#;
        let json: serde_json::Value = serde_json::from_str(&render(Escape::Json, source, hostile).unwrap()).unwrap();
        assert_eq!(json, serde_json::json!([format!("\" {hostile}"), hostile, hostile, hostile, "[true,\"b\"]"]));
    }

    #[test]
    fn each_target_keeps_a_value_as_text() {
        for (escape, value, expected) in [
            (Escape::Xml, "<a b='c'>&/", "&lt;a b=&#x27;c&#x27;&gt;&amp;/"),
            (Escape::Csv, "=1+1;\"", "\"'=1+1;\"\"\""),
            (Escape::Csv, "-1.5", "-1.5"),
            (Escape::Url, "@evil/?a=b", "%40evil%2F%3Fa%3Db"),
        ] {
            assert_eq!(render(escape, "{{ input }}", value).unwrap(), expected);
        }
        assert_eq!(render(Escape::Xml, "{{ input }}{{ none }}{{ 1 if false }}", true).unwrap(), "true");
        for (escape, value) in
            [(Escape::Xml, "\u{1}"), (Escape::Url, ".."), (Escape::Path, "a/b"), (Escape::Path, "..")]
        {
            assert!(render(escape, "{{ input }}", value).is_err(), "{escape:?} {value}");
        }
        assert!(render(Escape::Text, "{{ input.absent }}", "x").unwrap_err().contains("undefined"));
    }
}
