//! What a route sends.

use bytes::Bytes;
use edsn_schemas::Charset;
use minijinja::Value;

use super::expression::{Escape, Expression, Template};
use super::loader::Loader;
use super::section::Section;
use crate::gateway::weigh;
use crate::model::{Format, Job, Problem};
use crate::requests::table::workbook::{self, is_workbook};
use crate::requests::table::{Hints, Table};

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
    /// Which sheet counts, if it is a workbook.
    pub sheet: Option<String>,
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
        Ok(Payload { bytes: bytes.into(), media_type, charset: escape.map(|_| Charset::UTF_8), sheet: None })
    }
}

impl Payload {
    pub const NO_ADDING_TO_WORKBOOK: &str = "a workbook cannot be added to; remove append, or write a .csv";

    pub fn input_of(job: &Job, bytes: Bytes) -> Self {
        Self { bytes, media_type: job.format.media_type(), charset: job.charset, sheet: job.sheet.clone() }
    }

    /// A sheet becomes a workbook where its address, a path or a URL, names one.
    pub fn fit_for(self, address: &str, appends: bool) -> Result<Self, String> {
        let first_line = address.lines().next().unwrap_or_default();
        let path =
            if first_line.contains("://") { first_line.split('?').next().unwrap_or_default() } else { first_line };
        if Format::of_file(path) != Some(Format::Xlsx) {
            return Ok(self);
        } else if appends {
            return Err(Self::NO_ADDING_TO_WORKBOOK.into());
        }
        let bytes = match self.format() {
            Some(Format::Csv) => weigh(self.bytes.len(), || workbook::from_csv(&self.bytes, self.charset))
                .map_err(|problem| format!("the content cannot become a workbook: {problem}"))?
                .into(),
            _ if is_workbook(&self.bytes) => self.bytes,
            // A URL may only speak of a workbook, as in a notice that it has been read.
            _ if first_line.contains("://") => return Ok(self),
            _ => return Err(format!("{path} needs a sheet; give it routes.NAME.sheet, a .csv template or a workbook")),
        };
        Ok(Self { bytes, media_type: Format::Xlsx.media_type(), charset: None, sheet: self.sheet })
    }

    /// For people: a workbook as CSV, and all else as it is.
    pub fn readable(&self) -> Bytes {
        let table = is_workbook(&self.bytes).then(|| Table::read(&self.bytes, self.hints()).ok()).flatten();
        table.map_or_else(|| self.bytes.clone(), |table| table.to_csv().into())
    }

    pub fn hints(&self) -> Hints<'_> {
        Hints { charset: self.charset, sheet: self.sheet.as_deref() }
    }

    pub fn content_type(&self) -> String {
        let is_plain = self.charset == Some(Charset::UTF_8)
            && Charset::declared_in(&self.bytes).is_none_or(|own| own == Charset::UTF_8);
        match self.charset.filter(|_| !is_plain || self.media_type.starts_with("text/")) {
            Some(charset) => format!("{}; charset={charset}", self.media_type),
            None => self.media_type.to_owned(),
        }
    }

    pub fn is_text(&self) -> bool {
        !matches!(self.format(), Some(Format::Raw | Format::Xlsx))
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
