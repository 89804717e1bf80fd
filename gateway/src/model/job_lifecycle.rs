//! The changes that a job goes through, apart from running its routes.

use std::collections::HashSet;

use bytes::Bytes;
use jiff::Timestamp;

use super::id::TaskId;
use super::job::{Job, JobPhase, RouteKind, RouteRun, RouteState};
use super::problem::Problem;
use super::profile::ProfileStatus;
use super::submission::Accepted;

/// From this many crashes on, a job starts alone, so that only the guilty one gets more.
pub const ALONE_FROM: u8 = 2;
const SET_ASIDE_AT: u8 = 3;

/// A job that is not stored yet.
#[derive(Clone)]
pub struct NewJob {
    pub job: Job,
    pub input: Bytes,
    /// The first EANs in its input, for a search.
    pub eans: Vec<String>,
    /// Why it cannot run.
    pub flaw: Option<Problem>,
    /// Its profile's `error_when_suspended`.
    pub fails_when_suspended: bool,
}

impl NewJob {
    /// The job as it is stored: queued, or failed.
    pub fn admitted(&self, status: &ProfileStatus, now: Timestamp) -> Job {
        let mut job = Job { created_at: now, ..self.job.clone() };
        let refused = self.fails_when_suspended && status.is_suspended(now) && job.restarted_from.is_none();
        let refusal = refused.then(|| format!("the profile {} is suspended; restart this job afterwards", job.profile));
        match self.flaw.as_ref().map(|flaw| format!("the input cannot be used: {flaw}")).or(refusal) {
            Some(error) => job.end(JobPhase::Error, Some(error), now),
            None => job.enqueue(),
        }
        job
    }
}

impl Job {
    pub fn end(&mut self, phase: JobPhase, error: Option<String>, now: Timestamp) {
        (self.phase, self.error, self.ended_at) = (phase, error, Some(now));
        (self.woken, self.ends_with_tasks, self.server, self.delay) = Default::default();
        for route in self.routes.iter_mut().filter(|route| route.is_open()) {
            (route.state, route.remark) = (RouteState::Skipped, Some("the job ended before it".into()));
        }
    }

    /// None of its tasks is pending. Where its last step has said what follows, it needs no other.
    pub fn wake(&mut self, is_ready: impl Fn(&TaskId) -> bool, now: Timestamp) {
        let is_foreseen = self.ends_with_tasks && self.phase == JobPhase::Waiting;
        match self.routes.last_mut().filter(|last| is_foreseen && !last.tasks.is_empty()) {
            Some(last) if last.state == RouteState::Running && last.tasks.iter().all(is_ready) => {
                (last.state, last.remark) = (RouteState::Success, None);
                self.end(JobPhase::Success, None, now);
            }
            _ => self.woken = true,
        }
    }

    /// Takes it out of its queue. If a retry had put it there, it can be retried again.
    pub fn remove(&mut self, now: Timestamp) {
        if let Some(route) = self.routes.iter_mut().find(|route| route.is_open()) {
            (route.state, route.remark) = (RouteState::Error, Some("its retry was removed from the queue".into()));
            route.failures = route.resumed_at.is_some().into();
        }
        self.end(JobPhase::Removed, None, now);
    }

    /// Those that [`Self::reopen`] opens, as people know them.
    pub fn routes_to_retry(&self) -> Vec<String> {
        let later = self.routes.iter().zip(1..).skip_while(|(route, _)| route.state != RouteState::Error);
        later
            .filter(|(route, _)| route.is_reopened())
            .map(|(route, position)| format!("route {position} ({}) of {}", route.label, self.profile))
            .collect()
    }

    /// Opens the first failed route and all later ones. The routes of `retried` tasks wait for those.
    pub fn reopen(&mut self, retried: &HashSet<TaskId>, now: Timestamp) {
        let Some(first) = self.routes.iter().position(|route| route.state == RouteState::Error) else { return };
        (self.server, self.delay) = Default::default();
        (self.checked, self.crashes) = (false, 0);
        for (route, offset) in self.routes[first..].iter_mut().zip(0..) {
            if !route.is_reopened() {
                continue;
            }
            route.in_doubt |= route.state == RouteState::Running && route.kind.acts_outside();
            // A call that may have arrived keeps its key, and its `now`.
            let is_same_call = route.in_doubt || (offset == 0 && route.failures > 0);
            let is_retried = route.tasks.iter().any(|task| retried.contains(task));
            route.state = if is_retried { RouteState::Running } else { RouteState::Pending };
            route.round += u32::from(!is_same_call);
            route.started_at = route.started_at.filter(|_| is_same_call);
            route.resumed_at = route.started_at.map(|_| now);
            // Nothing before the first has changed, so it asks the same.
            route.asked.take_if(|_| offset == 0);
            route.exchange = None;
            (route.remark, route.reply, route.reply_type, route.status, route.next_try_at, route.failures) =
                Default::default();
        }
        if self.has_ended() {
            self.enqueue();
        } else if !self.is_queued() {
            (self.phase, self.woken) = (JobPhase::Waiting, true);
        }
    }

    /// For a change that a running step has not seen. That step will not count, and another follows.
    pub fn discard_step(&mut self) {
        if matches!(self.phase, JobPhase::InFlight(_)) && self.server.is_none() {
            (self.phase, self.woken) = (JobPhase::Waiting, true);
        }
    }

    /// Gives the route that is making its tasks those that are new. Without any it is skipped.
    pub fn take_tasks(&mut self, accepted: &[Accepted]) {
        let Some((route, position)) = self.routes.iter_mut().zip(1..).find(|(route, _)| route.is_making_tasks()) else {
            return;
        };
        route.tasks = accepted.iter().filter(|one| one.is_new).map(|one| one.task).collect();
        let Some(skipped) = Accepted::skipped(accepted) else { return };
        let note = format!("{skipped}; `again = true` sends them anyway");
        self.notes.push(format!("route {position}: {note}"));
        if route.tasks.is_empty() {
            (route.state, route.remark, self.woken) = (RouteState::Skipped, Some(note), true);
        }
    }

    /// For a job whose node has died during its step.
    pub fn take_over(&mut self, now: Timestamp) {
        self.crashes = self.crashes.saturating_add(1);
        let is_starting = self.is_starting();
        let mut calling =
            self.routes.iter_mut().find(|route| route.state == RouteState::Running && route.kind.acts_outside());
        calling.iter_mut().for_each(|route| route.in_doubt = true);
        // A slow call is under way at every crash that a step causes, so it must outlast that step.
        if self.crashes < SET_ASIDE_AT + u8::from(calling.is_some()) {
            self.phase = if is_starting { JobPhase::Queued } else { JobPhase::Waiting };
            self.woken |= self.server.is_none();
            return;
        }
        let (crashes, remedy) = (self.crashes, if calling.is_some() { "retry" } else { "restart" });
        let error = format!(
            "it was running at {crashes} crashes of the gateway in a row, and was set aside; \
             look for the cause in its input and profile, then {remedy} it"
        );
        if let Some(route) = calling {
            (route.state, route.remark) = (RouteState::Error, Some(error.clone()));
        }
        self.end(JobPhase::Error, Some(error), now);
    }

    fn enqueue(&mut self) {
        self.phase = if self.line.is_some() { JobPhase::InLine } else { JobPhase::Queued };
        (self.error, self.ended_at) = Default::default();
    }
}

impl RouteRun {
    /// Whether its sheet is stored, but has not all its tasks yet.
    pub fn is_making_tasks(&self) -> bool {
        self.kind == RouteKind::Edsn && self.state == RouteState::Running && self.tasks.is_empty()
    }

    /// Whether its last call has failed, and will be tried again.
    pub fn is_failing(&self) -> bool {
        self.state == RouteState::Running && self.failures > 0
    }

    /// For one at or after the first that failed.
    fn is_reopened(&self) -> bool {
        let is_inside_store = matches!(self.kind, RouteKind::Edsn | RouteKind::Message);
        !is_inside_store || !matches!(self.state, RouteState::Success | RouteState::Running)
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, RouteState::Pending | RouteState::Running)
    }
}
