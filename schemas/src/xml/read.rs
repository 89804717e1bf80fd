//! Reads XML within stated limits.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::name::PrefixDeclaration;
use quick_xml::{Reader, XmlVersion};

use super::{Attribute, Element, Prefixes, is_name, is_space};
use crate::spelling::quoted;

/// The largest document that is read. EDSN's largest message, a P4 result, is 5 MB.
pub const MAX_DOCUMENT_BYTES: usize = 16 << 20;
pub(crate) const MAX_DEPTH: usize = 64;
pub(crate) const MAX_ELEMENTS: usize = 500_000;
const MAX_ATTRIBUTES: usize = 256;
const MAX_PREFIXES: usize = 256;

/// Why a text is not a readable document.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct SyntaxError {
    pub line: u32,
    pub cause: String,
}

/// A file's text: UTF-8, or what its byte order mark says.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, SyntaxError> {
    decode(bytes, UTF_8)
}

impl Element {
    /// Reads a document in the encoding that its byte order mark or declaration names.
    pub fn parse(bytes: &[u8]) -> Result<Self, SyntaxError> {
        Self::parse_with_charset(bytes, None)
    }

    /// The same, with the charset of a `Content-Type`, which goes before the declaration.
    pub fn parse_with_charset(bytes: &[u8], charset: Option<&str>) -> Result<Self, SyntaxError> {
        let text = decode_xml(bytes, charset)?;
        let mut builder = Builder {
            lines: Lines::new(&text),
            elements: Vec::with_capacity(16),
            open: Vec::with_capacity(12),
            text: String::with_capacity(256),
            nodes: 0,
        };
        builder.read(&text).map_err(|cause| SyntaxError { line: builder.lines.line, cause })
    }
}

pub(crate) fn decode_xml<'a>(bytes: &'a [u8], charset: Option<&str>) -> Result<Cow<'a, str>, SyntaxError> {
    refuse_oversized(bytes)?;
    let named = charset.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    decode(bytes, named.or_else(|| declared_encoding(bytes)).unwrap_or(UTF_8))
}

pub(crate) fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    match Reader::from_reader(bytes).read_event() {
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        Ok(Event::Decl(declaration)) => declaration.encoder().map(Encoding::output_encoding),
        _ => None,
    }
}

pub(crate) fn refuse_oversized(bytes: &[u8]) -> Result<(), SyntaxError> {
    if bytes.len() <= MAX_DOCUMENT_BYTES {
        return Ok(());
    }
    let cause = format!("the document is over the limit of {} MiB; split it", MAX_DOCUMENT_BYTES >> 20);
    Err(SyntaxError { line: 1, cause })
}

/// The offset of the first character that XML cannot carry, and what to say about it.
pub fn forbidden_character(text: &str) -> Option<(usize, String)> {
    // Nearly every text is cleared by this scan, which has no branch and so is vectorised.
    let suspect = |byte: u8| (byte < b' ') & (byte != b'\t') & (byte != b'\n') & (byte != b'\r') | (byte == 0xef);
    if !text.bytes().fold(false, |found, byte| found | suspect(byte)) {
        return None;
    }
    let forbidden = |c: char| (c < ' ' && !is_space(c)) || matches!(c, '\u{fffe}' | '\u{ffff}');
    let (offset, character) = text.char_indices().find(|(_, c)| forbidden(*c))?;
    let code = u32::from(character);
    Some((offset, format!("XML cannot carry the control character U+{code:04X}; remove it")))
}

/// Turns rising offsets into line numbers in one pass over the text.
pub(crate) struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: u32,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), offset: 0, line: 1 }
    }

    pub(crate) fn at(&mut self, offset: usize) -> u32 {
        if let Some(passed) = self.text.get(self.offset..offset) {
            self.line += passed.iter().filter(|byte| **byte == b'\n').count() as u32;
            self.offset = offset;
        }
        self.line
    }
}

pub(crate) fn decode<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Result<Cow<'a, str>, SyntaxError> {
    let (text, used, malformed) = encoding.decode(bytes);
    if !malformed {
        return Ok(text);
    }
    Err(SyntaxError {
        line: Lines::new(&text).at(text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0)),
        cause: format!("the text is not valid {}; save the file as UTF-8", used.name()),
    })
}

/// Children and text gather on stacks until their element closes, so each is allocated once, at its size.
struct Builder<'a> {
    lines: Lines<'a>,
    /// Each open element, followed by its children so far.
    elements: Vec<Element>,
    open: Vec<Open>,
    text: String,
    nodes: usize,
}

/// Where an open element starts on the stacks.
struct Open {
    element: usize,
    text: usize,
}

impl Builder<'_> {
    fn read(&mut self, text: &str) -> Result<Element, String> {
        if let Some((offset, cause)) = forbidden_character(text) {
            self.lines.at(offset);
            return Err(cause);
        }
        let mut reader = Reader::from_str(text);
        loop {
            self.lines.at(reader.buffer_position() as usize);
            match reader.read_event().map_err(not_well_formed)? {
                Event::Start(tag) => self.open(&tag)?,
                Event::Empty(tag) => {
                    self.open(&tag)?;
                    self.close();
                }
                Event::End(_) => self.close(),
                Event::Text(text) => self.append(&text.xml10_content())?,
                Event::CData(text) => self.append(&text.xml10_content())?,
                Event::GeneralRef(reference) => self.append(&referenced_text(&reference)?)?,
                Event::DocType(_) => return Err("a DTD is not allowed; remove the DOCTYPE".into()),
                Event::Eof => break,
                _ => {}
            }
        }
        match self.open.last() {
            Some(open) => {
                Err(format!("the document ends inside <{}>; it may be cut off", self.elements[open.element].name))
            }
            None => self.elements.pop().ok_or_else(|| "the document is empty".into()),
        }
    }

    fn open(&mut self, tag: &BytesStart) -> Result<(), String> {
        if self.open.is_empty() && !self.elements.is_empty() {
            return Err("a second root element starts here; give each document its own file".into());
        }
        if self.open.len() == MAX_DEPTH {
            return Err(format!("elements nest deeper than the limit of {MAX_DEPTH}"));
        }
        let mut prefixes =
            self.open.last().map(|parent| self.elements[parent.element].prefixes.clone()).unwrap_or_default();
        let mut written = Vec::new();
        for (index, attribute) in tag.attributes().enumerate() {
            let attribute = attribute.map_err(not_well_formed)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(not_well_formed)?;
            if let Some((_, cause)) = forbidden_character(&value) {
                return Err(cause);
            }
            match attribute.key.as_namespace_binding() {
                Some(PrefixDeclaration::Default) => prefixes = prefixes.bind("", &value),
                Some(PrefixDeclaration::Named(prefix)) => prefixes = prefixes.bind(prefix, &value),
                None => written.push((attribute.key.0, value)),
            }
            if index == MAX_ATTRIBUTES || prefixes.bindings().nth(MAX_PREFIXES).is_some() {
                return Err(format!(
                    "an element is over the limit of {MAX_ATTRIBUTES} attributes or {MAX_PREFIXES} namespaces"
                ));
            }
            self.nodes += 1;
        }
        self.nodes += 1;
        if self.nodes > MAX_ELEMENTS {
            return Err(format!("the document is over the limit of {MAX_ELEMENTS} elements; split it"));
        }
        let mut element = named(tag.name().0, &prefixes)?;
        for (qualified, value) in written {
            let scope = if qualified.contains(':') { &prefixes } else { &Prefixes::default() };
            let Element { namespace, name, .. } = named(qualified, scope)?;
            element.attributes.push(Attribute { namespace, name, value: value.into_owned() });
        }
        element.line = self.lines.line;
        element.prefixes = prefixes;
        self.open.push(Open { element: self.elements.len(), text: self.text.len() });
        self.elements.push(element);
        Ok(())
    }

    fn close(&mut self) {
        let Some(open) = self.open.pop() else { return };
        let children = self.take_from(open.element + 1);
        let (element, text) = (&mut self.elements[open.element], &self.text[open.text..]);
        if children.is_empty() || !text.bytes().all(|byte| is_space(byte.into())) {
            element.text = text.to_owned();
        }
        element.children = children;
        self.text.truncate(open.text);
    }

    /// The smaller part of a large stack is the one that is copied, so that a document is never held twice.
    fn take_from(&mut self, start: usize) -> Vec<Element> {
        if self.elements.len() - start <= start.max(1000) {
            return self.elements.split_off(start);
        }
        let earlier = self.elements.drain(..start).collect();
        let mut taken = std::mem::replace(&mut self.elements, earlier);
        taken.shrink_to_fit();
        taken
    }

    fn append(&mut self, text: &str) -> Result<(), String> {
        match self.open.last() {
            Some(_) => self.text.push_str(text),
            None if text.chars().all(is_space) => {}
            None => return Err("this is not XML: there is text outside the root element".into()),
        }
        Ok(())
    }
}

fn named(qualified: &str, prefixes: &Prefixes) -> Result<Element, String> {
    let Some((namespace, name)) = prefixes.resolve(qualified) else {
        return Err(format!("the prefix of {} is not declared; add its xmlns", quoted(qualified)));
    };
    if !is_name(name) {
        return Err(format!("{} is not an XML name; write a literal < as &lt;", quoted(qualified)));
    }
    Ok(Element::new(namespace, name))
}

fn referenced_text(reference: &BytesRef) -> Result<String, String> {
    let text = match reference.resolve_char_ref().map_err(not_well_formed)? {
        Some(character) => character.to_string(),
        None => resolve_xml_entity(reference).map(str::to_owned).ok_or_else(|| {
            format!("XML has no entity {}; write the character itself, or & as &amp;", quoted(reference))
        })?,
    };
    forbidden_character(&text).map_or(Ok(text), |(_, cause)| Err(cause))
}

fn not_well_formed(error: impl std::fmt::Display) -> String {
    format!("the XML is not well-formed: {:.200}", error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(xml: impl AsRef<[u8]>) -> String {
        Element::parse(xml.as_ref()).unwrap_err().to_string()
    }

    #[test]
    fn spaces_around_an_entity_survive() {
        let element = Element::parse(b"<a> Jansen &amp; Zn &#233;<![CDATA[<]]> </a>").unwrap();
        assert_eq!(element.text, " Jansen & Zn é< ");
    }

    #[test]
    fn every_labelled_encoding_gives_the_same_text() {
        let utf16 = "\u{feff}<?xml version='1.0' encoding='UTF-8'?><a>é</a>";
        let documents: [Vec<u8>; 5] = [
            "\u{feff}<a>é</a>".into(),
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            utf16.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            b"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xe9</a>".into(),
            "<?xml version='1.0' encoding='utf-16'?><a>é</a>".into(),
        ];
        for document in documents {
            assert_eq!(Element::parse(&document).unwrap().text, "é");
        }
    }

    #[test]
    fn a_charset_goes_before_the_declaration_and_after_a_byte_order_mark() {
        let text = |bytes: &[u8]| Element::parse_with_charset(bytes, Some("iso-8859-1")).unwrap().text;
        assert_eq!(text(b"<?xml version='1.0' encoding='UTF-8'?><a>\xe9</a>"), "é");
        assert_eq!(text("\u{feff}<a>é</a>".as_bytes()), "é");
    }

    #[test]
    fn refusals_name_line_and_cause() {
        assert!(refusal(b"<a>\n\xe9</a>").starts_with("line 2: the text is not valid UTF-8"));
        assert!(refusal("<a>\n<b>\n</a>").starts_with("line 3: the XML is not well-formed"));
        assert!(refusal("<!DOCTYPE a [<!ENTITY x 'y'>]><a/>").contains("DTD"));
        assert!(refusal("<a>&#1;</a>").contains("U+0001"));
        assert!(refusal("<a>\u{1f}</a>").contains("U+001F") && refusal("<a>\u{ffff}</a>").contains("U+FFFF"));
        assert!(refusal("<a>&nbsp;</a>").contains("no entity"));
        assert!(refusal("<x:a/>").contains("not declared"));
        assert!(refusal("<a/><a/>").contains("second root"));
        assert!(refusal("<a><b>").contains("cut off"));
        assert!(refusal("").contains("empty"));
    }

    #[test]
    fn text_and_children_stay_with_their_element() {
        for count in [2, 2000] {
            let xml = format!("<a>1<b/><c>2{}3</c>4<e> </e></a>", "<d>x</d>".repeat(count));
            let root = Element::parse(xml.as_bytes()).unwrap();
            let outline: Vec<_> =
                root.children.iter().map(|one| (&*one.name, &*one.text, one.children.len())).collect();
            assert_eq!((&*root.text, outline), ("14", vec![("b", "", 0), ("c", "23", count), ("e", " ", 0)]));
        }
    }

    #[test]
    fn limits_refuse() {
        assert!(refusal("<a>".repeat(MAX_DEPTH + 1)).contains("deeper"));
        assert!(refusal(vec![b' '; MAX_DOCUMENT_BYTES + 1]).contains("16 MiB"));
        let attributes: String = (0..=MAX_ATTRIBUTES).map(|n| format!(" a{n}=''")).collect();
        assert!(refusal(format!("<a{attributes}/>")).contains("attributes"));
    }
}
