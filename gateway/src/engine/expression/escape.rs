//! Keeps the values that a template prints as text in its target.

use std::sync::LazyLock;

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, HtmlEscape, Value, filters};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;

use super::placing::{self, MARK};

const RESERVED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    pub(super) fn install(self, environment: &mut Environment) {
        // With any escaping on, the output of macros and blocks is marked as already escaped.
        environment.set_auto_escape_callback(|_| AutoEscape::Custom("target".into()));
        environment.set_formatter(move |output, _, value| {
            let text = if value.is_safe() || value.is_undefined() { Ok(value.to_string()) } else { self.apply(value) };
            let text = text.map_err(|cause| Error::new(ErrorKind::InvalidOperation, cause))?;
            Ok(output.write_str(&if self == Self::Path { placing::mark_parts(&text) } else { text })?)
        });
        if !matches!(self, Self::Json | Self::Html) {
            // Jinja takes JSON to be escaped already, which it is not for these targets.
            environment.add_filter("tojson", |value: &Value, indent: Option<Value>, options: Kwargs| {
                filters::tojson(value, indent, options).map(|json| json.to_string())
            });
        }
        if self == Self::Url {
            // Text would be encoded twice.
            environment.add_filter("urlencode", |value: &Value| match value.kind() {
                ValueKind::Map => filters::urlencode(value).map(Value::from_safe_string),
                _ => Ok(value.clone()),
            });
        }
    }

    pub(super) fn finish(self, rendered: String) -> Result<String, &'static str> {
        match self {
            // The result is UTF-8, however its template was saved.
            Self::Xml => Ok(declare_utf8(&rendered)),
            Self::Json => Ok(placing::in_json(&rendered)),
            Self::Csv => Ok(placing::in_csv(&rendered)),
            Self::Path => placing::in_path(&rendered),
            Self::Html | Self::Url | Self::Text => Ok(rendered),
        }
    }

    fn apply(self, value: &Value) -> Result<String, &'static str> {
        let text = text_of(value);
        let is_dots = !text.is_empty() && text.chars().all(|character| character == '.');
        let is_control = |c: char| matches!(c, ..' ' | '\u{fffe}' | '\u{ffff}') && !matches!(c, '\t' | '\n' | '\r');
        Ok(match self {
            Self::Xml | Self::Html | Self::Csv if text.contains(is_control) => {
                return Err("a value holds a control character, which this format cannot carry; remove it");
            }
            Self::Xml | Self::Html => HtmlEscape(&text).to_string().replace("&#x2f;", "/"),
            Self::Json => {
                format!("{MARK}{}{MARK}", serde_json::to_string(value).map_err(|_| "a value has no JSON form")?)
            }
            Self::Csv => format!("{MARK}{text}{MARK}"),
            Self::Url if is_dots => return Err("a value is only dots, which would change the URL's path"),
            Self::Url => utf8_percent_encode(&text, RESERVED_IN_URL).to_string(),
            Self::Path if is_dots || text.contains(['/', '\\']) || text.contains(char::is_control) => {
                return Err("a value would change the folder; it may not hold a slash or be only dots");
            }
            Self::Path | Self::Text => text,
        })
    }
}

/// For XML that is now UTF-8, whatever its declaration said.
pub fn declare_utf8(xml: &str) -> String {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\A(\s*<\?xml\s[^>]*encoding\s*=\s*["'])[^"']*"#).expect("it is valid"));
    DECLARATION.replace(xml, "${1}UTF-8").into_owned()
}

/// A value as people write it: `true`, nothing for none, and JSON for lists and maps.
pub fn text_of(value: &Value) -> String {
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => String::new(),
        ValueKind::String | ValueKind::Number => value.to_string(),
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
