//! The HTTP client for the hub. It never retries or follows a redirect, and it tells a request
//! that was provably not sent from one whose fate is unknown.

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use edsn_schemas::{Attachment, MAX_ATTACHMENT_BYTES, Operation, Package, Party};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, TRANSFER_ENCODING};
use http::{HeaderMap, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::connect::{Connection, Connector};
use super::signing::Signing;
use super::tls_errors;
use crate::config::{Config, Identity, ServiceSettings};
use crate::error::{Error, Result};
use crate::model::{Cause, Name};

/// Shorter than servers keep a connection, because one closed under a request creates doubt.
const MAX_IDLE: Duration = Duration::from_secs(4);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// Calls one service as one party.
pub struct HubClient {
    pub sender: Party,
    pub settings: ServiceSettings,
    pub identity: Option<Arc<Identity>>,
    pub signing: Option<Signing>,
    connector: Connector,
    /// Oldest first.
    idle: Mutex<Vec<(Connection, Instant)>>,
}

pub enum Exchange {
    NotSent(Cause, String),
    NoAnswer(String),
    Answered(Answer),
}

pub struct Answer {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    pub body: Bytes,
    pub content_type: String,
    pub completeness: Completeness,
}

pub enum Completeness {
    Whole,
    /// It had no stated length, so only its content can show that it is whole.
    UntilClose,
    CutOff(String),
    OverLimit(usize),
}

impl HubClient {
    /// Reads the certificates. Nothing is sent.
    pub fn new(config: &Config, party: &Name, settings: ServiceSettings) -> Result<Self> {
        let (name, party) = config.party(Some(party))?;
        let url = settings.url.clone().ok_or_else(|| config.missing_url())?;
        let files = party.identity.as_ref().filter(|_| !settings.simulated);
        let identity = files.map(Identity::load).transpose()?.map(Arc::new);
        let connector = Connector::new(url, &settings, identity.as_deref())?;
        let signing = settings.signature.as_ref().map(|signature| {
            let advice =
                || Error::NotAllowed(format!("party {name} has no certificate to sign with; set its `certificate`"));
            Ok::<_, Error>(Signing::new(signature, identity.as_deref().ok_or_else(advice)?)?)
        });
        Ok(Self {
            sender: party.party.clone(),
            signing: signing.transpose()?,
            settings,
            identity,
            connector,
            idle: Mutex::default(),
        })
    }

    /// The time-out covers the whole exchange. `abandon` ends it early.
    pub async fn call(
        &self,
        operation: &Operation,
        envelope: Bytes,
        files: Vec<Attachment>,
        abandon: &CancellationToken,
    ) -> Exchange {
        let mut ended = std::pin::pin!(async {
            match abandon.run_until_cancelled(tokio::time::sleep(self.settings.timeout)).await {
                Some(()) => format!("the time-out of {} passed", humantime::format_duration(self.settings.timeout)),
                None => "the gateway was stopped".to_owned(),
            }
        });
        let path = operation.path();
        let (content_type, bytes) = Package::write(envelope, &files);
        drop(files);
        let request = self.connector.post(path).header(CONTENT_TYPE, content_type);
        let mut request =
            match request.header("SOAPAction", format!("\"{}\"", operation.soap_action())).body(Full::new(bytes)) {
                Ok(request) => request,
                Err(error) => {
                    return Exchange::NotSent(
                        Cause::Connection,
                        format!("{path} cannot be requested ({error}); set the service's path"),
                    );
                }
            };
        loop {
            let kept = self.take_idle();
            let fresh = kept.is_none();
            let mut connection = match kept {
                Some(connection) => connection,
                None => tokio::select! {
                    connected = self.connector.connect() => match connected {
                        Ok(connection) => connection,
                        Err((cause, detail)) => return Exchange::NotSent(cause, detail),
                    },
                    why = &mut ended => return Exchange::NotSent(Cause::Connection, self.connector.failure(why)),
                },
            };
            let sent = tokio::select! {
                sent = connection.sender.try_send_request(request) => sent,
                why = &mut ended => return Exchange::NoAnswer(format!("no answer: {why}")),
            };
            match sent.map_err(|mut error| (error.take_message(), error.into_error())) {
                Ok(response) => return Exchange::Answered(self.read(response, connection, ended).await),
                // A kept connection had closed before a byte was written, so this is still the first try.
                Err((Some(unsent), _)) if !fresh => request = unsent,
                Err((unsent, error)) => return connection.explain(&error, unsent.is_some()).await,
            }
        }
    }

    async fn read(
        &self,
        response: Response<Incoming>,
        connection: Connection,
        ended: impl Future<Output = String>,
    ) -> Answer {
        let (head, mut incoming) = response.into_parts();
        let framed = head.headers.contains_key(CONTENT_LENGTH) || head.headers.contains_key(TRANSFER_ENCODING);
        let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let room_for_files = if Package::is_multipart(content_type) { MAX_ATTACHMENT_BYTES } else { 0 };
        let limit = self.settings.max_reply_bytes + room_for_files;
        let mut body = Vec::new();
        let read_all = async {
            while let Some(frame) = incoming.frame().await {
                match frame {
                    Ok(frame) => body.extend_from_slice(frame.data_ref().map_or(&[], |data| data)),
                    // Many TLS servers end such a reply without a closing alert.
                    Err(_) if !framed => break,
                    Err(error) => return Completeness::CutOff(tls_errors::root_cause(&error)),
                }
                if body.len() > limit {
                    body.truncate(limit);
                    return Completeness::OverLimit(limit);
                }
            }
            if framed { Completeness::Whole } else { Completeness::UntilClose }
        };
        let completeness = tokio::select! {
            completeness = read_all => completeness,
            why = ended => Completeness::CutOff(why),
        };
        // Where doubt cannot be resolved by resending, a stale connection must not create it.
        if matches!(completeness, Completeness::Whole) && self.settings.policy.idempotent {
            self.idle.lock().push((connection, Instant::now()));
        }
        let retry_after = retry_after(&head.headers);
        let content_type = content_type.to_owned();
        let answer = Answer { status: head.status, retry_after, content_type, body: body.into(), completeness };
        let packed =
            head.headers.get(CONTENT_ENCODING).is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"gzip"));
        if packed { answer.unpacked(limit) } else { answer }
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = self.idle.lock();
        let stale = idle.partition_point(|(_, since)| since.elapsed() >= MAX_IDLE);
        idle.drain(..stale);
        std::iter::from_fn(|| idle.pop()).map(|(connection, _)| connection).find(|kept| !kept.sender.is_closed())
    }
}

impl Answer {
    /// What did unpack is kept, because its start shows whether this is SOAP.
    fn unpacked(self, limit: usize) -> Self {
        let mut body = Vec::new();
        let unpacked = flate2::read::MultiGzDecoder::new(&*self.body).take(limit as u64 + 1).read_to_end(&mut body);
        let completeness = match (self.completeness, unpacked) {
            _ if body.len() > limit => Completeness::OverLimit(limit),
            (Completeness::Whole | Completeness::UntilClose, Err(error)) => {
                Completeness::CutOff(format!("gzip: {error}"))
            }
            (completeness, _) => completeness,
        };
        body.truncate(limit);
        Self { body: body.into(), completeness, ..self }
    }
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until_date = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.trim().parse().ok().map(Duration::from_secs).or_else(until_date).map(|wait| wait.min(MAX_RETRY_AFTER))
}
