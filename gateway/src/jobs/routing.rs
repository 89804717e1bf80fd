//! Runs a job's mapping and routes, until one has to wait or act outside the store.

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;

use super::call::{Caller, Calls, OutsideCall};
use super::item_calls::ItemCalls;
use super::results::Results;
use crate::error::{Error, Result};
use crate::model::{
    Delay, Ended, ItemKey, Job, JobPhase, Name, ProfileStatus, RouteRun, RouteState, Verdict, decide_route,
    failing_route,
};
use crate::profiles::expression::RoutesUse;
use crate::profiles::{Abort, Action, Engine, Fail, JobScope, Payload, Profile, ProfileCall, tree};
use crate::queue::{Effect, Step};

/// A job with all that its expressions need.
pub(super) struct Run<'a> {
    pub engine: &'a Arc<Engine>,
    pub profile: &'a Arc<Profile>,
    pub job: Job,
    pub effects: Vec<Effect>,
    pub now: Timestamp,
    pub input: Payload,
    pub scope: JobScope,
    results: Results,
}

/// Where a route or an item stands after it has been looked at.
pub(super) enum Progress {
    Ended(Result<(), String>),
    Skipped(String),
    Waiting,
    Call(Box<OutsideCall>),
    Fail(String),
}

impl Progress {
    /// Any error but the store's is the route's.
    pub fn or_failure(progress: Result<Self>) -> Result<Self> {
        match progress {
            Err(error) if !matches!(error, Error::Store(_)) => Ok(Self::Ended(Err(error.to_string()))),
            progress => progress,
        }
    }

    pub fn note_in(self, run: &mut RouteRun) {
        (run.state, run.remark) = match self {
            Self::Waiting | Self::Call(_) => (RouteState::Running, None),
            Self::Skipped(reason) => (RouteState::Skipped, Some(reason)),
            Self::Ended(Ok(())) => (RouteState::Success, None),
            Self::Ended(Err(cause)) | Self::Fail(cause) => (RouteState::Error, Some(cause)),
        };
    }
}

/// Leaves the job ended or waiting. If that is for a call, the call is returned too.
pub async fn proceed(
    engine: &Arc<Engine>,
    profile: &Arc<Profile>,
    Step { job, effects }: Step,
    input: Option<Bytes>,
) -> Result<(Step, Option<OutsideCall>)> {
    let tree = input.as_ref().map(|bytes| tree::of_stored_job(&job, bytes, &engine.gateway.catalogue));
    let input = Payload::input_of(&job, input.unwrap_or_default());
    let (job, now) = (Job { server: None, ends_with_tasks: false, ..job }, engine.now());
    let scope = JobScope::new(&job, tree.unwrap_or_default(), profile, &engine.gateway.config, now);
    let mut run = Run { engine, profile, job, effects, now, input, scope, results: Results::default() };
    let call = run.all().await?;
    Ok((Step { job: run.job, effects: run.effects }, call))
}

impl Run<'_> {
    async fn all(&mut self) -> Result<Option<OutsideCall>> {
        if self.job.is_starting() {
            self.job.routes = self.profile.routes.iter().map(|route| route.new_run()).collect();
            if let Err(abort) = self.map().await? {
                self.abort(abort);
            }
        }
        while let Some(index) = self.job.routes.iter().position(RouteRun::is_open) {
            let progress = self.route(index).await?;
            match progress {
                Progress::Waiting => {
                    let (is_last, run) = (index + 1 == self.job.routes.len(), &self.job.routes[index]);
                    let has_tasks = matches!(self.profile.routes[index].action, Action::Edsn(_));
                    let has_flaws = run.items.as_ref().is_some_and(|items| items.flawed > 0);
                    self.job.ends_with_tasks = is_last && has_tasks && !has_flaws && self.failing_route().is_none();
                    return Ok(None);
                }
                Progress::Call(call) => return Ok(Some(*call)),
                Progress::Fail(message) => {
                    Progress::Fail(message.clone()).note_in(&mut self.job.routes[index]);
                    self.abort(Abort::Fail(message));
                }
                ended => {
                    let run = &mut self.job.routes[index];
                    ended.note_in(run);
                    if run.state == RouteState::Error {
                        // The cause may quote the message, so it stays out of the log.
                        tracing::warn!(job = %self.job.id, route = run.label, "route {} failed; see `jobs show`", index + 1);
                    }
                }
            }
        }
        if !self.job.has_ended() {
            self.conclude();
        }
        Ok(None)
    }

    async fn map(&mut self) -> Result<Result<(), Abort>> {
        if let Err(cause) = self.scope.fill_dictionary(&mut self.job) {
            return Ok(Err(Abort::Error(cause)));
        }
        let (mut result, calls) = self.profile.mapping.run(&mut self.job, &mut self.scope);
        for call in calls {
            result = result.and(self.change_profile(call).await?.map_err(Abort::Error));
        }
        Ok(result)
    }

    async fn change_profile(&mut self, call: ProfileCall) -> Result<Result<(), String>> {
        let (name, suspended, reason) = match call {
            ProfileCall::SuspendOwn { reason } => (self.job.profile.to_string(), true, reason),
            ProfileCall::Set { profile, suspended } => (profile, suspended, None),
        };
        let verb = if suspended { "suspended" } else { "unsuspended" };
        let unknown = || Ok(Err(format!("set_suspended: there is no profile {name:.100}")));
        let Ok(parsed) = name.parse::<Name>() else { return unknown() };
        if self.job.test {
            self.job.notes.push(format!("a real job would have {verb} the profile {name}"));
            return Ok(Ok(()));
        }
        if self.engine.gateway.store.get::<ProfileStatus>(&parsed).await?.is_none() {
            return unknown();
        }
        let reason = suspended.then(|| reason.unwrap_or_else(|| format!("the mapping of {}", self.job.id)));
        self.effects.push(Effect::SetSuspended(parsed, reason));
        self.job.notes.push(format!("it {verb} the profile {name}"));
        Ok(Ok(()))
    }

    async fn route(&mut self, index: usize) -> Result<Progress> {
        let (route, run) = (&self.profile.routes[index], &mut self.job.routes[index]);
        let is_new = run.state == RouteState::Pending;
        // The same for every try, so that a repeat writes the same content to the same place.
        self.scope.set_time(*run.started_at.get_or_insert(self.now));
        if route.reads_routes > RoutesUse::Nothing && (is_new || route.renders_again()) {
            let needed = self.profile.routes[index..].iter().map(|later| later.reads_routes).max().unwrap_or_default();
            let results = self.results.value(&self.engine.gateway, &self.job, index, &self.effects, needed).await?;
            self.scope.set("routes", results);
        }
        if is_new {
            let states: Vec<_> = self.job.routes[..index].iter().map(|route| route.state).collect();
            let run = &mut self.job.routes[index];
            match decide_route(route.gate(&self.scope.value(), &self.profile.routes[..index]), &states, self.job.test) {
                Verdict::Run => run.state = RouteState::Running,
                // It was opened only to see whether it has new items.
                _ if run.items.as_ref().is_some_and(|items| items.had_succeeded) => return Ok(Progress::Ended(Ok(()))),
                Verdict::Skip(reason) => return Ok(Progress::Skipped(reason)),
                Verdict::Error(cause) => return Ok(Progress::Ended(Err(cause))),
            }
        }
        Progress::or_failure(match &route.action {
            Action::Edsn(route) if is_new => self.send(index, route).await,
            Action::Edsn(_) => self.look_at_tasks(index).await,
            Action::Await(route) => Box::pin(self.await_items(index, route)).await,
            Action::Message(route) => Box::pin(self.message(index, route, is_new)).await,
            Action::Fail(fail) => self.fail(index, fail),
            Action::Outside(_, outlets) => match outlets.side(self.engine.uses_test_targets(&self.job)) {
                Ok(outlet) => self.call(index, outlet.server(), is_new).await,
                Err(reason) => Ok(Progress::Skipped(reason)),
            },
        })
    }

    fn fail(&mut self, index: usize, fail: &Fail) -> Result<Progress> {
        let before = self.effects.len();
        let scopes = match self.list_items(index)? {
            Some(records) => records.iter().map(|record| Some(record.value.clone())).collect(),
            None => vec![None],
        };
        for item in scopes {
            let mut scope = item.map_or_else(|| self.scope.clone(), |item| self.scope.with_item(&item));
            if let Some(message) = fail.run(&mut self.job, &mut scope).map_err(Error::invalid)? {
                return Ok(Progress::Fail(message));
            }
        }
        // A later route reads its list from the store.
        self.job.woken |= self.effects.len() > before;
        Ok(if self.effects.len() > before { Progress::Waiting } else { Progress::Ended(Ok(())) })
    }

    async fn call(&mut self, index: usize, server: String, is_new: bool) -> Result<Progress> {
        let (caller, before) =
            (Caller::new(self.engine, self.profile, &self.job, index, &self.input), self.effects.len());
        let work = match self.list_items(index)? {
            // The list is stored before the first call.
            Some(_) if self.effects.len() > before => None,
            Some(records) => {
                let stored = self.engine.gateway.store.route_items(self.job.id, index).await?;
                let blank = self.new_item(index, ItemKey(String::new()));
                Some(Calls::Each(ItemCalls { records, stored, blank, scope: self.scope.clone() }.into()))
            }
            None => {
                let call = caller.prepare(&mut self.job.routes[index], None, is_new, self.scope.value());
                Some(Calls::One(call.map_err(Error::invalid)?))
            }
        };
        self.job.server = Some(server);
        self.job.delay = self.job.routes[index].next_try_at.map(|until| Delay { since: self.now, until });
        Ok(work.map_or(Progress::Waiting, |work| Progress::Call(OutsideCall { caller, work }.into())))
    }

    fn abort(&mut self, abort: Abort) {
        self.job.ended_by_fail = matches!(abort, Abort::Fail(_));
        let (Abort::Fail(error) | Abort::Error(error)) = abort;
        self.job.end(JobPhase::Error, Some(error), self.now);
    }

    /// A route that is still open counts as a success.
    fn failing_route(&self) -> Option<usize> {
        let ended = self.profile.routes.iter().zip(&self.job.routes).map(|(route, run)| Ended {
            state: if run.is_open() { RouteState::Success } else { run.state },
            fail_job: route.fail_job,
            has_dependency: route.has_dependency(),
        });
        let strict = self.engine.gateway.config.handle_responses_without_dependencies_as_error;
        failing_route(&ended.collect::<Vec<_>>(), strict)
    }

    fn conclude(&mut self) {
        let error = self.failing_route().map(|index| {
            let route = &self.job.routes[index];
            format!("route {} ({}) failed: {}", index + 1, route.label, route.remark.as_deref().unwrap_or_default())
        });
        self.job.end(if error.is_some() { JobPhase::Error } else { JobPhase::Success }, error, self.now);
    }
}
