//! Sends an answer at once, late, slowly or by half.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::{ALLOW, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::Frame;
use tokio::time::sleep;

use crate::Step;
use crate::hub::Answer;
use crate::ledger::OneLine;

pub(super) const TEXT: &str = "text/plain; charset=utf-8";
const DROPS: usize = 20;

/// Why a request does not reach the hub.
pub(super) type Refusal = (StatusCode, String);
pub(super) type Response = http::Response<Body>;
type Body = Either<Full<Bytes>, UnsyncBoxBody<Bytes, io::Error>>;

pub(super) async fn deliver(answer: Answer, step: Step, closes: bool) -> Response {
    if let Step::Delay(duration) = step {
        sleep(duration).await;
    }
    let length = answer.body.len();
    let mut response = Response::new(match step {
        Step::Truncate => streamed(first_half(answer.body)),
        Step::Drip(duration) => streamed(drops(answer.body, duration)),
        _ => Either::Left(Full::new(answer.body)),
    });
    *response.status_mut() = StatusCode::from_u16(answer.status).unwrap_or_default();
    let headers = response.headers_mut();
    headers.extend(answer.content_type.parse().map(|kind| (CONTENT_TYPE, kind)));
    if let Step::RetryAfter(duration) = step {
        headers.insert(RETRY_AFTER, duration.as_secs().into());
    }
    headers.insert(CONTENT_LENGTH, length.into());
    if closes {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

pub(super) fn whole(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(Either::Left(Full::from(body)));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// It closes the connection, on which the rest of the request may still be waiting.
pub(super) fn refusal(head: &Parts, refusal: Refusal) -> Response {
    log(head, &refusal);
    let (status, reason) = refusal;
    let mut response = whole(status, TEXT, reason + "\n");
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    if status == StatusCode::METHOD_NOT_ALLOWED {
        response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, POST"));
    }
    response
}

pub(super) fn log(head: &Parts, (status, reason): &Refusal) {
    let (method, path) = (head.method.as_str(), head.uri.path());
    tracing::warn!("{method:.20} {path:.200}: refused with {status}: {}", OneLine(Some(reason)));
}

fn streamed(pieces: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    Either::Right(StreamBody::new(pieces.map(|piece| piece.map(Frame::data))).boxed_unsync())
}

fn first_half(body: Bytes) -> impl Stream<Item = io::Result<Bytes>> {
    let cut = async {
        // hyper writes out what it has only when the body makes it wait.
        tokio::task::yield_now().await;
        Err(io::ErrorKind::UnexpectedEof.into())
    };
    stream::iter([Ok(body.slice(..body.len() / 2))]).chain(stream::once(cut))
}

fn drops(body: Bytes, duration: Duration) -> impl Stream<Item = io::Result<Bytes>> {
    stream::iter(0..DROPS).then(move |index| {
        let piece = body.slice(body.len() * index / DROPS..body.len() * (index + 1) / DROPS);
        async move {
            sleep(duration / DROPS as u32).await;
            Ok(piece)
        }
    })
}
