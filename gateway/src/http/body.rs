//! A request's body, read within limits of size, time and memory.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use edsn_schemas::{MAX_ATTACHMENT_BYTES, MAX_DOCUMENT_BYTES, Package};
use http::{HeaderMap, header};
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

/// Bytes of large bodies that are in memory at once. Further ones wait their turn.
const ROOM: usize = MAX_DOCUMENT_BYTES * 3 / 2;
const LARGE: usize = 64 * 1024;
/// A body gets this long, and a second more for each `MIN_RATE` bytes that have arrived.
const GRACE: Duration = Duration::from_secs(10);
const MIN_RATE: usize = 64 * 1024;

pub struct Room(Arc<Semaphore>);

/// A large body has one, for as long as it is in memory.
pub type Place = Option<OwnedSemaphorePermit>;

#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("a compressed body is not read; send it without Content-Encoding")]
    Compressed,
    #[error("the body has over {0} MiB; send it in parts")]
    TooLarge(usize),
    #[error("the body came too slowly; send at least {} KiB a second", MIN_RATE >> 10)]
    TooSlow,
    #[error("the body was cut off")]
    CutOff,
}

impl Default for Room {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(ROOM)))
    }
}

impl Room {
    pub async fn read(&self, headers: &HeaderMap, body: impl Body<Data = Bytes>) -> Result<(Bytes, Place), Unread> {
        if headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            return Err(Unread::Compressed);
        }
        let for_files = if Package::is_multipart(content_type(headers)) { MAX_ATTACHMENT_BYTES } else { 0 };
        let limit = MAX_DOCUMENT_BYTES + for_files;
        let within_limit = |size| if size <= limit { Ok(size) } else { Err(Unread::TooLarge(limit >> 20)) };
        let announced = body.size_hint().exact().map(|size| within_limit(size as usize)).transpose()?;
        let (mut body, mut bytes, mut place, mut started) = (pin!(body), Vec::new(), None, Instant::now());
        loop {
            let deadline = started + GRACE + Duration::from_secs((bytes.len() / MIN_RATE) as u64);
            let data = match timeout_at(deadline, body.frame()).await.map_err(|_| Unread::TooSlow)? {
                Some(frame) => frame.map_err(|_| Unread::CutOff)?.into_data().unwrap_or_default(),
                None => return Ok((bytes.into(), place)),
            };
            if within_limit(bytes.len() + data.len())? > LARGE && place.is_none() {
                place = self.0.clone().acquire_many_owned(announced.unwrap_or(limit).min(ROOM) as u32).await.ok();
                bytes.reserve_exact(announced.unwrap_or_default());
                started = Instant::now();
            }
            bytes.extend_from_slice(&data);
        }
    }
}

pub fn content_type(headers: &HeaderMap) -> &str {
    headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
