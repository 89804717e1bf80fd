//! Keeps one job from ending every node that picks it up.
//!
//! A step commits only at its end, so a crash would leave no trace of who caused it. Therefore a suspect first
//! commits that it is in flight. The node that takes it over counts the crash.

use std::collections::HashMap;

use jiff::Timestamp;

use super::draft::JobDraft;
use crate::id::{Dated, JobId, Name};
use crate::store::{Job, JobPhase, RouteState, StoreError};

/// From this many crashes on, jobs take their steps one at a time, so that only the guilty one gets more.
pub const ALONE_FROM: u8 = 2;
const SET_ASIDE_AT: u8 = 4;

/// What was running at the last crash is among the first jobs that run after it.
pub struct Suspicion {
    since: Timestamp,
    steps: HashMap<Name, usize>,
}

impl Default for Suspicion {
    fn default() -> Self {
        Self { since: Timestamp::now(), steps: HashMap::new() }
    }
}

impl Suspicion {
    pub fn falls_on(&mut self, profile: &Name, slots: usize, job: JobId) -> bool {
        job.made_at() <= self.since && {
            let steps = self.steps.entry(profile.clone()).or_default();
            *steps += 1;
            *steps <= slots * 2
        }
    }
}

/// For a job whose node has died during its step.
pub async fn take_over(job: &mut Job, draft: &mut JobDraft<'_>) -> Result<(), StoreError> {
    job.crashes = job.crashes.saturating_add(1);
    let mut acting =
        job.routes.iter_mut().find(|route| route.state == RouteState::Running && route.kind.acts_outside());
    acting.iter_mut().for_each(|route| route.in_doubt = true);
    if job.crashes < SET_ASIDE_AT {
        job.phase = JobPhase::Waiting;
        draft.wake(job, draft.now);
        return Ok(());
    }
    let remedy = if acting.is_some() { "retry" } else { "restart" };
    let error = format!(
        "it was running at {SET_ASIDE_AT} crashes of the gateway in a row, and was set aside; \
         look for the cause in its input and profile, then {remedy} it"
    );
    if let Some(route) = acting {
        (route.state, route.remark) = (RouteState::Error, Some(error.clone()));
    }
    tracing::error!(job = %job.id, profile = %job.profile, "{error}");
    draft.end(job, JobPhase::Error, Some(error)).await
}
