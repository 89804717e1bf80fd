//! What follows an attempt: EDSN's table, and our rules where that is silent.

use edsn_schemas::FaultCode;

use super::attempt::OutcomeKind;
use super::policy::{FaultAction, RetryPolicy};
use super::task::TaskState;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Reply,
    Rejection,
    /// Provably not delivered.
    ConnectionFailure,
    /// Any outcome that leaves it unknown whether the hub processed the request.
    Timeout,
    Fault(Option<FaultCode>),
    /// A redirect or a 4xx, which sending again cannot change.
    Refused,
    /// A whole SOAP reply that cannot be used, and that the hub would repeat.
    Unusable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub state: TaskState,
    pub id: IdFate,
    pub reason: &'static str,
}

/// What becomes of the attempt's MessageID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdFate {
    Answered,
    /// It certainly took no effect.
    Dropped,
    /// It is in doubt, so the next attempt resends it.
    Kept,
    /// It is in doubt and will not be resent: a possible duplicate.
    GivenUp,
}

/// `in_doubt` says that an earlier attempt with this MessageID may have taken effect.
pub fn decide(outcome: Outcome, in_doubt: bool, policy: &RetryPolicy) -> Decision {
    use FaultAction::{RetryNewId, RetrySameId};
    use IdFate::{Answered, Dropped, GivenUp, Kept};
    use Outcome::{ConnectionFailure, Fault, Refused, Rejection, Reply, Timeout, Unusable};
    use TaskState::{Error, Pending, Ready, Rejected};

    let action = if let Fault(Some(code)) = outcome { policy.faults.get(&code).copied() } else { None };
    let (state, id, reason) = match (outcome, action) {
        (Reply, _) => (Ready, Answered, "the hub answered"),
        (Rejection, _) => (Rejected, Answered, "the hub answered with a rejection"),

        (ConnectionFailure, _) if in_doubt => (Pending, Kept, "same MessageID: an earlier attempt is still in doubt"),
        (ConnectionFailure, _) => (Pending, Dropped, "new MessageID: the request did not reach the hub"),

        (Timeout, _) | (_, Some(RetrySameId)) if !policy.idempotent => {
            (Pending, GivenUp, "new MessageID: this service does not replay, so this is a possible duplicate")
        }
        (Timeout, _) => (Pending, Kept, "same MessageID: the hub may have processed it, and then replays its reply"),
        (_, Some(RetrySameId)) => (Pending, Kept, "same MessageID: the hub could not return its reply, and replays it"),

        (_, Some(RetryNewId)) if in_doubt => (
            Pending,
            GivenUp,
            "new MessageID: the fault asks for one; the old one was in doubt, so this is a possible duplicate",
        ),
        (_, Some(RetryNewId)) => (Pending, Dropped, "new MessageID: the hub did not process the request"),

        (Unusable, _) => (Error, Kept, "stopped: the hub would repeat this reply; a retry keeps the MessageID"),
        (Fault(None), _) => {
            (Error, Kept, "stopped: without a code it is unknown what the hub did; a retry keeps the MessageID")
        }
        (Fault(_) | Refused, _) if in_doubt => {
            (Error, Kept, "stopped: resending cannot help; a retry keeps the MessageID in doubt")
        }
        (Fault(_) | Refused, _) => (Error, Dropped, "stopped: resending cannot help; a retry gets a new MessageID"),
    };
    Decision { state, id, reason }
}

/// Where a poll would give up a MessageID in doubt. The hub may hold a page under that ID, and replays it.
pub fn decide_for_lost_page(is_recovery: bool, is_last_try: bool) -> Decision {
    let (state, id, reason) = match (is_recovery, is_last_try) {
        (false, _) => {
            (TaskState::Pending, IdFate::Dropped, "new MessageID: a task of its own asks for the one in doubt")
        }
        (true, false) => (TaskState::Pending, IdFate::Kept, "same MessageID: the hub may hold a page under it"),
        (true, true) => {
            (TaskState::Error, IdFate::Kept, "stopped: the page does not come; a retry keeps the MessageID")
        }
    };
    Decision { state, id, reason }
}

impl Outcome {
    pub fn kind(self) -> OutcomeKind {
        match self {
            Self::Reply => OutcomeKind::Reply,
            Self::Rejection => OutcomeKind::Rejection,
            Self::ConnectionFailure => OutcomeKind::ConnectionFailure,
            Self::Timeout => OutcomeKind::Timeout,
            Self::Fault(_) => OutcomeKind::Fault,
            Self::Refused => OutcomeKind::Refused,
            Self::Unusable => OutcomeKind::Unusable,
        }
    }
}
