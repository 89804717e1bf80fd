//! One try of a route that acts outside the store, and what follows it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::{Backoff, Body, BodyId, Delay, RouteState, time};
use crate::profiles::{Action, Call, Failure, Profile};
use crate::queue::{Effect, Step};

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(30) };

pub struct OutsideCall {
    pub profile: Arc<Profile>,
    pub route: usize,
    pub call: Call,
}

impl OutsideCall {
    pub async fn make(self, Step { job, effects }: &mut Step) {
        let Action::Outside(_, outlet) = &self.profile.routes[self.route].action else {
            unreachable!("only outlets make calls")
        };
        let (receipt, retry_for) = (outlet.send(&self.call).await, outlet.retry_for());
        let (id, position, now) = (job.id, self.route + 1, Timestamp::now());
        let run = &mut job.routes[self.route];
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
        if let Some(reply) = receipt.reply.clone().filter(|_| run.state != RouteState::Running) {
            let body = BodyId::new(id, format_args!("{position}-reply-{}", now.as_microsecond()));
            run.reply_type.clone_from(&receipt.reply_type);
            effects.push(Effect::Keep(Body { id: run.reply.insert(body).clone(), bytes: reply }));
        }
        job.delay = run.next_try_at.map(|until| Delay { since: now, until });
        job.server.take_if(|_| job.delay.is_none());
    }
}
