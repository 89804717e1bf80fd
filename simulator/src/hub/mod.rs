//! The hub without its socket: a request goes in, and what to put on the wire comes out.

mod answer;
mod director;
mod memory;
mod reading;
mod replies;
mod signing;
mod state_file;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub(crate) use answer::Answer;
use bytes::Bytes;
use director::{Direction, Director};
use edsn_schemas::{Attachment, Catalogue, Element, Fault, FaultCode, PartyId, soap};
use jiff::Timestamp;
use memory::{Key, Memory, Remembered};
use parking_lot::{Mutex, MutexGuard, RwLock};
use reading::{Call, Reading};
use replies::Replies;
use serde::{Deserialize, Serialize};
pub(crate) use signing::Signing;
pub(crate) use state_file::Orders;
use state_file::{Event, StateFile};
use tokio::sync::Notify;

use crate::book::{Book, PackedEntry, Snapshot};
use crate::chaos::Target;
use crate::market::{Market, Scripted};
use crate::packed::Packer;
use crate::scenario::Rule;
use crate::{
    Chaos, Effect, Entry, Facts, QueueError, RegisterError, Scenario, ScenarioError, Script, Step, Totals, Violation,
};

const END_OF_SESSION: FaultCode = FaultCode(6);

pub(crate) struct Hub {
    catalogue: Arc<Catalogue>,
    not_idempotent: Vec<String>,
    replies: Replies,
    signing: Option<Arc<Signing>>,
    state_file: Mutex<Option<StateFile>>,
    packer: Packer,
    state: Mutex<State>,
    /// Requests share it and a reset takes it alone, so no request is half forgotten.
    turn: RwLock<()>,
    arrived: Notify,
}

/// A whole HTTP request.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub connection: u64,
    /// The subject of the client's certificate, if it needs one.
    pub subject: Option<String>,
    pub path: String,
    pub soap_action: Option<String>,
    pub content_type: String,
    #[serde(with = "crate::saved::bytes")]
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

struct State {
    director: Director,
    memory: Memory,
    book: Book,
}

impl Hub {
    pub(crate) fn new(
        catalogue: Arc<Catalogue>,
        not_idempotent: Vec<String>,
        ledger_size: usize,
        market: Market,
        signing: Option<Arc<Signing>>,
    ) -> Self {
        let state = State { director: Director::default(), memory: Memory::default(), book: Book::new(ledger_size) };
        Self {
            catalogue,
            not_idempotent,
            replies: Replies::new(market),
            signing,
            state_file: Mutex::default(),
            packer: Packer::default(),
            state: Mutex::new(state),
            turn: RwLock::default(),
            arrived: Notify::new(),
        }
    }

    /// Replaces the script, and returns the outage that it starts with.
    pub(crate) fn set_script(&self, script: Script) -> Option<Duration> {
        self.recorded(|| Event::Script(script.clone()), |_| self.state().director.set_script(script.clone()))
    }

    /// What is left of it.
    pub(crate) fn script(&self) -> Script {
        self.state().director.script.clone()
    }

    pub(crate) fn set_scenario(&self, scenario: Scenario) -> Result<(), ScenarioError> {
        scenario.check(&self.catalogue)?;
        self.recorded(|| Event::Scenario(scenario.clone()), |_| self.state().director.set_scenario(scenario.clone()));
        Ok(())
    }

    pub(crate) fn set_chaos(&self, chaos: Option<Chaos>) {
        if let Some(chaos) = chaos {
            tracing::warn!("chaos is on; to repeat it, give {chaos}");
        }
        self.recorded(|| Event::Chaos(chaos), |_| self.state().director.set_chaos(chaos));
    }

    pub(crate) fn set_clock(&self, now: Timestamp) {
        self.recorded(|| Event::Clock(now), |_| self.market().set_clock(now));
    }

    pub(crate) fn set_facts(&self, facts: &Facts) -> Result<(), RegisterError> {
        self.recorded(|| Event::Facts(facts.clone()), |_| self.market().set_facts(facts.clone()))
    }

    pub(crate) fn queue_item(
        &self,
        party: &PartyId,
        receiver: Option<&PartyId>,
        operation: &str,
        item: Element,
    ) -> Result<(), QueueError> {
        let event = || Event::Item {
            party: party.clone(),
            receiver: receiver.cloned(),
            operation: operation.into(),
            item: item.clone(),
        };
        self.recorded(event, |_| self.market().queue_item(party, receiver, operation, item.clone()))
    }

    pub(crate) fn reset_market(&self) {
        self.recorded(|| Event::ResetMarket, |_| self.market().reset());
    }

    pub(crate) fn reset(&self) {
        self.recorded(
            || Event::Reset,
            |_| {
                let _turn = self.turn.write();
                let mut state = self.state();
                state.director.reset();
                state.memory = Memory::default();
                state.book.clear();
                self.market().reset();
            },
        );
    }

    pub(crate) fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    pub(crate) fn market(&self) -> &Market {
        &self.replies.market
    }

    pub(crate) fn ledger_after(&self, count: u64) -> Snapshot {
        self.state().book.after(count)
    }

    pub(crate) fn totals(&self) -> Totals {
        self.state().book.totals()
    }

    pub(crate) async fn wait_for_requests(&self, count: u64) {
        loop {
            let arrived = self.arrived.notified();
            if self.totals().requests >= count {
                return;
            }
            arrived.await;
        }
    }

    pub(crate) fn handle(&self, request: &Request) -> Verdict {
        self.recorded(|| Event::Request(request.clone()), |time| self.handle_at(request, time))
    }

    /// Reading the request and making the reply happen outside the hub's lock.
    fn handle_at(&self, request: &Request, time: Timestamp) -> Verdict {
        let _turn = self.turn.read();
        let mut reading = Reading::of(request, &self.catalogue, self.signing.as_deref());
        let key = Key::new(reading.sender.as_deref(), reading.message_id.as_deref());
        let content = reading.call.as_ref().ok().map(Call::fingerprint);
        let (mut direction, remembered) = self.direct(key, reading.call.as_ref().ok().zip(content));
        if remembered.as_ref().is_some_and(|remembered| Some(remembered.content) != content) {
            reading.violations.push(Violation::OtherContent);
        }
        // A resend cannot carry the CorrelationID that its own lost reply held.
        if let Some((call, content)) = reading.call.as_ref().ok().zip(content)
            && remembered.as_ref().is_none_or(|remembered| remembered.reply.get().is_none())
        {
            reading.violations.extend(self.market().dossiers.violation(&call.message, content));
        }
        let (effect, answer) = self.apply(&mut direction, &reading.call, remembered.as_deref());
        let Direction { step, outage, rule, by_chaos, note } = direction;
        let entry = Entry {
            time,
            connection: request.connection,
            service: reading.operation.as_ref().map(|operation| operation.service().to_owned()),
            operation: reading.operation.as_ref().map(|operation| operation.name().to_owned()),
            sender: reading.sender,
            message_id: reading.message_id,
            correlation_id: reading.correlation_id,
            path: request.path.clone(),
            soap_action: request.soap_action.clone(),
            step: step.clone(),
            rule: rule.map(|(rule, _)| rule.name.clone()),
            by_chaos,
            note,
            effect,
            refusal: reading.call.err(),
            violations: reading.violations,
            request: request.body.clone(),
            reply: answer.as_ref().map(|answer| answer.body.clone()),
        };
        self.record(entry, answer.as_ref(), key.filter(|_| remembered.is_some()));
        Verdict { step, answer, outage }
    }

    fn direct(&self, key: Option<Key>, valid: Option<(&Call, u64)>) -> (Direction, Option<Arc<Remembered>>) {
        let mut state = self.state();
        let remembered = key.zip(valid).map(|(key, (_, content))| state.memory.recall(key, content));
        let is_processed = remembered.as_ref().is_some_and(|known| known.is_processed.load(Ordering::Relaxed));
        let direction = state.director.direct(valid.map(|(call, content)| {
            let is_p4 = call.operation.is_p4();
            (call, content, Target { is_p4, is_idempotent: self.is_idempotent(call), is_processed })
        }));
        if let Some(known) = &remembered {
            known.is_processed.fetch_or(direction.step.reaches_hub(), Ordering::Relaxed);
        }
        (direction, remembered)
    }

    fn apply(
        &self,
        direction: &mut Direction,
        call: &Result<Call, Fault>,
        known: Option<&Remembered>,
    ) -> (Effect, Option<Answer>) {
        let scripted = |code| Some(Answer::fault(&Fault::standard(code, None)));
        let Direction { step, rule, note, .. } = direction;
        let mut process = || match call {
            Ok(call) => self.process(call, known, rule.as_ref(), note).unwrap_or_else(|text| {
                *note = Some(text.clone());
                (Effect::None, Answer::fault(&Fault { code: None, text, details: None }))
            }),
            Err(refusal) => (Effect::None, Answer::fault(refusal)),
        };
        match (&*step, call) {
            (Step::TimeoutBefore | Step::ResetBefore, _) => (Effect::None, None),
            (Step::TimeoutAfter | Step::ResetAfter | Step::AlertAfter, _) => (process().0, None),
            (Step::Fault(END_OF_SESSION), _) => (process().0, scripted(END_OF_SESSION)),
            (Step::Fault(code), _) => (Effect::None, scripted(*code)),
            (Step::Http(status), _) => (Effect::None, Some(Answer::proxy_page(*status))),
            (Step::RetryAfter(_), _) => (Effect::None, Some(Answer::proxy_page(503))),
            (Step::Malformed, _) => {
                let (effect, answer) = process();
                (effect, Some(answer.malformed()))
            }
            (Step::Reject(code), Ok(call)) => (Effect::None, Some(self.reject(call, code, known))),
            (Step::Ok | Step::Delay(_) | Step::Truncate | Step::Drip(_) | Step::Reject(_), _) => {
                let (effect, answer) = process();
                (effect, Some(answer))
            }
        }
    }

    /// It fails when the rule's template does.
    fn process(
        &self,
        call: &Call,
        known: Option<&Remembered>,
        rule: Option<&(Arc<Rule>, u64)>,
        note: &mut Option<String>,
    ) -> Result<(Effect, Answer), String> {
        let known = known.filter(|_| self.is_idempotent(call));
        let templated =
            rule.filter(|_| known.is_none_or(|known| known.reply.get().is_none())).and_then(|(rule, count)| {
                Some(rule.reply.as_ref()?.render(&call.operation, &call.message, *count, self.market().now()))
            });
        let templated = templated.transpose().map_err(|cause| format!("The scenario's reply failed: {cause}"))?;
        let mut effect = Effect::Replayed;
        let take_effect = || {
            let (reply, files);
            let accept = || self.replies.accept(call, &self.rejected_connections(call, rule, note));
            (effect, reply, files) = templated.map_or_else(accept, |reply| (Effect::TookEffect, reply, Vec::new()));
            self.answer(call, &reply, &files)
        };
        // Of two copies that arrive together, one makes the reply and the other waits for it.
        let answer = match known {
            Some(known) => known.reply.get_or_init(|| take_effect().pack(call.operation.name(), &self.packer)).unpack(),
            None => take_effect(),
        };
        Ok((effect, answer))
    }

    /// The rules for a batch's connections take their step only now, so that a fault or a replay uses none up.
    fn rejected_connections(
        &self,
        call: &Call,
        applied: Option<&(Arc<Rule>, u64)>,
        note: &mut Option<String>,
    ) -> Scripted {
        if !call.operation.is_batch() {
            return Scripted::new();
        }
        let rejections = self.state().director.reject_connections(call, applied.map(|(rule, _)| rule.number));
        let told = Vec::from_iter(
            rejections.iter().map(|(ean, (rule, code))| format!("{} rejects {ean} with {code}", rule.name)),
        );
        if !told.is_empty() {
            *note = Some(told.join(", "));
        }
        rejections.into_iter().map(|(ean, (_, code))| (ean, code)).collect()
    }

    fn reject(&self, call: &Call, code: &str, known: Option<&Remembered>) -> Answer {
        let Some(rejection) = self.replies.reject(call, code) else {
            let text = format!("The script says reject:{code}, but a {} reply has no rejection", call.operation.name());
            return Answer::fault(&Fault { code: None, text, details: None });
        };
        let answer = self.answer(call, &rejection, &[]);
        if let Some(known) = known {
            known.reply.get_or_init(|| answer.pack(call.operation.name(), &self.packer));
        }
        answer
    }

    /// A reply is signed as its request was.
    fn answer(&self, call: &Call, reply: &Element, files: &[Attachment]) -> Answer {
        let signed =
            self.signing.as_ref().zip(call.signed).map(|(hub, algorithm)| hub.signer.envelope(reply, algorithm));
        match signed.unwrap_or_else(|| Ok(soap::envelope(reply))) {
            Ok(envelope) => Answer::reply(envelope, files),
            Err(error) => Answer::fault(&Fault { code: None, text: error.to_string(), details: None }),
        }
    }

    fn is_idempotent(&self, call: &Call) -> bool {
        !self.not_idempotent.iter().any(|service| service.eq_ignore_ascii_case(call.operation.service()))
    }

    fn record(&self, entry: Entry, answer: Option<&Answer>, recalled: Option<Key>) {
        if entry.refusal.is_some() || entry.note.is_some() || !entry.violations.is_empty() {
            tracing::warn!("{entry}");
        } else {
            tracing::info!("{entry}");
        }
        let reply = answer.map(|answer| answer.packed_body(entry.operation.as_deref(), &self.packer));
        let entry = PackedEntry::of(entry, reply, &self.packer);
        let mut state = self.state();
        let evicted = state.book.push(entry);
        state.memory.follow_ledger(recalled, evicted);
        drop(state);
        self.arrived.notify_waiters();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}
