//! An HTTP answer, before a step delays or cuts it.

use bytes::Bytes;
use edsn_schemas::{Attachment, Fault, Package, soap};
use http::{HeaderValue, StatusCode};

use crate::packed::{Packed, Packer};

#[derive(Clone)]
pub(crate) struct Answer {
    pub status: StatusCode,
    pub content_type: HeaderValue,
    pub body: Bytes,
    /// The same, if it came from the hub's memory.
    packed: Option<Packed>,
}

pub(super) struct PackedAnswer {
    status: StatusCode,
    content_type: HeaderValue,
    body: Packed,
}

impl Answer {
    pub(super) fn reply(envelope: String, attachments: &[Attachment]) -> Self {
        let (content_type, body) = Package::write(envelope.into(), attachments);
        let multipart = content_type.try_into().ok().filter(|_| !attachments.is_empty());
        let content_type = multipart.unwrap_or(HeaderValue::from_static(soap::CONTENT_TYPE));
        Self { status: StatusCode::OK, content_type, body, packed: None }
    }

    pub(super) fn fault(fault: &Fault) -> Self {
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, ..Self::reply(fault.envelope(), &[]) }
    }

    pub(super) fn proxy_page(status: u16) -> Self {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        let page = format!("<!DOCTYPE html>\n<html><title>{status}</title><body><h1>{status}</h1><hr></body></html>\n");
        Self {
            status,
            content_type: HeaderValue::from_static("text/html; charset=utf-8"),
            body: page.into(),
            packed: None,
        }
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
