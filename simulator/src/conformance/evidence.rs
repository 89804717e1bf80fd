//! All that one case has shown of a client.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use edsn_schemas::{Attachment, Element, Package, soap};

use super::Timing;
use super::impostor::Contact;
use super::requests::{Given, connection};
use crate::Entry;

pub(super) struct Evidence {
    pub timing: Timing,
    pub given: Vec<Given>,
    pub arrivals: Vec<Arrival>,
    /// How far the client went with an untrusted hub.
    pub contact: Contact,
    pub end: End,
    /// What the client wrote to `EDSN_OUTCOMES`.
    pub outcomes: String,
    /// Its stdout and stderr.
    pub output: String,
}

/// A request as the hub got it.
pub(super) struct Arrival {
    /// From 1.
    pub number: usize,
    pub entry: Arc<Entry>,
    /// The body element, if it can be read.
    pub message: Option<Element>,
    pub attachments: Vec<Attachment>,
    /// The index of the given request that it is most like.
    pub given: Option<usize>,
}

/// How the command's run ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Exit(i32),
    Signal,
    StillRunning(Duration),
    /// By the suite, at a number of requests.
    Stopped,
}

impl Evidence {
    pub(super) fn connected(&self) -> bool {
        !self.arrivals.is_empty() || self.contact != Contact::None
    }

    pub(super) fn arrivals_of(&self, given: usize) -> impl Iterator<Item = &Arrival> {
        self.arrivals.iter().filter(move |arrival| arrival.given == Some(given))
    }

    /// A letter for each arrival's MessageID, in order of first use.
    pub(super) fn letters(&self) -> String {
        let mut seen = Vec::new();
        let letter = |arrival: &Arrival| {
            let id = &arrival.entry.message_id;
            if !seen.contains(id) {
                seen.push(id.clone());
            }
            ('A'..='Z').zip(&seen).find(|(_, known)| *known == id).map_or('?', |(letter, _)| letter)
        };
        self.arrivals.iter().map(letter).collect()
    }
}

impl Arrival {
    pub(super) fn of(entry: Arc<Entry>, number: usize, given: &[Given]) -> Self {
        let (envelope, attachments) = unpack(&entry.request);
        let message = message_in(&envelope);
        let given = message.as_ref().and_then(|message| {
            let namesakes = given.iter().enumerate().filter(|(_, given)| given.document.name == message.name);
            namesakes.min_by_key(|(_, given)| given.process() != connection(message)).map(|(index, _)| index)
        });
        Self { number, entry, message, attachments, given }
    }

    pub(super) fn reply(&self) -> Option<Element> {
        message_in(self.entry.reply.as_ref()?)
    }
}

/// A body for people to read: indented where it is XML.
pub(super) fn readable(body: &[u8]) -> String {
    let text = Element::parse(body).map_or_else(|_| String::from_utf8_lossy(body).into(), |xml| xml.to_indented_xml());
    format!("{text:.20000}")
}

impl fmt::Display for End {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(formatter, "exit status {status}"),
            Self::Signal => formatter.write_str("ended by a signal"),
            Self::StillRunning(time) => write!(formatter, "still running after {time:.0?}"),
            Self::Stopped => formatter.write_str("stopped for sending too many requests"),
        }
    }
}

fn message_in(envelope: &[u8]) -> Option<Element> {
    match soap::open(Element::parse(envelope).ok()?) {
        Ok(soap::Body::Message(message)) => Some(message),
        _ => None,
    }
}

/// The ledger has no `Content-Type`, so a multipart body's last line gives its boundary.
fn unpack(body: &Bytes) -> (Bytes, Vec<Attachment>) {
    let parts = || {
        let last = str::from_utf8(body.trim_ascii_end().rsplit(|byte| *byte == b'\n').next()?).ok()?;
        let boundary = last.strip_prefix("--")?.strip_suffix("--")?;
        let read =
            |start: &str| Package::read(&format!("multipart/related; boundary=\"{boundary}\"{start}"), body.clone());
        let mut package = read("").ok()?;
        if let Some(root) = package.attachments.iter().find(|part| soap::starts_as_envelope(&part.bytes)) {
            package = read(&format!("; start=\"<{}>\"", root.id)).ok()?;
        }
        Some((package.envelope, package.attachments))
    };
    parts().unwrap_or_else(|| (body.clone(), Vec::new()))
}
