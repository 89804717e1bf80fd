//! An HTTP answer, before a step delays or cuts it.

use bytes::Bytes;
use edsn_schemas::{Fault, soap};
use http::StatusCode;

pub(crate) struct Answer {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub body: Bytes,
}

impl Answer {
    pub(super) fn reply(body: Bytes) -> Self {
        Self { status: StatusCode::OK, content_type: soap::CONTENT_TYPE, body }
    }

    pub(super) fn fault(fault: &Fault) -> Self {
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, ..Self::reply(fault.envelope().into()) }
    }

    pub(super) fn proxy_page(status: u16) -> Self {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        let page = format!("<!DOCTYPE html>\n<html><title>{status}</title><body><h1>{status}</h1><hr></body></html>\n");
        Self { status, content_type: "text/html; charset=utf-8", body: page.into() }
    }
}
