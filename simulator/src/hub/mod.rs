//! The hub without its socket: a request goes in, and what to put on the wire comes out.

mod memory;
mod reading;
mod replies;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use edsn_schemas::{Catalogue, Fault, FaultCode, soap};
use http::StatusCode;
use jiff::Timestamp;
use memory::{Key, Memory, Remembered};
use reading::{Call, Reading};
use replies::Replies;
use tokio::sync::Notify;

use crate::ledger::Book;
use crate::{Effect, Entry, Ledger, Script, Step, Violation};

const END_OF_SESSION: FaultCode = FaultCode(6);

pub(crate) struct Hub {
    catalogue: Arc<Catalogue>,
    not_idempotent: Vec<String>,
    replies: Replies,
    state: Mutex<State>,
    recorded: Notify,
}

/// A whole HTTP request.
pub(crate) struct Request<'a> {
    pub connection: u64,
    /// The subject of the client's certificate, under TLS.
    pub subject: Option<&'a str>,
    pub path: &'a str,
    pub soap_action: Option<&'a str>,
    pub body: Bytes,
}

/// What the server must do about a request.
pub(crate) struct Verdict {
    pub step: Step,
    /// `None` when the step answers nothing.
    pub answer: Option<Answer>,
    /// The `down` that follows this step.
    pub outage: Option<Duration>,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub body: Bytes,
}

struct State {
    script: Script,
    memory: Memory,
    book: Book,
}

impl Hub {
    pub(crate) fn new(catalogue: Arc<Catalogue>, not_idempotent: Vec<String>, ledger_size: usize) -> Self {
        let state = State { script: Script::default(), memory: Memory::default(), book: Book::new(ledger_size) };
        Self { catalogue, not_idempotent, replies: Replies::new(), state: Mutex::new(state), recorded: Notify::new() }
    }

    /// Replaces the script, and returns the outage that it starts with.
    pub(crate) fn set_script(&self, mut script: Script) -> Option<Duration> {
        let outage = script.take_outage();
        self.state().script = script;
        outage
    }

    pub(crate) fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    pub(crate) fn ledger(&self) -> Ledger {
        self.state().book.snapshot()
    }

    pub(crate) async fn wait_for_requests(&self, count: u64) {
        loop {
            let recorded = self.recorded.notified();
            if self.state().book.requests() >= count {
                return;
            }
            recorded.await;
        }
    }

    /// Reading the request and making the reply happen outside the hub's lock.
    pub(crate) fn handle(&self, request: Request) -> Verdict {
        let time = Timestamp::now();
        let mut reading = Reading::of(&request, &self.catalogue);
        let key = Key::new(reading.sender.as_deref(), reading.message_id.as_deref());
        let content = reading.call.as_ref().ok().map(Call::fingerprint);
        let (step, outage, remembered) = {
            let mut state = self.state();
            let remembered = key.zip(content).map(|(key, content)| state.memory.recall(key, content));
            (state.script.take_step(), state.script.take_outage(), remembered)
        };
        if remembered.as_ref().is_some_and(|remembered| Some(remembered.content) != content) {
            reading.violations.push(Violation::OtherContent);
        }
        let (effect, answer) = self.apply(&step, &reading.call, remembered.as_deref());
        self.record(Entry {
            time,
            connection: request.connection,
            service: reading.operation.as_ref().map(|operation| operation.service().to_owned()),
            operation: reading.operation.as_ref().map(|operation| operation.name().to_owned()),
            sender: reading.sender,
            message_id: reading.message_id,
            correlation_id: reading.correlation_id,
            path: request.path.to_owned(),
            soap_action: request.soap_action.map(str::to_owned),
            step: step.clone(),
            effect,
            refusal: reading.call.err(),
            violations: reading.violations,
            request: request.body,
            reply: answer.as_ref().map(|answer| answer.body.clone()),
        });
        Verdict { step, answer, outage }
    }

    fn apply(&self, step: &Step, call: &Result<Call, Fault>, known: Option<&Remembered>) -> (Effect, Option<Answer>) {
        let scripted = |code| Some(Answer::fault(&Fault::standard(code, None)));
        let process = || match call {
            Ok(call) => self.process(call, known),
            Err(refusal) => (Effect::None, Answer::fault(refusal)),
        };
        match (step, call) {
            (Step::TimeoutBefore | Step::ResetBefore, _) => (Effect::None, None),
            (Step::TimeoutAfter | Step::ResetAfter, _) => (process().0, None),
            (Step::Fault(END_OF_SESSION), _) => (process().0, scripted(END_OF_SESSION)),
            (Step::Fault(code), _) => (Effect::None, scripted(*code)),
            (Step::Http(status), _) => (Effect::None, Some(Answer::proxy_page(*status))),
            (Step::Reject(code), Ok(call)) => (Effect::None, Some(self.reject(call, code, known))),
            (Step::Ok | Step::Delay(_) | Step::Truncate | Step::Drip(_) | Step::Reject(_), _) => {
                let (effect, answer) = process();
                (effect, Some(answer))
            }
        }
    }

    fn process(&self, call: &Call, known: Option<&Remembered>) -> (Effect, Answer) {
        let mut effect = Effect::Replayed;
        let mut take_effect = || {
            effect = Effect::TookEffect;
            Bytes::from(soap::envelope(&self.replies.accept(call)))
        };
        // Of two copies that arrive together, one makes the reply and the other waits for it.
        let body = match known.filter(|_| self.is_idempotent(call)) {
            Some(known) => known.reply.get_or_init(take_effect).clone(),
            None => take_effect(),
        };
        (effect, Answer::reply(body))
    }

    fn reject(&self, call: &Call, code: &str, known: Option<&Remembered>) -> Answer {
        let Some(rejection) = self.replies.reject(call, code) else {
            let text = format!("The script says reject:{code}, but a {} reply has no rejection", call.operation.name());
            return Answer::fault(&Fault { code: None, text, details: None });
        };
        let body = Bytes::from(soap::envelope(&rejection));
        if let Some(known) = known {
            known.reply.get_or_init(|| body.clone());
        }
        Answer::reply(body)
    }

    fn is_idempotent(&self, call: &Call) -> bool {
        !self.not_idempotent.iter().any(|service| service.eq_ignore_ascii_case(call.operation.service()))
    }

    fn record(&self, entry: Entry) {
        if entry.refusal.is_some() || !entry.violations.is_empty() {
            tracing::warn!("{entry}");
        } else {
            tracing::info!("{entry}");
        }
        let entry = Arc::new(entry);
        let mut state = self.state();
        state.book.push(entry);
        while let Some(evicted) = state.book.evict() {
            state.memory.release(&evicted);
        }
        drop(state);
        self.recorded.notify_waiters();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Answer {
    fn reply(body: Bytes) -> Self {
        Self { status: StatusCode::OK, content_type: soap::CONTENT_TYPE, body }
    }

    fn fault(fault: &Fault) -> Self {
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, ..Self::reply(fault.envelope().into()) }
    }

    fn proxy_page(status: u16) -> Self {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        let page = format!("<!DOCTYPE html>\n<html><title>{status}</title><body><h1>{status}</h1><hr></body></html>\n");
        Self { status, content_type: "text/html; charset=utf-8", body: page.into() }
    }
}
