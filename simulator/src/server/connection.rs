//! One client's connection, from the handshake to the close.

use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use edsn_schemas::{MAX_ATTACHMENT_BYTES, MAX_DOCUMENT_BYTES, Package};
use http::request::Parts;
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::response::{self, Refusal, Response};
use super::{Server, control, documents, outage, page, tls};
use crate::Step;
use crate::hub::{Request, Verdict};

/// For the handshake, and for a request's body.
const SLOW: Duration = Duration::from_secs(30);
/// For the next request's head. It outlasts the idle time of common clients' connection pools.
const IDLE: Duration = Duration::from_secs(120);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long an answer that is already on its way may take when the port closes.
const GRACE: Duration = Duration::from_millis(100);
const LINGER: Duration = Duration::from_secs(2);

struct Connection {
    server: Arc<Server>,
    number: u64,
    /// Cancelled when the hub goes down or stops.
    closing: CancellationToken,
    subject: OnceLock<Option<String>>,
    resets: AtomicBool,
    /// Takes the connection from hyper, which would close it in good order.
    alerts: CancellationToken,
    /// Set when `down` follows this connection's step. Dropping it starts that outage's clock.
    last_step: OnceLock<oneshot::Sender<()>>,
}

pub(super) async fn serve(server: Arc<Server>, mut stream: TcpStream, number: u64, closing: CancellationToken) {
    // Socket options fail only on a connection that is gone, which the next read reports.
    _ = stream.set_nodelay(true);
    let stopped = server.stopped.clone();
    let (subject, resets, alerts, last_step) = Default::default();
    let connection = Arc::new(Connection { server, number, closing, subject, resets, alerts, last_step });
    connection.converse(&mut stream).await;
    let resets = connection.resets.load(Ordering::Relaxed);
    drop(connection);
    if resets {
        _ = stream.set_zero_linger();
    } else {
        stopped.run_until_cancelled(timeout(LINGER, linger(stream))).await;
    }
}

impl Connection {
    async fn converse(self: &Arc<Self>, stream: &mut TcpStream) {
        let Some(acceptor) = &self.server.tls else { return self.speak_http(stream).await };
        match self.closing.run_until_cancelled(timeout(SLOW, acceptor.accept(stream))).await {
            Some(Ok(Ok(mut stream))) => {
                self.subject.get_or_init(|| tls::client_subject(stream.get_ref().1));
                if self.alerts.run_until_cancelled(self.speak_http(&mut stream)).await.is_none() {
                    let (socket, session) = stream.into_inner();
                    _ = timeout(SLOW, socket.write_all(&tls::fatal_alert(session))).await;
                }
            }
            Some(Ok(Err(error))) => tracing::warn!("connection {}: the TLS handshake failed: {error}", self.number),
            Some(Err(_)) => tracing::warn!("connection {}: no TLS handshake within {SLOW:?}", self.number),
            None => {}
        }
    }

    async fn speak_http(self: &Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let this = self.clone();
        let service = service_fn(move |request| this.clone().respond(request));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE).max_header_size(MAX_HEAD_BYTES);
        let mut http = pin!(builder.serve_connection(TokioIo::new(stream), service));
        match self.closing.run_until_cancelled(http.as_mut()).await {
            Some(Err(error)) if error.is_parse() => tracing::warn!("connection {}: not HTTP: {error}", self.number),
            Some(_) => {}
            None => {
                http.as_mut().graceful_shutdown();
                if timeout(GRACE, http.as_mut()).await.is_err() && self.last_step.get().is_some() {
                    self.server.stopped.run_until_cancelled(http).await;
                }
            }
        }
    }

    /// An error makes hyper leave the connection without a word.
    async fn respond(self: Arc<Self>, request: http::Request<Incoming>) -> io::Result<Response> {
        let (head, body) = request.into_parts();
        *self.server.last_request.lock() = Instant::now();
        let body = match read_body(&self.server, &head, body).await {
            Ok(body) => body,
            Err(refusal) => return Ok(response::refusal(&head, refusal)),
        };
        if head.uri.path().starts_with(control::PREFIX) {
            return Ok(control::answer(&self.server, &head, &body).await);
        }
        if head.method == Method::GET {
            return Ok(documents::get(&self.server, &head).unwrap_or_else(|refusal| response::refusal(&head, refusal)));
        }
        if self.closing.is_cancelled() {
            return self.reset();
        }
        let soap_action = head.headers.get("soapaction").map(|value| String::from_utf8_lossy(value.as_bytes()).into());
        let Verdict { step, answer, outage: down } = self.server.hub.handle(&Request {
            connection: self.number,
            subject: self.subject.get().cloned().flatten(),
            path: head.uri.path().into(),
            soap_action,
            content_type: content_type(&head).into(),
            body,
        });
        if let Some(duration) = down {
            // The port closes before the client hears anything, or its next request could slip in.
            let (ending, ended) = oneshot::channel();
            self.last_step.get_or_init(|| ending);
            self.server.set_outage(Some(outage(duration, ended))).await;
        }
        match (answer, step) {
            (Some(answer), step) => Ok(response::deliver(answer, step, down.is_some()).await),
            (None, Step::AlertAfter) if self.server.tls.is_some() => {
                self.alerts.cancel();
                std::future::pending().await
            }
            (None, Step::ResetBefore | Step::ResetAfter | Step::AlertAfter) => self.reset(),
            // hyper drops this future when the client hangs up.
            (None, _) => std::future::pending().await,
        }
    }

    fn reset(&self) -> io::Result<Response> {
        self.resets.store(true, Ordering::Relaxed);
        Err(io::ErrorKind::ConnectionReset.into())
    }
}

/// hyper answers `Expect: 100-continue` on the first read, so a refusal before it spares the upload.
async fn read_body(server: &Server, head: &Parts, mut body: Incoming) -> Result<Bytes, Refusal> {
    let limit = MAX_DOCUMENT_BYTES + if Package::is_multipart(content_type(head)) { MAX_ATTACHMENT_BYTES } else { 0 };
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("a request is at most {} MiB", limit >> 20));
    let ends_session = head.method == Method::DELETE && head.uri.path().starts_with(control::PREFIX);
    if head.method != Method::POST && head.method != Method::GET && !ends_session {
        return Err((
            StatusCode::METHOD_NOT_ALLOWED,
            "this is an EDSN simulator; POST a SOAP request, or GET /".into(),
        ));
    }
    page::refuse_other_pages(server, head)?;
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let read = async {
        // A copy of its own: a slice of hyper's buffer would keep all of that in the ledger.
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| (StatusCode::BAD_REQUEST, format!("the body is not whole: {error}")))?;
            bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            if bytes.len() > limit {
                return Err(too_large());
            }
        }
        Ok(bytes.into_boxed_slice().into())
    };
    let too_slow = |_| (StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive within {SLOW:?}"));
    timeout(SLOW, read).await.map_err(too_slow)?
}

fn content_type(head: &Parts) -> &str {
    head.headers.get(http::header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Closing with unread input resets the connection, and the client would lose our alert or refusal.
async fn linger(mut stream: TcpStream) {
    _ = stream.shutdown().await;
    _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}
