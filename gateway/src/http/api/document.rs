//! A request's body, with what its headers say of it.

use std::sync::Arc;

use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use edsn_schemas::{Attachment, Charset, Package};
use http::{HeaderMap, StatusCode};

use super::App;
use super::problem::{Answer, ProblemDetails};
use crate::http::body::{Place, Unread, content_type};
use crate::model::{Format, Name};
use crate::requests::table::workbook::is_workbook;

pub struct Document {
    pub bytes: Bytes,
    /// What its media type says, where the content cannot.
    pub format: Option<Format>,
    pub charset: Option<Charset>,
    /// The further parts of a multipart body.
    pub attachments: Vec<Attachment>,
    /// The `Idempotency-Key`.
    pub key: Option<Name>,
    room: Place,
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
        let (head, body) = request.into_parts();
        let (bytes, room) = app.room.read(&head.headers, body).await?;
        let content_type = content_type(&head.headers);
        let format = Format::of_media_type(content_type);
        let parts =
            Package::read(content_type, bytes).map_err(|error| ProblemDetails::new(StatusCode::BAD_REQUEST, error))?;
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

impl From<Unread> for ProblemDetails {
    fn from(unread: Unread) -> Self {
        let status = match unread {
            Unread::Compressed => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Unread::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Unread::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Unread::CutOff => StatusCode::BAD_REQUEST,
        };
        Self::new(status, unread)
    }
}
