//! Turns a caller's document into a valid request.

use std::sync::Arc;

use edsn_schemas::{
    Attachment, Catalogue, Charset, Element, HEADER, Header, MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, MessageId,
    Operation, Party, PartyId, Stamp, check_digit_warnings, page_items, rounded_eans,
};
use jiff::Timestamp;

use super::formats;
use super::sheet::SheetCells;
use crate::error::Error;
use crate::gateway::{Gateway, find};
use crate::model::{Item, Marks, Problem, Request, Task, TaskId, digest};

/// Left free under a service's size limit, for the envelope, a CorrelationID and a signature.
pub const ENVELOPE_BYTES: usize = 10_000;
const MAX_WARNINGS: usize = 20;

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
    /// Which of a workbook's sheets is read.
    pub sheet: Option<&'a str>,
    /// The sheet from which a template made the document.
    pub made_from: Option<&'a SheetCells>,
}

impl<'a> ReadOptions<'a> {
    pub fn sent_by(sender: &'a Party) -> Self {
        let (receiver, operation, service, header, attachments, charset, sheet, made_from) = Default::default();
        Self { sender, receiver, operation, service, header, attachments, charset, sheet, made_from }
    }
}

impl Request {
    /// Reads XML, with or without header and envelope, or the JSON that mirrors it.
    pub fn read(catalogue: &Catalogue, bytes: &[u8], options: &ReadOptions) -> Result<Self, Vec<Problem>> {
        let (operation, mut message, warning) =
            formats::read(catalogue, bytes, options).map_err(|problem| vec![problem])?;
        if let Some(cells) = options.made_from {
            cells.respell(operation.request(), &mut message).map_err(|problem| vec![problem])?;
        }
        let mut request = Self::of(operation, message, options)?;
        request.warnings.extend(warning);
        // What a template has made of a sheet counts as one row.
        if let Some(cells) = options.made_from.filter(|_| request.queue.is_none()) {
            (request.rows, request.row_keys) = (vec![cells.first_line], vec![digest(&request.document)]);
        }
        Ok(request)
    }

    /// Asks for the next page of a queue.
    pub fn poll(operation: &Arc<Operation>, sender: &Party, receiver: Option<&PartyId>) -> Result<Self, Vec<Problem>> {
        let message = operation.poll_request(&sender.id);
        Self::of(operation.clone(), message, &ReadOptions { receiver, ..ReadOptions::sent_by(sender) })
    }

    /// Completes the header of a body element, and validates it.
    pub fn of(operation: Arc<Operation>, mut message: Element, options: &ReadOptions) -> Result<Self, Vec<Problem>> {
        message.children.extend(options.header.filter(|_| message.child(HEADER).is_none()).cloned());
        let receiver = options.receiver.cloned().map(Party::receiver);
        placeholders(options.sender, receiver.as_ref()).apply(operation.request(), &mut message);
        let attachments =
            attach(&operation, &mut message, options.attachments).map_err(|cause| vec![Problem::new(cause)])?;
        let mut violations = operation.request().validate(&message);
        violations.extend(rounded_eans(&message).take(MAX_WARNINGS));
        if !violations.is_empty() {
            return Err(violations.into_iter().map(Problem::from).collect());
        }
        let request = Self { attachments, ..Self::valid(&operation, &message) };
        let limit = operation.max_bytes();
        if request.document.len() + ENVELOPE_BYTES > limit {
            let service = operation.service();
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
        let earlier = Element::parse(&gateway.store.body(&task.document).await.unwrap_or_default()).unwrap_or_default();
        let options = ReadOptions {
            operation: Some(&task.operation),
            service: Some(&task.lane.service),
            header: earlier.child(HEADER),
            charset,
            attachments: &gateway.store.files(&task.attachments).await?,
            ..ReadOptions::sent_by(&gateway.config.party(Some(&task.lane.party))?.1.party)
        };
        Self::read(&gateway.catalogue, bytes, &options).map_err(Error::Invalid)
    }

    fn valid(operation: &Operation, message: &Element) -> Self {
        let warnings = check_digit_warnings(message).into_iter().take(MAX_WARNINGS);
        let mut warnings: Vec<_> = warnings.map(|(line, warning)| Problem::on_line(line, warning)).collect();
        let receiver = Header::of(message).receiver.map(str::to_owned);
        if operation.is_p4() && receiver.as_deref() == Some(Party::hub().id.as_str()) {
            warnings.push(Problem::new(
                "P4's receiver is the grid operator, not the hub; give --receiver, or --group-by for a sheet",
            ));
        }
        // Only P4 has a queue for each receiver.
        let at = receiver.filter(|_| operation.is_p4()).map(|receiver| format!(" at {receiver}"));
        Self {
            service: operation.service().to_owned(),
            operation: operation.name().to_owned(),
            warnings,
            document: message.to_xml().into(),
            marks: Marks::of(message),
            items: page_items(message).filter(|_| operation.is_batch()).map(Item::of).collect(),
            has_results: operation.is_batch(),
            queue: operation.is_poll().then(|| format!("{}{}", operation.name(), at.unwrap_or_default())),
            ..Self::default()
        }
    }
}

/// What a stored document has, so that the same request always has the same bytes.
fn placeholders<'a>(sender: &'a Party, receiver: Option<&'a Party>) -> Stamp<'a> {
    Stamp { message_id: MessageId::default(), created: Timestamp::UNIX_EPOCH, sender, receiver, correlation_id: None }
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
