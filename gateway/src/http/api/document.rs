//! A request's body, read within limits of size, time and memory.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use edsn_schemas::{Attachment, Charset, MAX_ATTACHMENT_BYTES, MAX_DOCUMENT_BYTES, Package};
use http::{HeaderMap, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::App;
use super::problem::{Answer, ProblemDetails};
use crate::model::{Format, Name};
use crate::requests::table::workbook::is_workbook;

/// Bytes of large bodies that are in memory at once. Further ones wait their turn.
pub const ROOM: usize = MAX_DOCUMENT_BYTES * 3 / 2;
const LARGE: usize = 64 * 1024;
/// A body gets this long, and a second more for each `MIN_RATE` bytes that have arrived.
const GRACE: Duration = Duration::from_secs(10);
const MIN_RATE: usize = 64 * 1024;

pub struct Document {
    pub bytes: Bytes,
    /// What its media type says, where the content cannot.
    pub format: Option<Format>,
    pub charset: Option<Charset>,
    /// The further parts of a multipart body.
    pub attachments: Vec<Attachment>,
    /// The `Idempotency-Key`.
    pub key: Option<Name>,
    room: Option<OwnedSemaphorePermit>,
}

impl Document {
    /// Reading a large or packed document takes long enough to hold up other requests.
    pub fn read<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        let is_heavy = self.room.is_some() || is_workbook(&self.bytes);
        if is_heavy { tokio::task::block_in_place(|| read(&self.bytes)) } else { read(&self.bytes) }
    }
}

impl FromRequest<Arc<App>> for Document {
    type Rejection = ProblemDetails;

    async fn from_request(request: Request, app: &Arc<App>) -> Answer<Self> {
        let (head, mut body) = request.into_parts();
        if head.headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            let detail = "a compressed body is not read; send it without Content-Encoding";
            return Err(ProblemDetails::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
        }
        let content_type =
            head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let format = Format::of_media_type(content_type);
        let limit = MAX_DOCUMENT_BYTES + if Package::is_multipart(content_type) { MAX_ATTACHMENT_BYTES } else { 0 };
        let announced = body.size_hint().exact().map(|size| within_limit(size as usize, limit)).transpose()?;
        let (mut bytes, mut room, mut started) = (Vec::new(), None, Instant::now());
        loop {
            let deadline = started + GRACE + Duration::from_secs((bytes.len() / MIN_RATE) as u64);
            let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(|_| too_slow())? else { break };
            let frame = frame.map_err(|_| ProblemDetails::new(StatusCode::BAD_REQUEST, "the body was cut off"))?;
            let data = frame.into_data().unwrap_or_default();
            if within_limit(bytes.len() + data.len(), limit)? > LARGE && room.is_none() {
                room = app.room.clone().acquire_many_owned(announced.unwrap_or(limit).min(ROOM) as u32).await.ok();
                bytes.reserve_exact(announced.unwrap_or_default());
                started = Instant::now();
            }
            bytes.extend_from_slice(&data);
        }
        let parts = Package::read(content_type, bytes.into())
            .map_err(|error| ProblemDetails::new(StatusCode::BAD_REQUEST, error))?;
        let charset = parts.charset.map(Charset::try_from).transpose().map_err(|cause| {
            ProblemDetails::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                format_args!("the charset of Content-Type: {cause}"),
            )
        })?;
        Ok(Self {
            bytes: parts.envelope,
            attachments: parts.attachments,
            format,
            charset,
            key: key(&head.headers)?,
            room,
        })
    }
}

/// The header's draft standard puts the key in quotes, and most clients do not.
fn key(headers: &HeaderMap) -> Answer<Option<Name>> {
    let given = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()));
    let key = given.map(|key| key.trim_matches('"').parse()).transpose();
    key.map_err(|cause| ProblemDetails::new(StatusCode::BAD_REQUEST, format_args!("Idempotency-Key: {cause}")))
}

fn within_limit(size: usize, limit: usize) -> Answer<usize> {
    let detail = format_args!("the body has over {} MiB; send it in parts", limit >> 20);
    if size <= limit { Ok(size) } else { Err(ProblemDetails::new(StatusCode::PAYLOAD_TOO_LARGE, detail)) }
}

fn too_slow() -> ProblemDetails {
    let detail = format_args!("the body came too slowly; send at least {} KiB a second", MIN_RATE >> 10);
    ProblemDetails::new(StatusCode::REQUEST_TIMEOUT, detail)
}
