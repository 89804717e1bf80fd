//! The record of every request and what came of it.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use edsn_schemas::Fault;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Step;

/// The ledger at one moment.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Ledger {
    /// Oldest first.
    pub entries: Vec<Arc<Entry>>,
    /// How many older entries were dropped to keep within the ledger's size, or were not asked for.
    pub evicted: u64,
    pub totals: Totals,
}

/// Counts of requests since the start or the last reset, evicted ones included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Totals {
    pub requests: u64,
    pub effects: u64,
    pub replays: u64,
    pub refusals: u64,
    /// Requests with at least one.
    pub violations: u64,
}

/// One request. A field is `None` when the request did not have it or could not be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// When it had arrived whole.
    pub time: Timestamp,
    /// The connection that it came over, counted from 1.
    pub connection: u64,
    pub service: Option<String>,
    pub operation: Option<String>,
    /// The header's SenderID.
    pub sender: Option<String>,
    pub message_id: Option<String>,
    pub correlation_id: Option<String>,
    pub path: String,
    /// As it was sent, with its quotes.
    pub soap_action: Option<String>,
    pub step: Step,
    /// The scenario's rule that matched, such as `rule 2`.
    pub rule: Option<String>,
    /// Whether chaos drew the step.
    pub by_chaos: bool,
    /// Why no rule matched, or why the rule's reply could not be made.
    pub note: Option<String>,
    pub effect: Effect,
    /// The fault that the request itself earned, by being invalid or from the wrong party.
    pub refusal: Option<Fault>,
    pub violations: Vec<Violation>,
    /// The HTTP body.
    #[serde(with = "crate::saved::bytes")]
    pub request: Bytes,
    /// The HTTP body of the answer, whole even if the step cuts it off. `None` for silence or a reset.
    #[serde(with = "crate::saved::optional_bytes")]
    pub reply: Option<Bytes>,
}

/// What a request did at the hub.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// The hub processed it.
    TookEffect,
    /// The hub had answered this MessageID before, and did not process it again.
    Replayed,
    /// Nothing changed.
    None,
}

/// A client's mistake that does not keep the hub from answering.
#[derive(
    Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Violation {
    #[error("this MessageID came before with other content; give a new request a new MessageID")]
    OtherContent,
    #[error("the SOAPAction should be {expected:?}")]
    WrongSoapAction { expected: String },
    #[error("the path should be {expected}")]
    WrongPath { expected: String },
    #[error("the CorrelationID is missing; the hub gave this process {expected}")]
    MissingCorrelationId { expected: String },
    #[error("the CorrelationID should be {expected}, which the hub gave this process")]
    WrongCorrelationId { expected: String },
}

impl Ledger {
    /// How many of the entries took effect.
    pub fn effects(&self) -> usize {
        self.entries.iter().filter(|entry| entry.effect == Effect::TookEffect).count()
    }

    /// How many requests have arrived, evicted ones included.
    pub fn requests(&self) -> u64 {
        self.evicted + self.entries.len() as u64
    }
}

/// One line, without the message's content.
impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let operation = self.operation.as_deref().unwrap_or("unknown request");
        let (sender, message_id) = (OneLine(self.sender.as_deref()), OneLine(self.message_id.as_deref()));
        write!(formatter, "{operation} from {sender}, MessageID {message_id}: {}, {}", self.step, self.effect)?;
        let remarks = [self.rule.as_deref(), self.by_chaos.then_some("by chaos"), self.note.as_deref()];
        remarks.into_iter().flatten().try_for_each(|remark| write!(formatter, "; {}", OneLine(Some(remark))))?;
        if let Some(refusal) = &self.refusal {
            write!(formatter, "; refused with {}", OneLine(Some(&refusal.to_string())))?;
        }
        self.violations.iter().try_for_each(|violation| write!(formatter, "; violation: {violation}"))
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::TookEffect => "took effect",
            Self::Replayed => "replayed",
            Self::None => "no effect",
        })
    }
}

impl Entry {
    pub(crate) fn size(&self) -> usize {
        let head = self.path.len() + self.soap_action.as_ref().map_or(0, String::len);
        head + self.request.len() + self.reply.as_ref().map_or(0, Bytes::len)
    }
}

/// A client's text, cut short and kept from breaking a log line.
pub(crate) struct OneLine<'a>(pub Option<&'a str>);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let characters = self.0.unwrap_or("(none)").chars().take(400);
        formatter.write_str(&characters.map(|c| if c.is_control() { ' ' } else { c }).collect::<String>())
    }
}
