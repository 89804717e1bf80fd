//! Reads JSON into elements without namespaces. [`crate::Shape::arrange`] gives them those.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::spelling::quoted;
use crate::xml::{Lines, MAX_DEPTH, MAX_ELEMENTS, XSI, forbidden_character, refuse_oversized};
use crate::{Attribute, Element, MAX_DOCUMENT_BYTES, SyntaxError, decode_text};

impl Element {
    /// Reads a JSON object as the content of an element called `name`.
    ///
    /// A list is a repeated element, `@key` an attribute and `#text` the text beside attributes.
    /// A number keeps its digits as they were written.
    pub fn parse_json(name: &str, bytes: &[u8]) -> Result<Self, SyntaxError> {
        let text = decode_json(bytes)?;
        let root: &RawValue = serde_json::from_str(&text).map_err(|error| SyntaxError {
            line: error.line() as u32,
            cause: format!("the JSON is not well-formed: {error}"),
        })?;
        let mut reader = Reader { text: &text, lines: Lines::new(&text), line: 1, name_bytes: 0 };
        reader.element(name, root, 0).map_err(|cause| SyntaxError { line: reader.line, cause })
    }
}

/// The text of a JSON document that is within the limits of size and of values, counted before any is built.
pub fn decode_json(bytes: &[u8]) -> Result<Cow<'_, str>, SyntaxError> {
    refuse_oversized(bytes)?;
    let text = decode_text(bytes)?;
    let (mut values, mut in_string, mut escaped) = (0, false, false);
    for byte in text.bytes() {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        values += usize::from(!in_string && matches!(byte, b',' | b'}' | b']'));
    }
    let cause = || format!("the document is over the limit of {MAX_ELEMENTS} values; split it");
    if values < MAX_ELEMENTS { Ok(text) } else { Err(SyntaxError { line: 1, cause: cause() }) }
}

struct Reader<'a> {
    text: &'a str,
    lines: Lines<'a>,
    line: u32,
    /// Each item of a list gets a copy of the list's key.
    name_bytes: usize,
}

impl<'a> Reader<'a> {
    fn element(&mut self, name: &str, value: &'a RawValue, depth: usize) -> Result<Element, String> {
        let source = value.get();
        self.line = self.lines.at(source.as_ptr().addr() - self.text.as_ptr().addr());
        if depth > MAX_DEPTH {
            return Err(format!("objects nest deeper than the limit of {MAX_DEPTH}"));
        }
        self.name_bytes += name.len();
        if self.name_bytes > MAX_DOCUMENT_BYTES {
            let mebibytes = MAX_DOCUMENT_BYTES >> 20;
            return Err(format!("as XML it is over the limit of {mebibytes} MiB; check the key {}", quoted(name)));
        }
        let mut element = Element::new("", name);
        element.line = self.line;
        match source.as_bytes().first() {
            Some(b'{') => self.members(&mut element, parse(source)?, depth)?,
            Some(b'[') => return Err("a list stands where an object or a value belongs".into()),
            Some(b'"') => element.text = parse(source)?,
            Some(b'n') => {
                element.attributes.push(Attribute { namespace: XSI.into(), name: "nil".into(), value: "true".into() })
            }
            _ => element.text = source.to_owned(),
        }
        match forbidden_character(&element.text) {
            Some((_, cause)) => Err(format!("{}: {cause}", quoted(name))),
            None => Ok(element),
        }
    }

    fn members(&mut self, parent: &mut Element, members: Members<'a>, depth: usize) -> Result<(), String> {
        let mut seen = HashSet::new();
        for (key, value) in &members.0 {
            let values = if value.get().starts_with('[') { parse(value.get())? } else { vec![*value] };
            for value in values {
                let child = self.element(key, value, depth + 1)?;
                if let Some(name) = key.strip_prefix('@') {
                    if !child.is_nil() {
                        let (namespace, name) = (child.namespace, name.to_owned());
                        parent.attributes.push(Attribute { namespace, name, value: child.text });
                    }
                } else if key == "#text" {
                    parent.text = child.text;
                } else {
                    parent.children.push(child);
                }
            }
            if !seen.insert(key) {
                return Err(format!("the key {} appears twice; use a list to repeat it", quoted(key)));
            }
        }
        Ok(())
    }
}

fn parse<'a, T: Deserialize<'a>>(source: &'a str) -> Result<T, String> {
    serde_json::from_str(source).map_err(|error| format!("the JSON is not well-formed: {error}"))
}

/// An object's members as written. A map would hide a key that appears twice.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_every_digit() {
        let json = b"{\"a\": 871687120000000013,\n \"b\": [1.50, 123456789012345678901234]}";
        let element = Element::parse_json("root", json).unwrap();
        let read: Vec<_> = element.children.iter().map(|child| (child.text.as_str(), child.line)).collect();
        assert_eq!(read, [("871687120000000013", 1), ("1.50", 2), ("123456789012345678901234", 2)]);
    }

    #[test]
    fn refusals_name_line_and_cause() {
        let refusal = |json: &str| Element::parse_json("root", json.as_bytes()).unwrap_err().to_string();
        assert!(refusal("{\"a\": 1,\n\"a\": 2}").starts_with("line 2: the key \"a\" appears twice"));
        assert!(refusal("{\n\"a\": }").starts_with("line 2: the JSON is not well-formed"));
        assert!(refusal(r#"{"a": "\u0001"}"#).contains("U+0001"));
        assert!(refusal(&("{\"a\":".repeat(70) + "1" + &"}".repeat(70))).contains("deeper"));
    }
}
