//! Turns a caller's document into a valid request.

use std::sync::Arc;

use bytes::Bytes;
use edsn_schemas::{
    Attachment, Catalogue, Charset, Element, HEADER, Header, MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, Operation, Party,
    PartyId, check_digit_warnings, page_items, rounded_eans,
};
use jiff::Timestamp;

use super::marks::{Item, Marks};
use super::stamping;
use super::{files, formats, questions, sheet};
use crate::digest::digest;
use crate::error::{Error, Problem};
use crate::gateway::{Gateway, find};
use crate::id::{BatchId, ProcessId, TaskId};
use crate::store::{BodyId, Changes, Lane, Phase, Poll, Question, StoreError, Stored, Task};
use crate::table::Table;

/// Left free under a service's size limit, for the envelope, a CorrelationID and a signature.
pub(super) const ENVELOPE_BYTES: usize = 10_000;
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
    /// The rows of its sheet.
    pub rows: Vec<u32>,
    /// For each of those, a digest of its content and occurrence.
    pub(super) row_keys: Vec<String>,
    /// The body element with a complete header, whose MessageID and time are placeholders.
    pub(super) document: Bytes,
    pub(super) attachments: Vec<Attachment>,
    pub(super) receiver: Option<String>,
    pub(super) marks: Marks,
    /// Its connections, if it is a request for many.
    pub(super) items: Vec<Item>,
}

#[derive(Clone, Copy)]
pub struct ReadOptions<'a> {
    pub sender: &'a Party,
    pub receiver: Option<&'a PartyId>,
    pub operation: Option<&'a str>,
    pub service: Option<&'a str>,
    /// For a document that has no header of its own.
    pub header: Option<&'a Element>,
    pub attachments: &'a [Attachment],
    pub charset: Option<Charset>,
    /// The sheet from which a template made the document.
    pub made_from: Option<&'a Table>,
}

impl<'a> ReadOptions<'a> {
    pub fn sent_by(sender: &'a Party) -> Self {
        let (receiver, operation, service, header, attachments, charset, made_from) = Default::default();
        Self { sender, receiver, operation, service, header, attachments, charset, made_from }
    }
}

impl Request {
    /// Reads XML, with or without header and envelope, or the JSON that mirrors it.
    pub fn read(catalogue: &Catalogue, bytes: &[u8], options: &ReadOptions) -> Result<Self, Vec<Problem>> {
        let (operation, mut message) = formats::read(catalogue, bytes, options).map_err(|problem| vec![problem])?;
        if let Some(table) = options.made_from {
            sheet::respell_cells(table, operation.request(), &mut message).map_err(|problem| vec![problem])?;
        }
        Self::of(operation, message, options)
    }

    /// Completes the header of a body element, and validates it.
    pub fn of(operation: Arc<Operation>, mut message: Element, options: &ReadOptions) -> Result<Self, Vec<Problem>> {
        message.children.extend(options.header.filter(|_| message.child(HEADER).is_none()).cloned());
        let receiver = options.receiver.cloned().map(Party::receiver);
        stamping::placeholders(options.sender, receiver.as_ref()).apply(operation.request(), &mut message);
        let attachments =
            attach(&operation, &mut message, options.attachments).map_err(|cause| vec![Problem::new(cause)])?;
        let mut violations = operation.request().validate(&message);
        violations.extend(rounded_eans(&message).take(MAX_WARNINGS));
        if !violations.is_empty() {
            return Err(violations.into_iter().map(Problem::from).collect());
        }
        let request = Self { attachments, ..Self::valid(operation, &message) };
        let limit = request.operation.max_bytes();
        if request.document.len() + ENVELOPE_BYTES > limit {
            let service = request.operation.service();
            return Err(vec![Problem::new(format!(
                "with its envelope it is over {service}'s limit of {limit} bytes; split it"
            ))]);
        }
        Ok(request)
    }

    /// The document to send instead of the one that `task` has. It inherits that one's header and files.
    pub async fn correction(
        gateway: &Gateway,
        task: TaskId,
        bytes: &[u8],
        charset: Option<Charset>,
    ) -> Result<Self, Error> {
        let task = find::<Task>(&gateway.store, task).await?;
        let earlier = Element::parse(&gateway.store.body(&task.document).await?).unwrap_or_default();
        let options = ReadOptions {
            operation: Some(&task.operation),
            service: Some(&task.lane.service),
            header: earlier.child(HEADER),
            charset,
            attachments: &files::load(&gateway.store, &task.attachments).await?,
            ..ReadOptions::sent_by(&gateway.config.party(Some(&task.lane.party))?.1.party)
        };
        Self::read(&gateway.catalogue, bytes, &options).map_err(Error::Invalid)
    }

    /// What [`Request::keeping`] needs of a stored task.
    pub(super) fn stored(operation: Arc<Operation>, task: &Task, document: Bytes) -> Self {
        Self {
            source: task.source.clone(),
            rows: task.rows.clone(),
            document,
            ..Self::valid(operation, &Element::default())
        }
    }

    /// The same request for only some of its connections.
    pub(super) fn keeping(&self, wanted: &[bool]) -> Result<Self, Error> {
        fn kept<T>(all: impl IntoIterator<Item = T>, wanted: &[bool]) -> Vec<T> {
            all.into_iter().zip(wanted).filter_map(|(one, wanted)| wanted.then_some(one)).collect()
        }
        let mut message = Element::parse(&self.document).map_err(|error| StoreError::Damaged(error.to_string()))?;
        for content in message.children.iter_mut().filter(|child| child.name != HEADER) {
            content.children = kept(std::mem::take(&mut content.children), wanted);
        }
        let (rows, row_keys) = (kept(self.rows.clone(), wanted), kept(self.row_keys.clone(), wanted));
        let (source, key) = (self.source.clone(), self.key.clone());
        Ok(Self {
            source,
            key,
            rows,
            row_keys,
            items: page_items(&message).map(Item::of).collect(),
            ..Self::valid(self.operation.clone(), &message)
        })
    }

    /// Stands for all that would be sent.
    pub(super) fn digest(&self) -> String {
        let files = self.attachments.iter().map(|file| digest(&file.bytes));
        files.fold(digest(&self.document), |all, file| digest((all + &file).as_bytes()))
    }

    /// Stores its content under `task.document`. `earlier` are the questions of the document that it replaces.
    pub(super) fn fill(&self, task: &mut Task, changes: &mut Changes, earlier: Vec<Stored<Question>>) {
        changes.add_body(&task.document, self.document.clone());
        task.attachments = files::store(changes, &task.document, &self.attachments);
        task.subject = self.marks.subject();
        self.marks.terms().for_each(|term| changes.add_term(term, task.id));
        questions::pose(changes, task, self, earlier);
    }

    /// A task that is due at once, in a process of its own.
    pub(super) fn to_task(&self, lane: Lane, batch: BatchId, now: Timestamp) -> Task {
        let id = TaskId::generate();
        Task {
            id,
            batch,
            lane,
            operation: self.operation.name().to_owned(),
            source: self.source.clone(),
            job: None,
            subject: Default::default(),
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
            checked: false,
            correlation_id: self.marks.correlation_id.clone(),
            trouble: None,
            rejections: Vec::new(),
            reply: None,
            reply_charset: None,
            warnings: self.warnings.iter().map(Problem::to_string).collect(),
            rows: self.rows.clone(),
            attachments: Vec::new(),
            reply_attachments: Vec::new(),
            poll: self.operation.is_poll().then(Poll::default),
        }
    }

    fn valid(operation: Arc<Operation>, message: &Element) -> Self {
        let warnings = check_digit_warnings(message).into_iter().take(MAX_WARNINGS);
        let mut warnings: Vec<_> = warnings.map(|(line, warning)| Problem::on_line(line, warning)).collect();
        let receiver = Header::of(message).receiver.map(str::to_owned);
        if operation.is_p4() && receiver.as_deref() == Some(Party::hub().id.as_str()) {
            warnings.push(Problem::new(
                "P4's receiver is the grid operator, not the hub; give --receiver, or --group-by for a sheet",
            ));
        }
        let (source, key, key_alias, rows, row_keys, attachments) = Default::default();
        let items = page_items(message).filter(|_| operation.is_batch()).map(Item::of).collect();
        let (document, marks) = (message.to_xml().into(), Marks::of(message));
        Self {
            operation,
            source,
            key,
            key_alias,
            warnings,
            rows,
            row_keys,
            document,
            attachments,
            receiver,
            marks,
            items,
        }
    }
}

/// Lists the files in the Manifest. If the caller wrote one, the files take its identifiers: by name, or else in order.
fn attach(operation: &Operation, message: &mut Element, given: &[Attachment]) -> Result<Vec<Attachment>, String> {
    let mut files = given.to_vec();
    if files.len() > MAX_ATTACHMENTS || files.iter().map(|file| file.bytes.len()).sum::<usize>() > MAX_ATTACHMENT_BYTES
    {
        let mebibytes = MAX_ATTACHMENT_BYTES >> 20;
        return Err(format!(
            "the attachments are over the limit of {MAX_ATTACHMENTS} files or {mebibytes} MiB; split them"
        ));
    }
    let listed = Attachment::listed_in(message);
    if listed.is_empty() {
        if files
            .iter()
            .enumerate()
            .any(|(index, file)| file.id.is_empty() || files[..index].iter().any(|other| other.id == file.id))
        {
            return Err("each attachment needs a name of its own; rename one".into());
        }
        Attachment::list(&files, operation.request(), message);
    } else if listed.len() != files.len() {
        return Err(format!(
            "the Manifest lists {} files and {} are attached; attach each, or remove the Manifest",
            listed.len(),
            files.len()
        ));
    } else {
        files.sort_by_key(|file| listed.iter().position(|id| Attachment::name_in(id) == Attachment::name_in(&file.id)));
        let by_name =
            files.iter().zip(&listed).all(|(file, id)| Attachment::name_in(id) == Attachment::name_in(&file.id));
        files = if by_name { files } else { given.to_vec() };
        files.iter_mut().zip(listed).for_each(|(file, id)| file.id = id.to_owned());
    }
    Ok(files)
}
