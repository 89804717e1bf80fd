//! What an exchange with the hub amounts to.

use edsn_schemas::soap::{self, Body};
use edsn_schemas::{Catalogue, Element, Fault, Operation, Package, PackageError, Rejection, page_items};
use http::StatusCode;

use super::client::{Answer, Completeness, Exchange};
use super::signing::Signing;
use crate::model::{AttemptResult, Cause, Item, Marks, Outcome, Reply, Task, Trouble};

const MAX_SCHEMA_WARNINGS: usize = 5;
/// The task keeps this much of a fault's texts; the attempt keeps all the bytes.
const MAX_FAULT_CHARACTERS: usize = 4000;

impl AttemptResult {
    pub fn of(exchange: Exchange, operation: &Operation, signing: Option<&Signing>) -> Self {
        match exchange {
            Exchange::NotSent(cause, detail) => Self::failure(Outcome::ConnectionFailure, cause, detail),
            Exchange::NoAnswer(detail) => Self::unknown(detail),
            Exchange::Answered(answer) => {
                let (http_status, retry_after) = (Some(answer.status.as_u16()), answer.retry_after);
                let result = crate::gateway::weigh(answer.body.len(), || Self::of_parts(answer, operation, signing));
                Self { http_status, retry_after, received: result.received.filter(|body| !body.is_empty()), ..result }
            }
        }
    }

    fn unusable(why: impl std::fmt::Display) -> Self {
        Self::failure(Outcome::Unusable, Cause::UnusableReply, format!("the reply cannot be used: {why}"))
    }

    fn of_parts(answer: Answer, operation: &Operation, signing: Option<&Signing>) -> Self {
        let Package { envelope, charset, attachments } = match Package::read(&answer.content_type, answer.body.clone())
        {
            Ok(package) => package,
            Err(error) => {
                let result = match (&answer.completeness, error) {
                    (Completeness::OverLimit(limit), _) => Self::unusable(format!("it is over {limit} bytes")),
                    (Completeness::CutOff(_), _) | (Completeness::UntilClose, PackageError::CutOff) => {
                        Self::unknown("the reply was cut off")
                    }
                    _ if answer.body.is_empty() => Self::of_status(&answer),
                    (_, error) => Self::unusable(error),
                };
                return Self { received: Some(answer.body), ..result };
            }
        };
        let mut result = Self::of_answer(&Answer { body: envelope.clone(), ..answer }, charset.as_deref(), operation);
        if let Some(reply) = &mut result.reply {
            reply.attachments = attachments;
            // Faults are exempt: one can come from in front of the service that signs.
            if let Some(Err(error)) = signing.map(|signing| signing.check(&envelope, charset.as_deref())) {
                result = Self::unusable(format!("{error}; check hub_certificate"));
            }
        }
        Self { received: Some(envelope), charset, ..result }
    }

    /// The body decides, whatever the HTTP status, unless it is not SOAP.
    fn of_answer(answer: &Answer, charset: Option<&str>, operation: &Operation) -> Self {
        let document = match &answer.completeness {
            Completeness::Whole | Completeness::UntilClose => Some(Element::parse_with_charset(&answer.body, charset)),
            Completeness::CutOff(_) | Completeness::OverLimit(_) => None,
        };
        match (document, &answer.completeness) {
            (Some(Ok(document)), _) if document.name == "Envelope" => Self::of_envelope(document, operation),
            _ if !soap::starts_as_envelope(&answer.body) => Self::of_status(answer),
            (_, Completeness::OverLimit(limit)) => Self::unusable(format!("it is over max_reply_bytes ({limit})")),
            (_, Completeness::CutOff(why)) => Self::unknown(format!("the reply was cut off: {why}")),
            (_, Completeness::UntilClose) if !answer.body.trim_ascii_end().ends_with(b"Envelope>") => {
                Self::unknown("the reply was cut off: the connection closed")
            }
            (Some(Err(error)), _) => Self::unusable(error),
            _ => Self::of_status(answer),
        }
    }

    fn of_status(answer: &Answer) -> Self {
        let status = answer.status;
        let what = match &answer.completeness {
            Completeness::CutOff(_) => "a reply that was cut off",
            _ if answer.body.is_empty() => "an empty reply",
            _ => "a reply that is not SOAP",
        };
        let detail = format!("HTTP {status} with {what}");
        match status.as_u16() {
            502..=504 => Self::failure(Outcome::Timeout, Cause::Unavailable, detail),
            300..=399 => Self::failure(
                Outcome::Refused,
                Cause::Http,
                format!("HTTP {status}; redirects are not followed, so correct the url"),
            ),
            400..=499 if !matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) => {
                Self::failure(
                    Outcome::Refused,
                    Cause::Http,
                    detail + "; check the url, the service's path and the certificate",
                )
            }
            _ => Self::failure(Outcome::Timeout, Cause::Http, detail),
        }
    }

    fn of_envelope(envelope: Element, operation: &Operation) -> Self {
        match soap::open(envelope) {
            Err(error) => Self::unusable(error),
            Ok(Body::Fault(fault)) => Self::of_fault(fault),
            Ok(Body::Message(message)) if operation.reply().names(&message) => Self::of_reply(&message, operation),
            Ok(Body::Message(Element { name, namespace, .. })) => {
                let expected = operation.reply();
                Self::unusable(format!(
                    "its body element is {name:.100} in {namespace:.200}, not {} in {}; check the path and the WSDL's version",
                    expected.name(),
                    expected.namespace()
                ))
            }
        }
    }

    fn of_fault(fault: Fault) -> Self {
        let short = |text: String| text.chars().take(MAX_FAULT_CHARACTERS).collect();
        let fault = Fault { code: fault.code, text: short(fault.text), details: fault.details.map(short) };
        let outcome = Outcome::Fault(fault.code);
        Self {
            trouble: Some(Trouble { cause: Cause::Fault, detail: fault.to_string(), fault: Some(fault) }),
            ..Self::bare(outcome)
        }
    }

    fn of_reply(message: &Element, operation: &Operation) -> Self {
        let violations = operation.reply().validate(message).into_iter().take(MAX_SCHEMA_WARNINGS);
        let Marks { correlation_id, dossiers, .. } = Marks::of(message);
        let mut reply = Reply {
            rejections: Vec::new(),
            warnings: violations
                .map(|found| format!("the reply breaks its schema: {}: {}", found.path, found.cause))
                .collect(),
            correlation_id,
            dossiers: Vec::new(),
            subscription_status: None,
            page: None,
            attachments: Vec::new(),
        };
        if operation.is_poll() {
            // A rejection that is an item concerns an earlier request; any other refuses the poll itself.
            let items = operation.items(message);
            let refusals = page_items(message).filter(|part| items.is_empty() || is_refusal(part));
            reply.rejections = refusals.flat_map(Rejection::all_in).collect();
            reply.page = Some(items.into_iter().map(Item::of_result).collect());
        } else {
            reply.rejections = Rejection::all_in(message);
            reply.dossiers = dossiers;
            reply.subscription_status =
                message.text_at(&["Subscription", "SubscriptionStatus", "Reason"]).map(str::to_owned);
        }
        let outcome = if reply.rejections.is_empty() { Outcome::Reply } else { Outcome::Rejection };
        Self { reply: Some(reply), ..Self::bare(outcome) }
    }
}

/// The items of a stored page, also when its poll's WSDL is gone.
pub fn items_of<'a>(catalogue: &Catalogue, poll: &Task, reply: &'a Element) -> Vec<&'a Element> {
    match catalogue.operation(&poll.operation, Some(&poll.lane.service)) {
        Ok(operation) => operation.items(reply),
        Err(_) => page_items(reply).filter(|item| !is_refusal(item)).collect(),
    }
}

fn is_refusal(item: &Element) -> bool {
    item.name == "EDSN_SimpleRejection"
}
