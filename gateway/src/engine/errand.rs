//! One try of a route that acts outside the store, and what follows it.

use std::sync::Arc;
use std::time::Duration;

use super::Profile;
use super::connectors::{Action, Call, Failure, Receipt};
use super::draft::JobDraft;
use crate::config::Backoff;
use crate::store::{BodyId, Job, RouteState};
use crate::time;

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(30) };

pub struct Errand {
    pub profile: Arc<Profile>,
    pub route: usize,
    pub call: Call,
}

pub struct Report {
    route: usize,
    receipt: Receipt,
    retry_for: Duration,
}

impl Errand {
    pub async fn run(self) -> Report {
        let Action::Outside(_, outlet) = &self.profile.routes[self.route].action else {
            unreachable!("only outlets make errands")
        };
        Report { route: self.route, receipt: outlet.send(&self.call).await, retry_for: outlet.retry_for() }
    }
}

impl Report {
    pub fn record(&self, job: &mut Job, draft: &mut JobDraft) {
        let (id, position, now) = (job.id, self.route + 1, draft.now);
        let run = &mut job.routes[self.route];
        let deadline = time::after(run.resumed_at.or(run.started_at).unwrap_or(now), self.retry_for);
        (run.status, run.next_try_at) = (self.receipt.status, None);
        run.in_doubt = self.receipt.failure.is_some() && (run.in_doubt || self.receipt.is_in_doubt);
        run.written = self.receipt.written.clone().or(run.written.take());
        (run.state, run.remark, run.failures) = match &self.receipt.failure {
            None => (RouteState::Success, None, 0),
            Some(Failure::Final(cause)) => (RouteState::Error, Some(cause.clone()), 0),
            Some(Failure::Passing { cause, .. }) if now >= deadline => {
                let tried = humantime::format_duration(self.retry_for);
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
        if let Some(reply) = self.receipt.reply.clone().filter(|_| run.state != RouteState::Running) {
            let body = BodyId::new(id, format_args!("{position}-reply-{}", now.as_microsecond()));
            run.reply_type.clone_from(&self.receipt.reply_type);
            draft.changes().add_body(run.reply.insert(body), reply);
        }
        if let Some(time) = run.next_try_at {
            draft.wake(job, time);
        }
    }
}
