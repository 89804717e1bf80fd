//! A message with files attached: `multipart/related`, and the header's `Manifest` that lists the files.

use std::convert::Infallible;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use futures_util::{FutureExt, stream};
use mime::Mime;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256};

use crate::{Element, HEADER, Shape, soap};

/// The most that the files of one message may hold together.
pub const MAX_ATTACHMENT_BYTES: usize = 64 << 20;
/// The most files in one message.
pub const MAX_ATTACHMENTS: usize = 99;

const ROOT_ID: &str = "envelope@soap";
const RESERVED_IN_ID: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The parts of an HTTP body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    /// The SOAP document.
    pub envelope: Bytes,
    /// The charset that the envelope's `Content-Type` names.
    pub charset: Option<String>,
    pub attachments: Vec<Attachment>,
}

/// A file that travels with a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// Its Content-ID, without the angle brackets.
    pub id: String,
    pub media_type: String,
    pub bytes: Bytes,
}

/// Why a multipart body cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PackageError {
    #[error("the multipart body ends before its last boundary")]
    CutOff,
    #[error("the multipart body cannot be read: {0:.200}")]
    Unreadable(String),
}

impl Package {
    /// Whether a body of this `Content-Type` has parts.
    pub fn is_multipart(content_type: &str) -> bool {
        content_type.trim_start().get(..10).is_some_and(|start| start.eq_ignore_ascii_case("multipart/"))
    }

    /// A body that is not multipart is the envelope itself.
    pub fn read(content_type: &str, body: Bytes) -> Result<Self, PackageError> {
        if !Self::is_multipart(content_type) {
            return Ok(Self { envelope: body, charset: parameter(content_type, "charset"), attachments: Vec::new() });
        }
        let boundary = parameter(content_type, "boundary").ok_or_else(|| unreadable("it names no boundary"))?;
        let mut attachments = parts(body, boundary).now_or_never().unwrap_or(Err(PackageError::CutOff))?;
        let start = parameter(content_type, "start");
        let is_root = |part: &Attachment| start.as_ref().is_none_or(|start| bare_id(start) == part.id);
        let root = attachments.iter().position(is_root).ok_or_else(|| unreadable("it lacks its start part"))?;
        let root = attachments.remove(root);
        Ok(Self { envelope: root.bytes, charset: parameter(&root.media_type, "charset"), attachments })
    }

    /// The `Content-Type` and the body for a UTF-8 envelope. The same parts always give the same bytes.
    pub fn write(envelope: Bytes, attachments: &[Attachment]) -> (String, Bytes) {
        if attachments.is_empty() {
            return (soap::CONTENT_TYPE.into(), envelope);
        }
        // The envelope has a new MessageID, so no file that was made before it can hold this.
        let boundary = format!("part-{}", BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&envelope)));
        let root = Attachment { id: ROOT_ID.into(), media_type: soap::CONTENT_TYPE.into(), bytes: envelope };
        let parts = || [&root].into_iter().chain(attachments);
        let mut body = Vec::with_capacity(parts().map(|part| part.bytes.len() + 1024).sum());
        for part in parts() {
            let [id, media_type] = [&part.id, &part.media_type].map(|text| text.replace(char::is_control, " "));
            let head = format!(
                "--{boundary}\r\nContent-Type: {media_type}\r\nContent-Transfer-Encoding: binary\r\n\
                 Content-ID: <{id}>\r\n\r\n"
            );
            [head.as_bytes(), &part.bytes, b"\r\n"].iter().for_each(|piece| body.extend_from_slice(piece));
        }
        body.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
        (format!("multipart/related; type=\"text/xml\"; start=\"<{ROOT_ID}>\"; boundary=\"{boundary}\""), body.into())
    }
}

impl Attachment {
    /// A file whose Content-ID is its name, encoded where a header needs that.
    pub fn named(name: &str, bytes: Bytes) -> Self {
        let media_type = match name.to_lowercase().rsplit('.').next() {
            Some("csv") => "text/csv",
            Some("xml") => "text/xml",
            Some("zip") => "application/zip",
            _ => "application/octet-stream",
        };
        Self { id: utf8_percent_encode(name, RESERVED_IN_ID).to_string(), media_type: media_type.into(), bytes }
    }

    /// The name that a Content-ID or a Manifest's identifier stands for. It is the sender's text, not a safe path.
    pub fn name_in(id: &str) -> String {
        percent_decode_str(bare_id(id)).decode_utf8_lossy().into_owned()
    }

    /// The identifiers in a message's Manifest.
    pub fn listed_in(message: &Element) -> Vec<&str> {
        let items = message.at(&[HEADER, "Manifest"]).into_iter().flat_map(|list| list.children_named("ManifestItem"));
        items.filter_map(|item| item.text_at(&["UniformResourceIdentifier"])).map(bare_id).collect()
    }

    /// Writes the Manifest of a message that has its header and no Manifest yet.
    pub fn list(attachments: &[Self], shape: Shape, message: &mut Element) {
        let Some(header_shape) = shape.child(HEADER).filter(|_| !attachments.is_empty()) else { return };
        let header = message.ensure(&[HEADER]);
        header.ensure(&["Manifest", "NumberofItems"]).text = attachments.len().to_string();
        for attachment in attachments {
            let mut item = Element::new("", "ManifestItem");
            item.ensure(&["MimeTypeQualifierCode"]).text = attachment.media_type.clone();
            item.ensure(&["UniformResourceIdentifier"]).text = attachment.id.clone();
            header.ensure(&["Manifest"]).children.push(item);
        }
        header_shape.arrange(header);
    }
}

/// The whole body is at hand, so this never waits.
async fn parts(body: Bytes, boundary: String) -> Result<Vec<Attachment>, PackageError> {
    let broken = |error| match error {
        multer::Error::IncompleteStream | multer::Error::IncompleteFieldData { .. } => PackageError::CutOff,
        other => unreadable(other),
    };
    let mut multipart = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut parts = Vec::new();
    while let Some(part) = multipart.next_field().await.map_err(broken)? {
        if parts.len() > MAX_ATTACHMENTS {
            return Err(unreadable(format!("it has over {MAX_ATTACHMENTS} attachments")));
        }
        let header =
            |name| part.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        let by_name = || part.file_name().map(|name| Attachment::named(name, Bytes::new()).id);
        let id = header("content-id").map(|id| bare_id(&id).to_owned()).or_else(by_name).unwrap_or_default();
        let media_type = header("content-type").unwrap_or_else(|| "application/octet-stream".into());
        let encoding = header("content-transfer-encoding").unwrap_or_default().to_lowercase();
        let bytes = part.bytes().await.map_err(broken)?;
        let bytes = match encoding.trim() {
            "" | "binary" | "8bit" | "7bit" => bytes,
            "base64" => {
                let digits: Vec<_> = bytes.into_iter().filter(|byte| !byte.is_ascii_whitespace()).collect();
                BASE64_STANDARD.decode(digits).map_err(unreadable)?.into()
            }
            other => return Err(unreadable(format!("the transfer encoding {other} is not supported"))),
        };
        parts.push(Attachment { id, media_type, bytes });
    }
    Ok(parts)
}

/// Servers leave out the quotes around `type=text/xml` and `start=<id>`, which a strict reader refuses.
fn parameter(content_type: &str, name: &str) -> Option<String> {
    if let Ok(parsed) = content_type.parse::<Mime>() {
        return parsed.get_param(name).map(|value| value.as_str().to_owned());
    }
    let mut pairs = content_type.split(';').filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim().trim_matches('"').into())
}

fn bare_id(id: &str) -> &str {
    let id = id.trim().trim_matches(['<', '>']);
    id.strip_prefix("cid:").unwrap_or(id)
}

fn unreadable(cause: impl ToString) -> PackageError {
    PackageError::Unreadable(cause.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn written_parts_read_back_and_a_cut_is_noticed() {
        let file =
            Attachment::named("één <1>\r\n.bin", Bytes::from_iter(b"\r\n--part\r\n".iter().copied().chain(0..=255)));
        let (content_type, body) = Package::write("<a/>".into(), std::slice::from_ref(&file));
        let read = Package::read(&content_type, body.clone()).unwrap();
        assert_eq!(Attachment::name_in(&read.attachments[0].id), "één <1>\r\n.bin");
        assert_eq!(read, Package { envelope: "<a/>".into(), charset: Some("utf-8".into()), attachments: vec![file] });
        for end in [0, 10, body.len() - 100, body.len() - 5] {
            assert_eq!(Package::read(&content_type, body.slice(..end)), Err(PackageError::CutOff), "{end}");
        }
    }

    #[test]
    fn the_start_part_may_come_last_and_a_file_may_be_base64() {
        let body = "preamble\r\n--B\r\nContent-ID: <f>\r\nContent-Transfer-Encoding: BASE64\r\n\r\nRURT\r\nTg==\r\n\
                    --B\r\ncontent-id: <r>\r\n\r\n<a/>\r\n--B--";
        for content_type in [
            "Multipart/Related; type=text/xml; start=<r>; boundary=B",
            "multipart/related;start=\"<r>\";boundary=\"B\"",
        ] {
            let read = Package::read(content_type, body.into()).unwrap();
            assert_eq!([&read.envelope, &read.attachments[0].bytes], ["<a/>", "EDSN"]);
        }
    }
}
