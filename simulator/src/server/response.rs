//! Sends an answer at once, late, slowly or by half.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::{ALLOW, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::Frame;
use tokio::time::sleep;

use crate::Step;
use crate::hub::Answer;

const DROPS: usize = 20;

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
    *response.status_mut() = answer.status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(answer.content_type));
    headers.insert(CONTENT_LENGTH, length.into());
    if closes {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// The answer to what is not a whole POST.
pub(super) fn refusal(status: StatusCode, reason: String) -> Response {
    let mut response = Response::new(Either::Left(Full::from(reason + "\n")));
    *response.status_mut() = status;
    let headers = [(CONTENT_TYPE, "text/plain; charset=utf-8"), (ALLOW, "POST"), (CONNECTION, "close")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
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
