//! An HTTP answer, before a step delays or cuts it.

use bytes::Bytes;
use edsn_schemas::{Attachment, Fault, Package, soap};
use http::{HeaderValue, StatusCode};

#[derive(Clone)]
pub(crate) struct Answer {
    pub status: StatusCode,
    pub content_type: HeaderValue,
    pub body: Bytes,
}

impl Answer {
    pub(super) fn reply(envelope: &str, attachments: &[Attachment]) -> Self {
        // The ledger keeps it, so it gets no spare capacity.
        let (content_type, body) = Package::write(Bytes::copy_from_slice(envelope.as_bytes()), attachments);
        let content_type = content_type.try_into().unwrap_or(HeaderValue::from_static(soap::CONTENT_TYPE));
        Self { status: StatusCode::OK, content_type, body }
    }

    pub(super) fn fault(fault: &Fault) -> Self {
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, ..Self::reply(&fault.envelope(), &[]) }
    }

    pub(super) fn proxy_page(status: u16) -> Self {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        let page = format!("<!DOCTYPE html>\n<html><title>{status}</title><body><h1>{status}</h1><hr></body></html>\n");
        Self { status, content_type: HeaderValue::from_static("text/html; charset=utf-8"), body: page.into() }
    }
}
