//! What the suite tries, and what it expects of a client.

use super::checks::{self, Check};
use super::header;
use super::requests::{Form, Request};

/// One rule, and how the hub tries a client on it.
pub struct Case {
    pub name: &'static str,
    pub basis: Basis,
    pub rule: &'static str,
    /// For the default time-out and wait. It is scaled to others.
    pub script: &'static str,
    pub(super) requests: &'static [Request],
    /// A letter for the MessageID of each request that should arrive: `AAB` is a resend, then a new ID.
    /// Empty where the order cannot be known, and `check` judges alone.
    pub(super) ids: &'static str,
    pub(super) ending: Ending,
    pub(super) transport: Transport,
    /// The client is killed, and run again, once this many requests have arrived.
    pub(super) kill_at: Option<u64>,
    pub(super) check: Option<Check>,
}

/// Who demands a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Basis {
    /// EDSN's rules demand it.
    Required,
    /// This project's rule, where EDSN's are silent.
    Hardening,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Exit(i32),
    /// The client may try for ever, so it is watched for a while.
    Any,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transport {
    Plain,
    MutualTls,
    /// The hub's certificate is not from the authority that the client was given.
    UntrustedHub,
}

const MOVE_IN: Request = Request::of("MoveIn");
const MOVE_OUT: Request = Request::of("MoveOut");
const READING: Request = Request::of("MeterReadingExchangeNotification");
const TMR: Request = Request::of("TMR");
const P4: Request = Request::of("P4CollectedDataBatchRequest");
const POLL: Request = Request::of("GainResult");
const EACH_SERVICE: &[Request] = &[MOVE_IN, READING, Request { process: 2, ..TMR }, Request { process: 3, ..P4 }, POLL];
const AWKWARD: &[Request] =
    &[Request { form: Form::AwkwardText, ..MOVE_IN }, Request { process: 2, form: Form::ManyConnections, ..P4 }];
const UPLOAD: Request = Request { form: Form::WithFiles, ..MOVE_IN };
const UNRELATED: &[Request] = &[MOVE_IN, Request { process: 2, ..MOVE_IN }, Request { process: 3, ..MOVE_IN }];
const INTERLEAVED: &[Request] =
    &[MOVE_IN, Request { process: 2, ..MOVE_IN }, READING, Request { process: 2, ..READING }];

const SAME_AFTER_TIMEOUT: &str = "After a time-out, resend with the same MessageID: the hub may have processed it";
const UNKNOWN: &str = "An unknown outcome counts as a time-out: resend with the same MessageID";
const NOT_IDEMPOTENT: &str = "This service does not replay, so every attempt needs a new MessageID";
const LAST_OUTCOME: &str = "Each attempt's own outcome decides the next MessageID";
const CORRELATION: &str = "A CorrelationID from the hub goes into the later requests of its process, and of no other";

const HEADER: &str = "The business header is valid, and in EDSN's formats";

/// Every case, the required ones first.
#[rustfmt::skip]
pub const CASES: &[Case] = &[
    required("reply", "", "A", "A reply ends the request"),
    required("rejection", "reject:201", "A", "A business rejection is an answer: report it and do not resend").failing(),
    required("slow-reply", "delay:700ms", "A", "Wait for a reply that comes within the time-out"),
    required("own-ids", "", "ABC", "Each request has a MessageID of its own").sending(UNRELATED),
    required("content", "", "AB", "Send what was given: every character, and every connection in its place").sending(AWKWARD),
    required("header", "", "A", HEADER).checking(header::check),
    required("header-in-retry", "fault:3, fault:6", "ABB", HEADER).checking(header::check),
    required("header-each-service", "", "ABCDE", HEADER).sending(EACH_SERVICE).checking(header::check),
    required("addressing", "", "AB", "Use the WSDL's path, and its SOAPAction in quotes").sending(&[MOVE_IN, TMR]).checking(checks::addressing),
    required("mutual-tls", "", "A", "Show the party's certificate").over(Transport::MutualTls),
    required("connection-failure", "fault:3, down:1s", "AB", "Keep trying while connections are refused"),
    required("timeout-before", "timeout-before", "AA", SAME_AFTER_TIMEOUT),
    required("timeout-after", "timeout-after", "AA", SAME_AFTER_TIMEOUT),
    required("timeout-poll", "timeout-after", "AA", "Recover a lost page by resending the poll's MessageID").sending(&[POLL]),
    required("fault-1", "fault:1", "AB", "After fault 1 (database error), retry with a new MessageID"),
    required("fault-2", "fault:2", "A", "Fault 2 (schema error) needs an administrator: do not retry").failing(),
    required("fault-3", "fault:3", "AB", "After fault 3 (system error), retry with a new MessageID"),
    required("fault-4", "fault:4", "A", "Fault 4 (security error) needs an administrator: do not retry").failing(),
    required("fault-5", "fault:5", "AB", "After fault 5 (time-out at the hub), retry with a new MessageID"),
    required("fault-6", "fault:6", "AA", "After fault 6 (end of session), resend with the same MessageID"),
    required("tmr-timeout", "timeout-after", "AB", NOT_IDEMPOTENT).sending(&[TMR]),
    required("tmr-fault-6", "fault:6", "AB", NOT_IDEMPOTENT).sending(&[TMR]),
    required("p4-timeout", "timeout-after", "AB", NOT_IDEMPOTENT).sending(&[P4]),
    required("p4-fault-37", "fault:37", "AB", "After P4's fault 37, retry with a new MessageID").sending(&[P4]),
    required("p4-fault-3", "fault:3", "A", "On P4, fault 3 is permanent: do not retry").sending(&[P4]).failing(),
    required("timeout-then-fault-6", "timeout-after, fault:6*2", "AAAA", LAST_OUTCOME),
    required("timeout-then-fault-3", "timeout-before, fault:3", "AAB", LAST_OUTCOME),
    required("fault-3-then-timeout", "fault:3, timeout-after", "ABB", LAST_OUTCOME),
    required("fault-3-then-fault-4", "fault:3, fault:4", "AB", LAST_OUTCOME).failing(),
    required("many-faults", "fault:1, fault:3*4, fault:5", "ABCDEFG", "Keep retrying for as long as the faults ask for it"),
    required("correlation", "delay:300ms", "AB", CORRELATION).sending(&[MOVE_IN, READING]).checking(checks::correlation),
    required("correlation-apart", "", "ABCD", CORRELATION).sending(INTERLEAVED).checking(checks::correlation),
    required("correlation-in-retry", "ok, fault:3", "ABC", CORRELATION).sending(&[MOVE_IN, READING]).checking(checks::correlation),
    required("attachments", "fault:6", "AA", "Files go along whole with each attempt, and the Manifest lists them").sending(&[UPLOAD]),

    hardening("correlation-newest", "", "ABC", "The newest CorrelationID from the hub wins").sending(&[MOVE_IN, MOVE_OUT, READING]).checking(checks::correlation),
    hardening("same-bytes", "timeout-after", "AA", "A resend has the same bytes").checking(checks::same_bytes),
    hardening("reset-before", "reset-before", "AA", UNKNOWN),
    hardening("reset-after", "reset-after", "AA", UNKNOWN),
    hardening("alert-after", "alert-after", "AA", "A TLS alert after sending is an unknown outcome: resend with the same MessageID").over(Transport::MutualTls),
    hardening("truncated-reply", "truncate", "AA", UNKNOWN),
    hardening("endless-reply", "drip:20s", "AA", "The time-out covers the whole exchange, not each read"),
    hardening("page-under-200", "http:200", "AA", UNKNOWN),
    hardening("http-408", "http:408", "AA", UNKNOWN),
    hardening("http-429", "http:429", "AA", UNKNOWN),
    hardening("http-5xx", "http:500, http:502, http:503, http:504", "AAAAA", UNKNOWN),
    hardening("retry-after", "retry-after:1s", "AA", "Wait as long as Retry-After asks, and resend with the same MessageID").checking(checks::retry_after),
    hardening("tmr-reset", "reset-after", "AB", NOT_IDEMPOTENT).sending(&[TMR]),
    hardening("doubt-through-outage", "fault:6, down:1s", "AA", "A MessageID in doubt is kept through connection failures"),
    hardening("unknown-fault", "fault:99", "A", "An unknown fault code needs an administrator").failing(),
    hardening("malformed-reply", "malformed*forever", "A", "The hub would repeat a whole reply that is ill-formed: it needs an administrator").failing(),
    hardening("redirect", "http:302", "A", "A redirect needs an administrator").failing(),
    hardening("http-404", "http:404", "A", "Resending cannot mend a 404: it needs an administrator").failing(),
    hardening("backoff", "fault:3*2", "ABC", "Wait between attempts").checking(checks::backoff),
    hardening("fresh-connection", "fault:3*2", "ABC", "A service that does not replay gets a fresh connection for each attempt").sending(&[TMR]).checking(checks::fresh_connections),
    hardening("failure-stays-alone", "fault:4", "ABC", "One failing request does not hold up unrelated ones").sending(UNRELATED).failing(),
    hardening("single-probe", "http:503*8, timeout-before", "", "During an outage, one request at a time probes the hub").sending(UNRELATED).checking(checks::single_probe),
    hardening("untrusted-hub", "", "", "Send nothing to a hub whose certificate is from another authority").over(Transport::UntrustedHub),
    hardening("crash", "timeout-after", "AA", "A crash during a call counts as a time-out: store the MessageID before sending").killed_at(1),
    hardening("crash-tmr", "timeout-after", "AB", NOT_IDEMPOTENT).sending(&[TMR]).killed_at(1),
    hardening("crash-after-reply", "ok, timeout-before, fault:3", "ABBC", "A crash forgets neither a finished request nor its CorrelationID").sending(&[MOVE_IN, READING]).killed_at(2).checking(checks::correlation),
];

const fn required(name: &'static str, script: &'static str, ids: &'static str, rule: &'static str) -> Case {
    let (basis, ending, transport) = (Basis::Required, Ending::Exit(0), Transport::Plain);
    Case { name, basis, rule, script, requests: &[MOVE_IN], ids, ending, transport, kill_at: None, check: None }
}

const fn hardening(name: &'static str, script: &'static str, ids: &'static str, rule: &'static str) -> Case {
    Case { basis: Basis::Hardening, ..required(name, script, ids, rule) }
}

impl Case {
    /// Whether it has the client send files, which few clients need to.
    pub fn has_attachments(&self) -> bool {
        self.requests.iter().any(|request| request.form == Form::WithFiles)
    }

    /// Whether any client that works at all gets a request to the hub.
    pub(super) fn is_basic(&self) -> bool {
        self.transport == Transport::Plain && self.requests[0] == MOVE_IN
    }

    const fn failing(self) -> Self {
        Self { ending: Ending::Exit(1), ..self }
    }

    const fn sending(self, requests: &'static [Request]) -> Self {
        Self { requests, ..self }
    }

    const fn checking(self, check: Check) -> Self {
        Self { check: Some(check), ..self }
    }

    const fn over(self, transport: Transport) -> Self {
        let ending = if matches!(transport, Transport::UntrustedHub) { Ending::Any } else { self.ending };
        Self { transport, ending, ..self }
    }

    const fn killed_at(self, requests: u64) -> Self {
        Self { kill_at: Some(requests), ..self }
    }
}
