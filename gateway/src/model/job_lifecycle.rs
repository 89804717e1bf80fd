//! The changes that a job goes through, apart from running its routes.

use std::collections::HashSet;

use bytes::Bytes;
use jiff::Timestamp;

use super::id::TaskId;
use super::job::{Job, JobPhase, RouteKind, RouteRun, RouteState};
use super::problem::Problem;
use super::profile::ProfileStatus;
use super::submission::Accepted;

/// From this many crashes on, a job takes its steps alone, so that only the guilty one gets more.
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
        match self.routes.last_mut().filter(|last| is_foreseen && !last.tasks.is_empty() && !last.is_making_tasks()) {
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
            if route.is_reopened() {
                route.reopen(offset == 0, now);
                if route.tasks.iter().any(|task| retried.contains(task)) {
                    // Its other items stay as they are.
                    route.items.iter_mut().for_each(|items| items.pass -= 1);
                    route.state = RouteState::Running;
                }
            }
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
        // Otherwise nobody would follow what the job before it has sent.
        let adopts = self.restarted_from.is_some() && self.routes.iter().any(|route| route.kind == RouteKind::Await);
        let Some((route, position)) = self.routes.iter_mut().zip(1..).find(|(route, _)| route.is_making_tasks()) else {
            return;
        };
        let before = route.tasks.len();
        route.tasks.extend(accepted.iter().filter(|one| one.is_new).map(|one| one.task));
        route.adopted.extend(accepted.iter().filter(|_| adopts).flat_map(|one| one.skipped_items.clone()));
        route.making_tasks -= 1;
        self.woken |= route.tasks.len() == before;
        let Some(skipped) = Accepted::skipped(accepted) else { return };
        let note = format!("{skipped}; `again = true` sends them anyway");
        self.notes.push(format!("route {position}: {note}"));
        if route.tasks.is_empty()
            && route.adopted.is_empty()
            && route.making_tasks == 0
            && route.items.as_ref().is_none_or(|items| items.flawed == 0)
        {
            (route.state, route.remark) = (RouteState::Skipped, Some(note));
        }
    }

    /// Whether an item that a poll has just brought may be what it waits for.
    pub fn may_await(&self) -> bool {
        let is_in_step = matches!(self.phase, JobPhase::InFlight(_));
        let awaits = |route: &RouteRun| route.state == RouteState::Running || (is_in_step && route.is_open());
        self.routes.iter().any(|route| route.kind == RouteKind::Await && awaits(route))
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
        self.state == RouteState::Running && self.making_tasks > 0
    }

    /// Whether its last call has failed, and will be tried again.
    pub fn is_failing(&self) -> bool {
        self.state == RouteState::Running && self.failures > 0
    }

    /// Makes a route, or one of its items, ready to run again.
    pub fn reopen(&mut self, is_first_failed: bool, now: Timestamp) {
        if let Some(items) = &mut self.items {
            items.had_succeeded |= self.state == RouteState::Success && self.kind.makes_work();
            (items.pass, items.failing_since) = (items.pass + 1, None);
        }
        self.in_doubt |= self.state == RouteState::Running && self.kind.acts_outside();
        // A call that may have arrived keeps its key, and its `now`.
        let is_same_call = self.in_doubt || (is_first_failed && self.failures > 0);
        self.round += u32::from(!is_same_call);
        self.started_at = self.started_at.filter(|_| is_same_call);
        self.resumed_at = self.started_at.map(|_| now);
        // Nothing before the first has changed, so it asks the same.
        self.asked.take_if(|_| is_first_failed);
        (self.state, self.exchange, self.awaits, self.making_tasks) = (RouteState::Pending, None, None, 0);
        (self.remark, self.reply, self.reply_type, self.status, self.next_try_at, self.failures) = Default::default();
        self.rejections.clear();
    }

    /// For one at or after the first that failed.
    fn is_reopened(&self) -> bool {
        let may_grow =
            self.state == RouteState::Success && self.items.as_ref().is_some_and(|items| items.follow_routes);
        !self.kind.makes_work() || may_grow || !matches!(self.state, RouteState::Success | RouteState::Running)
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, RouteState::Pending | RouteState::Running)
    }
}
