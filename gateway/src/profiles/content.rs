//! What a route sends.

use bytes::Bytes;
use edsn_schemas::Charset;
use minijinja::Value;

use super::expression::{Escape, Expression, Template};
use super::loader::Loader;
use super::section::Section;
use crate::model::{Format, Problem};

pub enum Content {
    Input,
    Template(Box<Template>),
    Expression(Expression),
}

#[derive(Clone)]
pub struct Payload {
    pub bytes: Bytes,
    pub media_type: &'static str,
    pub charset: Option<Charset>,
}

impl Content {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        match (section.take("template")?, section.take::<String>("content")?) {
            (None, None) => Ok(Self::Input),
            (Some(name), None) => Ok(Self::Template(loader.template(&name)?.into())),
            (None, Some(source)) => loader.expression(&source).map(Self::Expression),
            (Some(_), Some(source)) => Err(source.problem("a route has a template or a content, not both; remove one")),
        }
    }

    pub fn render(&self, scope: &Value, input: &Payload) -> Result<Payload, String> {
        let (bytes, escape) = match self {
            Self::Input => return Ok(input.clone()),
            Self::Template(template) => (template.render(scope)?.into(), Some(template.escape())),
            Self::Expression(expression) => expression.content(scope)?,
        };
        let media_type = escape.map_or(Format::Raw.media_type(), Escape::media_type);
        Ok(Payload { bytes: bytes.into(), media_type, charset: escape.map(|_| Charset::UTF_8) })
    }
}

impl Payload {
    pub fn content_type(&self) -> String {
        let is_plain = self.charset == Some(Charset::UTF_8)
            && Charset::declared_in(&self.bytes).is_none_or(|own| own == Charset::UTF_8);
        match self.charset.filter(|_| !is_plain || self.media_type.starts_with("text/")) {
            Some(charset) => format!("{}; charset={charset}", self.media_type),
            None => self.media_type.to_owned(),
        }
    }

    pub fn is_text(&self) -> bool {
        self.format() != Some(Format::Raw)
    }

    /// As it is added to a file: text ends its last line, and so does the header.
    pub fn as_addition(&self, header: Option<&str>) -> Bytes {
        let mut bytes = Vec::new();
        for (part, is_text) in [(header.unwrap_or_default().as_bytes(), true), (&self.bytes, self.is_text())] {
            bytes.extend(part);
            bytes.extend((is_text && part.last().is_some_and(|last| *last != b'\n')).then_some(b'\n'));
        }
        bytes.into()
    }

    /// Where the bytes alone cannot say.
    pub fn format(&self) -> Option<Format> {
        Format::of_media_type(self.media_type).or((self.media_type == Format::Raw.media_type()).then_some(Format::Raw))
    }
}
