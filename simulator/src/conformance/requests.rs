//! The documents that a client is asked to send.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use edsn_schemas::{Attachment, Catalogue, Element, HEADER, Operation, Party, Stamp, with_check_digit};
use jiff::Span;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::{Result, SuiteError};

const AWKWARD_TEXT: &str = "Çé d'Hoë & <Zn>  \"Ł\"";
const UPLOAD: &str = "FileUploadNotification";

/// Requests with the same `process` share their EAN and ExternalReference.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Request {
    pub operation: &'static str,
    pub process: u8,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Usual,
    AwkwardText,
    ManyConnections,
    /// As a file upload, where the schemas have that.
    WithFiles,
}

/// A request as the client gets it.
pub(super) struct Given {
    pub file: String,
    pub operation: Arc<Operation>,
    pub document: Element,
    pub attachments: Vec<Attachment>,
}

impl Request {
    pub(super) const fn of(operation: &'static str) -> Self {
        Self { operation, process: 1, form: Form::Usual }
    }

    /// `run` has eight digits. It keeps a service from taking this for a request of an earlier case.
    pub(super) fn make(self, number: usize, run: u32, catalogue: &Catalogue) -> Result<Given> {
        let upload = (self.form == Form::WithFiles).then(|| catalogue.operation(UPLOAD, None).ok()).flatten();
        let operation = upload.map_or_else(|| catalogue.operation(self.operation, None), Ok)?;
        let mut document = operation.request().sample();
        document.remove(HEADER);
        self.fill(&mut document, run, 0);
        if self.form == Form::ManyConnections
            && let Some(content) = document.children.last_mut()
            && let Some(first) = content.children.first().cloned()
        {
            // Sorting them, in either direction, changes their order.
            for item in [2, 1] {
                let mut connection = first.clone();
                self.fill(&mut connection, run, item);
                content.children.push(connection);
            }
        }
        // The hub's refusal would otherwise be held against the client.
        let mut stamped = document.clone();
        Stamp::new(&Party::example()).apply(operation.request(), &mut stamped);
        if let Some(violation) = operation.request().validate(&stamped).into_iter().next() {
            return Err(SuiteError::Unfit { path: violation.path, cause: violation.cause });
        }
        let attachments = if self.form == Form::WithFiles { files(run) } else { Vec::new() };
        Ok(Given { file: format!("{number}-{}.xml", operation.name()), operation, document, attachments })
    }

    /// No date is today's, which is what a client that overwrites one would write.
    fn fill(self, element: &mut Element, run: u32, item: u8) {
        let process = self.process;
        let moved = |days: i64| element.text.parse::<Date>().ok()?.checked_add(Span::new().days(days)).ok();
        let text = match element.name.as_str() {
            "EANID" => Some(with_check_digit(&format!("8719999{run}{process}{item}"))),
            "ExternalReference" => Some(format!("order-{run}-{process}{item}")),
            "Surname" if self.form == Form::AwkwardText => Some(AWKWARD_TEXT.into()),
            "MutationDate" => moved(17).map(|date| date.to_string()),
            name if name.ends_with("Date") => moved(-3).map(|date| date.to_string()),
            _ => None,
        };
        match text {
            Some(text) => element.text = text,
            None => element.children.iter_mut().for_each(|child| self.fill(child, run, item)),
        }
    }
}

impl Given {
    /// Writes the document and its attachments, and returns its entry in the manifest.
    pub(super) fn write(&self, documents: &Path, attachments: &Path) -> Result<Value> {
        std::fs::write(documents.join(&self.file), self.document.to_indented_xml())?;
        let mut entry = json!({
            "file": self.file,
            "service": self.operation.service(),
            "operation": self.operation.name(),
            "path": self.operation.path(),
            "soap_action": self.operation.soap_action(),
        });
        for attachment in &self.attachments {
            std::fs::write(attachments.join(&attachment.id), &attachment.bytes)?;
        }
        if !self.attachments.is_empty() {
            entry["attachments"] = self.attachments.iter().map(|file| file.id.clone()).collect();
        }
        Ok(entry)
    }

    /// In this suite, each process has a connection of its own.
    pub(super) fn process(&self) -> Option<&str> {
        connection(&self.document)
    }
}

pub(super) fn connection(message: &Element) -> Option<&str> {
    message.find("EANID").map(|ean| ean.text.as_str())
}

fn files(run: u32) -> Vec<Attachment> {
    let text = Bytes::from(format!("EANID;Reading\r\n--\n{run};1\r\n"));
    vec![Attachment::named("readings.csv", text), Attachment::named("scan.bin", Bytes::from_iter(0..=255))]
}
