//! The bulk file services: what one party uploads, it and the receiver can list and download.

use std::collections::VecDeque;

use edsn_schemas::{Attachment, Element, Header};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Refusal;
use super::fields::{put, text};

/// The file that the sample request asks for. Every party may download it.
const EXAMPLE_ID: u64 = 1001;
const MAX_FILES: usize = 10_000;
const MAX_BYTES: usize = 256 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Files {
    oldest_first: VecDeque<File>,
    uploads: u64,
    bytes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct File {
    id: u64,
    #[serde(with = "crate::saved::Attachment")]
    attachment: Attachment,
    kind: Option<String>,
    group: Option<String>,
    sender: Option<String>,
    receiver: Option<String>,
    uploaded: Timestamp,
}

impl Files {
    pub(super) fn upload(&mut self, request: &Element, attached: &[Attachment], now: Timestamp, reply: &mut Element) {
        let receiving = request.find("ReceivingEntityID_EDSNFileDetails");
        let receiver = receiving.and_then(|entity| text(entity, "PartyID").or(text(entity, "OrganisationID")));
        for attachment in attached {
            self.uploads += 1;
            self.bytes += attachment.bytes.len();
            self.oldest_first.push_back(File::new(
                EXAMPLE_ID + self.uploads,
                attachment.clone(),
                request,
                receiver,
                now,
            ));
        }
        while (self.oldest_first.len() > MAX_FILES || self.bytes > MAX_BYTES)
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= oldest.attachment.bytes.len();
            tracing::warn!("the file store is full: file {} is gone", oldest.id);
        }
        let date = ["FileUploadAcknowledgementContent", "UploadDate_EDSNFileDetails", "DateTime"];
        put(reply, &date, Some(now));
    }

    pub(super) fn list(&self, request: &Element, reply: &mut Element) {
        let fits = |name, own: &Option<String>| text(request, name).is_none_or(|wanted| own.as_deref() == Some(wanted));
        let found = self.of_sender(request).filter(|file| fits("Group", &file.group) && fits("FileType", &file.kind));
        let listed = found.map(|file| file.describe("FileListResponse_EDSNFileDetails"));
        reply.ensure(&["FileListResponseContent"]).children.extend(listed);
    }

    pub(super) fn download(
        &self,
        request: &Element,
        now: Timestamp,
        reply: &mut Element,
    ) -> Result<Attachment, Refusal> {
        let content = Attachment::named("example.csv", "EANID\r\n871999900000000011\r\n".into());
        let example = File::new(EXAMPLE_ID, content, request, None, now);
        let wanted = text(request, "FileID").and_then(|id| id.parse().ok());
        let file = self.of_sender(request).chain([&example]).find(|file| Some(file.id) == wanted);
        let file = file.ok_or(Refusal::UnknownFile)?;
        let details = file.describe("FileDownloadResponse_EDSNFileDetails");
        reply.ensure(&["FileDownloadResponseContent"]).children.push(details);
        Ok(file.attachment.clone())
    }

    fn of_sender(&self, request: &Element) -> impl Iterator<Item = &File> {
        let party = Header::of(request).sender;
        self.oldest_first.iter().filter(move |file| [file.sender.as_deref(), file.receiver.as_deref()].contains(&party))
    }
}

impl File {
    fn new(id: u64, attachment: Attachment, request: &Element, receiver: Option<&str>, uploaded: Timestamp) -> Self {
        let [kind, group, sender, receiver] =
            [text(request, "FileType"), text(request, "Group"), Header::of(request).sender, receiver]
                .map(|value| value.map(str::to_owned));
        Self { id, attachment, kind, group, sender, receiver, uploaded }
    }

    fn describe(&self, name: &str) -> Element {
        let mut details = Element::new("", name);
        put(&mut details, &["FileID"], Some(self.id));
        put(&mut details, &["FileName"], Some(Attachment::name_in(&self.attachment.id)));
        put(&mut details, &["FileSize"], Some(self.attachment.bytes.len()));
        put(&mut details, &["FileType"], self.kind.as_ref());
        put(&mut details, &["Group"], self.group.as_ref());
        put(&mut details, &["SendingEntity_EDSNFileDetails", "PartyID"], self.sender.as_ref());
        put(&mut details, &["ReceivingEntity_EDSNFileDetails", "PartyID"], self.receiver.as_ref());
        put(&mut details, &["UploadDate_EDSNFileDetails", "DateTime"], Some(self.uploaded));
        details
    }
}
