//! A valid request, ready to become a task.

use bytes::Bytes;
use edsn_schemas::{Attachment, Element, HEADER, SyntaxError, page_items};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::body::BodyId;
use super::digest::digest;
use super::id::{BatchId, Name, TaskId};
use super::item::ItemKey;
use super::lane::Lane;
use super::marks::{Item, Marks};
use super::poll::Poll;
use super::problem::Problem;
use super::task::{Phase, Task};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub service: String,
    pub operation: String,
    /// The file that it came from.
    pub source: Option<String>,
    pub key: Option<RequestKey>,
    pub warnings: Vec<Problem>,
    /// The rows of its sheet.
    pub rows: Vec<u32>,
    /// For each of those, a digest of its content and occurrence.
    pub row_keys: Vec<String>,
    /// A digest of that whole sheet.
    pub sheet: Option<String>,
    /// The body element with a complete header, whose MessageID and time are placeholders.
    #[serde(with = "as_text")]
    pub document: Bytes,
    #[serde(with = "as_files")]
    pub attachments: Vec<Attachment>,
    /// The item of a route's `for_each` that made it, and the process that this names.
    pub item: Option<ItemKey>,
    pub process: Option<Name>,
    pub marks: Marks,
    /// Its connections, if it is a request for many.
    pub items: Vec<Item>,
    /// Whether a poll brings a result for each of those.
    pub has_results: bool,
    /// For a poll, the hub's queue that it reads.
    pub queue: Option<String>,
}

/// A caller's key against submitting twice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestKey {
    pub name: String,
    /// Another name under which this same document counts as submitted.
    pub alias: Option<String>,
    /// Stands for all that would be sent.
    pub digest: String,
    pub source: Option<String>,
}

impl Request {
    pub fn set_key(&mut self, name: String, alias: Option<String>) {
        let files = self.attachments.iter().map(|file| digest(&file.bytes));
        let digest = files.fold(digest(&self.document), |all, file| digest((all + &file).as_bytes()));
        self.key = Some(RequestKey { name, alias, digest, source: self.source.clone() });
    }

    /// A sheet's key goes with its rows instead.
    pub fn own_key(&self) -> Option<&RequestKey> {
        self.key.as_ref().filter(|_| self.rows.is_empty())
    }

    /// The same request for only some of its connections.
    pub fn keeping(&self, wanted: &[bool]) -> Result<Self, SyntaxError> {
        fn kept<T>(all: impl IntoIterator<Item = T>, wanted: &[bool]) -> Vec<T> {
            all.into_iter().zip(wanted).filter_map(|(one, wanted)| wanted.then_some(one)).collect()
        }
        let mut message = Element::parse(&self.document)?;
        for content in message.children.iter_mut().filter(|child| child.name != HEADER) {
            content.children = kept(std::mem::take(&mut content.children), wanted);
        }
        Ok(Self {
            rows: kept(self.rows.clone(), wanted),
            row_keys: kept(self.row_keys.clone(), wanted),
            document: message.to_xml().into(),
            marks: Marks::of(&message),
            items: page_items(&message).map(Item::of).collect(),
            ..self.clone()
        })
    }

    /// A task that is due at once, in a process of its own.
    pub fn to_task(&self, lane: Lane, batch: BatchId, now: Timestamp) -> Task {
        let id = TaskId::generate();
        Task {
            id,
            batch,
            lane,
            operation: self.operation.clone(),
            source: self.source.clone(),
            job: None,
            subject: Default::default(),
            process: id.own_process(),
            sequence: 0,
            phase: Phase::Due(now),
            document: BodyId::new(id, "document"),
            created_at: now,
            updated_at: now,
            not_after: None,
            seed: None,
            from_client: None,
            attempts: 0,
            failures: 0,
            doubt: None,
            possible_duplicate: false,
            possible_loss: false,
            checked: false,
            cancelling: false,
            correlation_id: self.marks.correlation_id.clone(),
            trouble: None,
            rejections: Vec::new(),
            subscription_status: None,
            reply: None,
            answered: None,
            reply_charset: None,
            warnings: self.warnings.iter().map(Problem::to_string).collect(),
            connections: 0,
            polled_rejections: 0,
            corrections: Vec::new(),
            rows: self.rows.clone(),
            item: self.item.clone(),
            attachments: Vec::new(),
            reply_attachments: Vec::new(),
            poll: self.queue.as_ref().map(|_| Poll::default()),
        }
    }
}

mod as_text {
    use bytes::Bytes;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(str::from_utf8(bytes).map_err(serde::ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        String::deserialize(deserializer).map(Bytes::from)
    }
}

mod as_files {
    use bytes::Bytes;
    use edsn_schemas::Attachment;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    struct File(String, String, #[serde(with = "crate::model::as_base64")] Bytes);

    pub fn serialize<S: Serializer>(files: &[Attachment], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(files.iter().cloned().map(|file| File(file.id, file.media_type, file.bytes)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Attachment>, D::Error> {
        let files = Vec::deserialize(deserializer)?.into_iter();
        Ok(files.map(|File(id, media_type, bytes)| Attachment { id, media_type, bytes }).collect())
    }
}
