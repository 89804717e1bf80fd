//! One try of a route that acts outside the store, and what follows it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use minijinja::Value;

use super::item_calls::ItemCalls;
use crate::model::{Backoff, Body, BodyId, Delay, ItemKey, Job, JobId, RouteRun, RouteState, digest, time};
use crate::profiles::{Action, Call, Content, Engine, Failure, Outlet, Payload, Profile, Receipt, Sent};
use crate::queue::{Effect, Node, Step};

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(30) };

/// What a step has left to be done outside.
pub struct OutsideCall {
    pub caller: Caller,
    pub work: Calls,
}

pub enum Calls {
    One(Call),
    Each(Box<ItemCalls>),
}

/// Makes the calls of one route of one job.
pub struct Caller {
    pub engine: Arc<Engine>,
    pub profile: Arc<Profile>,
    pub route: usize,
    job: JobId,
    is_test: bool,
    uses_test_targets: bool,
    input: Payload,
    /// What the job's routes have written.
    written: Vec<String>,
}

impl OutsideCall {
    pub async fn make(self, node: &Node, Step { job, effects }: &mut Step) {
        let Self { caller, work } = self;
        let is_done = match work {
            Calls::One(call) => {
                effects.extend(caller.make(&call, None, &mut job.routes[caller.route]).await.map(Effect::Keep));
                true
            }
            Calls::Each(calls) => calls.make(&caller, node, job).await,
        };
        let (run, now) = (&job.routes[caller.route], caller.engine.now());
        job.delay = run.next_try_at.map(|until| Delay { since: now, until });
        job.server.take_if(|_| is_done && job.delay.is_none());
        if let Some((rehearsal, delay)) = caller.engine.rehearsal.as_ref().zip(job.delay) {
            rehearsal.skip_to(delay.until);
            job.delay = None;
        }
    }
}

impl Caller {
    pub fn new(engine: &Arc<Engine>, profile: &Arc<Profile>, job: &Job, route: usize, input: &Payload) -> Self {
        let written = job.routes.iter().filter_map(|run| run.written.clone()).collect();
        let is_test = job.test || engine.gateway.config.simulation.is_some();
        Self {
            engine: engine.clone(),
            profile: profile.clone(),
            route,
            job: job.id,
            is_test,
            uses_test_targets: engine.uses_test_targets(job),
            input: input.clone(),
            written,
        }
    }

    /// The content, and a digest of all that is asked.
    pub fn render(&self, scope: &Value) -> Result<(Payload, String), String> {
        let (content, outlet) = self.action();
        let (payload, address) = (content.render(scope, &self.input)?, outlet.address(scope)?);
        let payload = payload.fit_for(&address, outlet.appends())?;
        let asked = digest((digest(&payload.bytes) + &address).as_bytes());
        Ok((payload, asked))
    }

    /// `run` is the route's, or its item's.
    pub fn prepare(
        &self,
        run: &mut RouteRun,
        item: Option<&ItemKey>,
        is_new: bool,
        scope: Value,
    ) -> Result<Call, String> {
        let (payload, asked) = self.render(&scope)?;
        // After a retry by hand it may have something else to say, which the earlier key would swallow.
        if is_new && run.in_doubt && run.asked.as_ref().is_some_and(|earlier| *earlier != asked) {
            (run.round, run.in_doubt) = (run.round + 1, false);
        }
        run.asked = Some(asked);
        let (job, position, item) = (self.job, self.route + 1, item.map(|key| format!("-{key}")).unwrap_or_default());
        Ok(Call {
            payload,
            scope,
            key: format!("{job}-{position}-{}{item}", run.round),
            place: format!("{job}/{position}{item}"),
            is_test: self.is_test,
            is_in_doubt: run.in_doubt,
            written: self.written.iter().chain(&run.written).cloned().collect(),
            writer: self.engine.gateway.writer.clone(),
        })
    }

    /// Returns the reply, if that is to be kept.
    pub async fn make(&self, call: &Call, item: Option<&ItemKey>, run: &mut RouteRun) -> Option<Body> {
        let receipt = self.send(call, item).await;
        self.note(&receipt, run, self.engine.now());
        self.log(run);
        let bytes = receipt.reply.filter(|_| run.state != RouteState::Running)?;
        let id = BodyId(format!("{}-reply-{}", call.place, Timestamp::now().as_microsecond()));
        run.reply_type = receipt.reply_type;
        Some(Body { id: run.reply.insert(id).clone(), bytes })
    }

    fn action(&self) -> (&Content, &dyn Outlet) {
        let Action::Outside(content, outlets) = &self.profile.routes[self.route].action else {
            unreachable!("only outlets make calls")
        };
        (content, &**outlets.side(self.uses_test_targets).expect("without one, the route is skipped"))
    }

    async fn send(&self, call: &Call, item: Option<&ItemKey>) -> Receipt {
        let (_, outlet) = self.action();
        let Some(rehearsal) = &self.engine.rehearsal else { return outlet.send(call).await };
        let header = match outlet.header(&call.scope) {
            Ok(header) => header,
            Err(cause) => return Failure::Final(cause).into(),
        };
        let (address, appends) = (outlet.address(&call.scope).ok(), outlet.appends());
        let taken = address.as_deref().filter(|address| item.is_some_and(|item| rehearsal.is_taken(address, item)));
        if let Some(refusal) = taken.and_then(|address| outlet.refusal_of_second(address)) {
            return refusal.into();
        }
        rehearsal.note(self.job, self.route, item, Sent { address, header, appends, payload: call.payload.clone() });
        rehearsal.answer(&self.profile.routes[self.route].answered_as(self.route + 1), &outlet.server(), call)
    }

    fn note(&self, receipt: &Receipt, run: &mut RouteRun, now: Timestamp) {
        let retry_for = self.action().1.retry_for();
        let deadline = time::after(run.resumed_at.or(run.started_at).unwrap_or(now), retry_for);
        (run.status, run.next_try_at) = (receipt.status, None);
        run.in_doubt = receipt.failure.is_some() && (run.in_doubt || receipt.is_in_doubt);
        run.exchange =
            receipt.called.clone().filter(|_| receipt.failure.is_some()).map(|called| match &receipt.reply {
                Some(answer) => {
                    format!("{called}: {:.300}", String::from_utf8_lossy(&answer[..answer.len().min(1200)]).trim())
                }
                None => called,
            });
        run.written = receipt.written.clone().or(run.written.take());
        (run.state, run.remark, run.failures) = match &receipt.failure {
            None => (RouteState::Success, None, 0),
            Some(Failure::Final(cause)) => (RouteState::Error, Some(cause.clone()), 0),
            Some(Failure::Passing { cause, .. }) if now >= deadline => {
                let tried = humantime::format_duration(retry_for);
                (RouteState::Error, Some(format!("{cause}; gave up after {tried}")), run.failures + 1)
            }
            Some(Failure::Passing { cause, retry_after }) => {
                let delay = BACKOFF.delay(run.failures + 1, fastrand::f64()).max(retry_after.unwrap_or_default());
                run.next_try_at = Some(time::after(now, delay).min(deadline));
                (RouteState::Running, Some(cause.clone()), run.failures + 1)
            }
        };
    }

    fn log(&self, run: &RouteRun) {
        let (id, position) = (self.job, self.route + 1);
        match (run.state, &run.remark) {
            // Without an answer, the cause may quote a path, a template or the message.
            (RouteState::Error, _) if run.failures == 0 && run.status.is_none() => {
                tracing::warn!(job = %id, route = run.label, "route {position} failed; see `jobs show`")
            }
            (RouteState::Error, Some(cause)) => {
                tracing::warn!(job = %id, route = run.label, "route {position} failed: {cause}")
            }
            (_, Some(cause)) => {
                tracing::info!(job = %id, route = run.label, "route {position} will try again: {cause}")
            }
            _ => {}
        }
    }
}

impl Engine {
    /// A rehearsal calls nothing, so it shows what a real job would do.
    pub(super) fn uses_test_targets(&self, job: &Job) -> bool {
        self.rehearsal.is_none() && (job.test || self.gateway.config.simulation.is_some())
    }
}
