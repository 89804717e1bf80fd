//! An HTTP answer, before a step delays or cuts it.

use std::borrow::Cow;

use bytes::Bytes;
use edsn_schemas::{Attachment, Fault, Package, soap};
use http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::packed::{Packed, Packer};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub status: u16,
    pub content_type: Cow<'static, str>,
    #[serde(with = "crate::saved::bytes")]
    pub body: Bytes,
    /// The same, if it came from the hub's memory.
    #[serde(skip)]
    packed: Option<Packed>,
}

pub(super) struct PackedAnswer {
    status: u16,
    content_type: Cow<'static, str>,
    body: Packed,
}

impl Answer {
    pub(super) fn reply(envelope: String, attachments: &[Attachment]) -> Self {
        let (content_type, body) = Package::write(envelope.into(), attachments);
        let content_type = if attachments.is_empty() { soap::CONTENT_TYPE.into() } else { content_type.into() };
        Self { status: 200, content_type, body, packed: None }
    }

    pub(super) fn fault(fault: &Fault) -> Self {
        Self { status: 500, ..Self::reply(fault.envelope(), &[]) }
    }

    pub(super) fn proxy_page(status: u16) -> Self {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        let page = format!("<!DOCTYPE html>\n<html><title>{status}</title><body><h1>{status}</h1><hr></body></html>\n");
        Self {
            status: status.as_u16(),
            content_type: "text/html; charset=utf-8".into(),
            body: page.into(),
            packed: None,
        }
    }

    /// Whole and to the end of its envelope, but with an ampersand that is not escaped.
    pub(super) fn malformed(self) -> Self {
        let body = String::from_utf8_lossy(&self.body).replacen("</soap:Body>", "Jansen & Zn</soap:Body>", 1);
        Self { body: body.into(), packed: None, ..self }
    }

    pub(super) fn packed_body(&self, operation: Option<&str>, packer: &Packer) -> Packed {
        self.packed.clone().unwrap_or_else(|| packer.pack((operation, self.status), &self.body))
    }

    pub(super) fn pack(&self, operation: &str, packer: &Packer) -> PackedAnswer {
        let body = self.packed_body(Some(operation), packer);
        PackedAnswer { status: self.status, content_type: self.content_type.clone(), body }
    }
}

impl PackedAnswer {
    pub(super) fn unpack(&self) -> Answer {
        let (status, content_type) = (self.status, self.content_type.clone());
        Answer { status, content_type, body: self.body.unpack(), packed: Some(self.body.clone()) }
    }
}
