//! What a client is told: the hub's own bytes, or a fault of the front.

use bytes::Bytes;
use edsn_schemas::{Fault, FaultCode, Package, soap};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use http_body_util::Full;

use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::{Attempt, Cause, FaultAction, Phase, Task};

pub type Response = http::Response<Full<Bytes>>;

/// None of these asks for a new MessageID: the front cannot always know that nothing is stored under the old one.
pub struct Refusal(Fault);

pub struct Outcome {
    pub response: Response,
    /// Whether the same content is a new request once the client has this.
    pub is_final: bool,
}

impl Outcome {
    /// For a task that is not pending.
    pub async fn of(Gateway { store, config, .. }: &Gateway, task: &Task) -> Result<Self> {
        if let Some(reply) = &task.reply {
            let (envelope, files) = (store.body(reply).await?, store.files(&task.reply_attachments).await?);
            let (kind, bytes) = match &task.reply_charset {
                Some(charset) if files.is_empty() => (format!("text/xml; charset={charset}"), envelope),
                None if files.is_empty() => (xml_type(&envelope).into(), envelope),
                _ => Package::write(envelope, &files),
            };
            return Ok(Self { response: whole(StatusCode::OK, &kind, bytes), is_final: true });
        }
        let faults = config.service(&task.lane.service).policy.faults;
        let is_permanent = |fault: &Fault| {
            fault.code.and_then(|code| faults.get(&code)).is_none_or(|rule| *rule == FaultAction::Error)
        };
        if task.phase == Phase::Error
            && task.fault().is_some_and(is_permanent)
            && let Some(end) = store.get::<Attempt>(task.id.part(task.attempts)).await?.and_then(|attempt| attempt.end)
            && let Some(received) = &end.received
        {
            let status = end.http_status.and_then(|status| status.try_into().ok());
            let bytes = store.body(received).await?;
            let response = whole(status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), xml_type(&bytes), bytes);
            return Ok(Self { response, is_final: true });
        }
        let why = match task.trouble.as_ref().filter(|_| task.phase == Phase::Error) {
            Some(trouble) if trouble.cause == Cause::Deadline => trouble.detail.clone(),
            Some(trouble) => format!("{}; it waits for an administrator", trouble.detail),
            None => "an administrator has cancelled it".into(),
        };
        // The hub may have processed it, so a client that sends it anew keeps joining it. The next poll must go on.
        let is_final = task.phase == Phase::Cancelled || task.poll.is_some();
        Ok(Self { response: Refusal::stopped(format!("{}: {why}", task.id)).into(), is_final })
    }
}

impl Refusal {
    pub fn invalid(details: impl ToString) -> Self {
        Self::standard(2, details)
    }

    pub fn security(details: impl ToString) -> Self {
        Self::standard(4, details)
    }

    pub fn unfinished(details: impl std::fmt::Display) -> Self {
        Self::standard(6, format!("{details}; send it again with the same MessageID"))
    }

    /// EDSN has no code for this. A fault without one means that sending again cannot help.
    pub fn stopped(text: String) -> Self {
        Self(Fault { code: None, text, details: None })
    }

    fn standard(code: u32, details: impl ToString) -> Self {
        Self(Fault::standard(FaultCode(code), Some(details.to_string())))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) => Self::invalid(error),
            Error::KeyReused(_) => Self::invalid("this MessageID was used for another request; give each a new one"),
            Error::NotAllowed(_) => Self::security(error),
            _ => Self::unfinished(error),
        }
    }
}

impl From<Refusal> for Response {
    fn from(Refusal(fault): Refusal) -> Self {
        whole(StatusCode::INTERNAL_SERVER_ERROR, soap::CONTENT_TYPE, fault.envelope().into())
    }
}

pub fn text(status: StatusCode, text: impl Into<String>) -> Response {
    whole(status, "text/plain; charset=utf-8", text.into().into())
}

pub fn whole(status: StatusCode, content_type: &str, bytes: Bytes) -> Response {
    let mut response = Response::new(Full::new(bytes));
    *response.status_mut() = status;
    response.headers_mut().extend(HeaderValue::from_str(content_type).map(|value| (CONTENT_TYPE, value)));
    response
}

/// Other bytes say in their declaration what they are.
fn xml_type(bytes: &[u8]) -> &'static str {
    if str::from_utf8(bytes).is_ok() { soap::CONTENT_TYPE } else { "text/xml" }
}
