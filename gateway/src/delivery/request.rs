//! Turns a caller's document into a valid request.

use std::sync::Arc;

use bytes::Bytes;
use edsn_schemas::soap::{self, Body};
use edsn_schemas::{Catalogue, Element, HEADER, MessageId, Operation, Party, PartyId, Stamp, check_digit_warnings};
use jiff::Timestamp;

use super::marks::Marks;
use crate::error::{Error, Problem};
use crate::gateway::Gateway;
use crate::id::{BatchId, Name, ProcessId, TaskId};
use crate::store::{BodyId, Lane, Phase, Target, Task};

const MAX_WARNINGS: usize = 20;

#[derive(Clone, Debug)]
pub struct Request {
    pub operation: Arc<Operation>,
    /// The file that it came from.
    pub source: Option<String>,
    /// The caller's key against submitting it twice.
    pub key: Option<String>,
    /// Another key under which this same document counts as submitted.
    pub key_alias: Option<String>,
    pub warnings: Vec<Problem>,
    /// The body element with a complete header. Its MessageID and time are fixed placeholders,
    /// so that the same request always has the same bytes.
    pub(super) document: Bytes,
    pub(super) marks: Marks,
}

pub struct ReadOptions<'a> {
    pub sender: &'a Party,
    pub receiver: Option<&'a PartyId>,
    pub operation: Option<&'a str>,
    pub service: Option<&'a str>,
    /// For a document that has no header of its own.
    pub header: Option<&'a Element>,
}

impl<'a> ReadOptions<'a> {
    pub fn sent_by(sender: &'a Party) -> Self {
        Self { sender, receiver: None, operation: None, service: None, header: None }
    }
}

impl Request {
    /// Reads XML, with or without header and envelope, or the JSON that mirrors it.
    pub fn read(catalogue: &Catalogue, bytes: &[u8], options: &ReadOptions) -> Result<Self, Vec<Problem>> {
        let read = if is_json(bytes) { read_json } else { read_xml };
        let (operation, mut message) = read(catalogue, bytes, options).map_err(|problem| vec![problem])?;
        message.children.extend(options.header.filter(|_| message.child(HEADER).is_none()).cloned());
        let receiver = options.receiver.cloned().map(Party::receiver);
        let stamp = Stamp {
            message_id: MessageId::default(),
            created: Timestamp::UNIX_EPOCH,
            sender: options.sender,
            receiver: receiver.as_ref(),
            correlation_id: None,
        };
        stamp.apply(operation.request(), &mut message);
        let violations = operation.request().validate(&message);
        if !violations.is_empty() {
            return Err(violations.into_iter().map(Problem::from).collect());
        }
        let warnings = check_digit_warnings(&message).into_iter().take(MAX_WARNINGS);
        Ok(Self {
            operation,
            source: None,
            key: None,
            key_alias: None,
            warnings: warnings.map(|(line, warning)| Problem::on_line(line, warning)).collect(),
            document: message.to_xml().into(),
            marks: Marks::of(&message),
        })
    }

    /// The document to send instead of the one that `task` has. It inherits that one's header.
    pub async fn correction(gateway: &Gateway, task: TaskId, bytes: &[u8]) -> Result<Self, Error> {
        let task = gateway.store.get::<Task>(task).await?.ok_or_else(|| Error::not_found("task", task))?;
        let earlier = Element::parse(&gateway.store.body(&task.document).await?).unwrap_or_default();
        let options = ReadOptions {
            operation: Some(&task.operation),
            service: Some(&task.lane.service),
            header: earlier.child(HEADER),
            ..ReadOptions::sent_by(&gateway.config.party(Some(&task.lane.party))?.1.party)
        };
        Self::read(&gateway.catalogue, bytes, &options).map_err(Error::Invalid)
    }

    pub(super) fn lane(&self, target: Target, party: Name) -> Lane {
        Lane { target, party, service: self.operation.service().to_owned() }
    }

    /// A task that is due at once, in a process of its own.
    pub(super) fn to_task(&self, target: Target, party: Name, batch: BatchId, now: Timestamp) -> Task {
        let id = TaskId::generate();
        Task {
            id,
            batch,
            lane: self.lane(target, party),
            operation: self.operation.name().to_owned(),
            source: self.source.clone(),
            job: None,
            subject: self.marks.subject(),
            process: ProcessId::generate(),
            position: now.as_microsecond(),
            phase: Phase::Due(now),
            document: BodyId::new(id, "document"),
            created_at: now,
            updated_at: now,
            not_after: None,
            attempts: 0,
            failures: 0,
            doubt: None,
            possible_duplicate: false,
            possible_loss: false,
            correlation_id: self.marks.correlation_id.clone(),
            trouble: None,
            rejections: Vec::new(),
            reply: None,
            reply_charset: None,
            warnings: self.warnings.iter().map(Problem::to_string).collect(),
        }
    }
}

/// By the first visible character, whatever byte order mark or padding comes before it.
pub fn is_json(bytes: &[u8]) -> bool {
    matches!(bytes.iter().find(|byte| byte.is_ascii_graphic()), Some(b'{' | b'['))
}

fn read_xml(catalogue: &Catalogue, bytes: &[u8], options: &ReadOptions) -> Result<(Arc<Operation>, Element), Problem> {
    let document = Element::parse(bytes)?;
    let mut message = if document.name == "Envelope" { unwrap_envelope(document)? } else { document };
    let operation = match options.operation {
        Some(name) => catalogue.operation(name, options.service),
        None => catalogue.operation_for(&message, options.service),
    };
    let operation = operation.map_err(|error| Problem::on_line(message.line, error))?;
    require_request_of(&operation, &message)?;
    if operation.is_poll() {
        // Editors indent inside the empty content element, where the schema allows no white space.
        message.children.iter_mut().for_each(|content| content.text = content.text.trim().to_owned());
    }
    Ok((operation, message))
}

fn unwrap_envelope(envelope: Element) -> Result<Element, Problem> {
    let line = envelope.line;
    let misplaced_header = envelope.at(&["Header", HEADER]).cloned();
    match soap::open(envelope).map_err(|error| Problem::on_line(line, error))? {
        Body::Fault(_) => Err(Problem::on_line(line, "this is a SOAP fault, not a request")),
        Body::Message(mut message) => {
            message.children.extend(misplaced_header.filter(|_| message.child(HEADER).is_none()));
            Ok(message)
        }
    }
}

/// The outer key names the request. With an operation given, the content alone will do.
fn read_json(catalogue: &Catalogue, bytes: &[u8], options: &ReadOptions) -> Result<(Arc<Operation>, Element), Problem> {
    let mut document = Element::parse_json("", bytes)?;
    let line = document.line;
    let name = match (options.operation, document.children.as_slice()) {
        (Some(name), _) => name,
        (None, [only]) => &only.name,
        (None, _) => {
            let advice = "the JSON must have one outer key, the request's name, as in {\"MoveInRequestEnvelope\": {...}}; \
                          or name the operation";
            return Err(Problem::on_line(line, advice));
        }
    };
    let operation = catalogue.operation(name, options.service).map_err(|error| Problem::on_line(line, error))?;
    let shape = operation.request();
    let wrapped = matches!(document.children.as_slice(), [only] if shape.child(&only.name).is_none() && !only.children.is_empty());
    let mut message = if wrapped { document.children.remove(0) } else { document };
    if !wrapped || options.operation.is_none() {
        message.name = shape.name().to_owned();
    }
    require_request_of(&operation, &message)?;
    shape.arrange(&mut message);
    Ok((operation, message))
}

fn require_request_of(operation: &Operation, message: &Element) -> Result<(), Problem> {
    let (name, wanted) = (operation.name(), operation.request().name());
    if message.name == wanted {
        return Ok(());
    }
    Err(Problem::on_line(message.line, format!("{:.100} is not the request of {name}; that is {wanted}", message.name)))
}
