//! Runs a job's mapping and routes, until one has to wait or act outside the store.

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;

use super::call::OutsideCall;
use super::results::Results;
use crate::error::{Error, Result};
use crate::model::{
    Delay, Ended, Job, JobPhase, Name, ProfileStatus, RouteRun, RouteState, Task, Verdict, decide_route, digest,
    failing_route,
};
use crate::profiles::{
    Abort, Action, Call, Engine, JobScope, Mode, Payload, Profile, ProfileCall, outcome_of_callee, outcome_of_tasks,
    tree,
};
use crate::queue::{Effect, Step};
use crate::store::StoreError;

/// A job with all that its expressions need.
struct Run<'a> {
    engine: &'a Engine,
    profile: &'a Arc<Profile>,
    job: Job,
    effects: Vec<Effect>,
    now: Timestamp,
    input: Payload,
    scope: JobScope<'a>,
    results: Results,
}

/// Where a route stands after it has been looked at.
enum Progress {
    Ended(Result<(), String>),
    Skipped(String),
    Waiting,
    Call(Box<OutsideCall>),
    Fail(String),
}

/// Leaves the job ended or waiting. If that is for a call, the call is returned too.
pub async fn proceed(
    engine: &Engine,
    profile: &Arc<Profile>,
    Step { job, effects }: Step,
    input: Option<Bytes>,
) -> Result<(Step, Option<OutsideCall>)> {
    let tree = input.as_ref().map(|bytes| tree::of_stored_job(&job, bytes, &engine.gateway.catalogue));
    let input = Payload { bytes: input.unwrap_or_default(), media_type: job.format.media_type(), charset: job.charset };
    let scope = JobScope::new(&job, tree.unwrap_or_default(), &profile.dictionary, &engine.gateway.config);
    let (job, now) = (Job { server: None, ends_with_tasks: false, ..job }, Timestamp::now());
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
            let route = &mut self.job.routes[index];
            (route.state, route.remark) = match progress {
                Progress::Waiting => {
                    let is_last = index + 1 == self.job.routes.len();
                    let has_tasks = matches!(self.profile.routes[index].action, Action::Edsn(_));
                    self.job.ends_with_tasks = is_last && has_tasks && self.failing_route().is_none();
                    return Ok(None);
                }
                Progress::Call(call) => return Ok(Some(*call)),
                Progress::Skipped(reason) => (RouteState::Skipped, Some(reason)),
                Progress::Ended(Ok(())) => (RouteState::Success, None),
                Progress::Ended(Err(cause)) => {
                    // The cause may quote the message, so it stays out of the log.
                    tracing::warn!(job = %self.job.id, route = route.label, "route {} failed; see `jobs show`", index + 1);
                    (RouteState::Error, Some(cause))
                }
                Progress::Fail(message) => {
                    (route.state, route.remark) = (RouteState::Error, Some(message.clone()));
                    self.abort(Abort::Fail(message));
                    break;
                }
            };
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
        let (route, now) = (&self.profile.routes[index], self.now);
        let (earlier, [run, ..]) = self.job.routes.split_at_mut(index) else { unreachable!("the route exists") };
        let is_new = run.state == RouteState::Pending;
        match &route.action {
            Action::Edsn(_) | Action::Message(_) if !is_new => return self.look_again(index).await,
            _ => {}
        }
        // The same for every try, so that a repeat writes the same content to the same place.
        self.scope.set_time(*run.started_at.get_or_insert(now));
        if route.reads_routes {
            self.scope.set("routes", self.results.value(&self.engine.gateway, &self.effects, earlier).await?);
        }
        if is_new {
            let states: Vec<_> = earlier.iter().map(|route| route.state).collect();
            match decide_route(route.gate(&self.scope.value(), &self.profile.routes[..index]), &states, self.job.test) {
                Verdict::Run => run.state = RouteState::Running,
                Verdict::Skip(reason) => return Ok(Progress::Skipped(reason)),
                Verdict::Error(cause) => return Ok(Progress::Ended(Err(cause))),
            }
        }
        match self.act(index, is_new).await {
            Err(error) if !matches!(error, Error::Store(_)) => Ok(Progress::Ended(Err(error.to_string()))),
            progress => progress,
        }
    }

    /// Any error but the store's is the route's.
    async fn act(&mut self, index: usize, is_new: bool) -> Result<Progress> {
        let (gateway, scope) = (&self.engine.gateway, self.scope.value());
        match &self.profile.routes[index].action {
            Action::Fail(fail) => {
                let message = fail.run(&mut self.job, &mut self.scope).map_err(Error::invalid)?;
                Ok(message.map_or(Progress::Ended(Ok(())), Progress::Fail))
            }
            Action::Outside(content, outlet) => {
                let payload = content.render(&scope, &self.input).map_err(Error::invalid)?;
                let asked = digest((digest(&payload.bytes) + &outlet.address(&scope)).as_bytes());
                let run = &mut self.job.routes[index];
                // After a retry by hand it may have something else to say, which the earlier key would swallow.
                if is_new && run.in_doubt && run.asked.as_ref().is_some_and(|earlier| *earlier != asked) {
                    (run.round, run.in_doubt) = (run.round + 1, false);
                }
                run.asked = Some(asked);
                self.job.server = Some(outlet.server());
                self.job.delay = run.next_try_at.map(|until| Delay { since: self.now, until });
                let call = Call {
                    payload,
                    scope,
                    key: format!("{}-{}-{}", self.job.id, index + 1, run.round),
                    is_test: self.job.test || gateway.config.simulation.is_some(),
                    is_in_doubt: run.in_doubt,
                    written: self.job.routes.iter().filter_map(|run| run.written.clone()).collect(),
                    writer: gateway.writer.clone(),
                };
                Ok(Progress::Call(OutsideCall { profile: self.profile.clone(), route: index, call }.into()))
            }
            Action::Edsn(route) => {
                // In a reopened job a route goes on with its tasks, unless all were rejected or cancelled.
                let tasks = gateway.store.get_many::<Task>(&self.job.routes[index].tasks).await?;
                if !self.job.routes[index].keeps_tasks && tasks.iter().all(Task::has_ended_in_vain) {
                    let (submission, requests) =
                        route.submission(gateway, &self.job, index, &scope, &self.input).map_err(Error::invalid)?;
                    self.job.routes[index].tasks.clear();
                    self.effects.push(Effect::Submit(index, submission.into(), requests));
                } else {
                    self.effects.push(Effect::RetryTasks(self.job.routes[index].tasks.clone()));
                }
                Ok(Progress::Waiting)
            }
            Action::Message(route) => {
                // Likewise with the job that it started, unless that ended before any of its routes ran.
                let has_run = |callee: &Job| callee.routes.iter().any(|route| route.state != RouteState::Skipped);
                let goes_on =
                    |callee: &Job| !callee.has_ended() || callee.phase == JobPhase::Success || has_run(callee);
                if let Some(callee) = self.callee(index).await?.filter(goes_on) {
                    self.effects.push(Effect::RetryCallee(callee.id));
                    return Ok(Progress::Waiting);
                }
                let (mut callee, input) =
                    route.callee(self.engine, &self.effects, &self.job, &scope, &self.input).await?;
                let progress = match (callee.error.clone(), route.mode) {
                    (Some(refusal), _) => Progress::Ended(Err(refusal)),
                    (None, Mode::Asynchronous) => Progress::Ended(Ok(())),
                    (None, Mode::Synchronous) => Progress::Waiting,
                };
                callee.seed = Some(self.job.seed_of_route(index));
                self.job.routes[index].child = Some(callee.id);
                self.effects.push(Effect::Call(callee.into(), input));
                Ok(progress)
            }
        }
    }

    /// Sees whether the tasks or the job that a route waits for have ended.
    async fn look_again(&mut self, index: usize) -> Result<Progress> {
        let outcome = match &self.profile.routes[index].action {
            Action::Message(route) if route.mode == Mode::Asynchronous => Some(Ok(())),
            Action::Message(_) => {
                let callee = self.callee(index).await?.ok_or_else(|| StoreError::missing("the job that it called"))?;
                self.job.routes[index].child = Some(callee.id);
                outcome_of_callee(&callee)
            }
            _ if self.job.routes[index].is_making_tasks() => None,
            _ => outcome_of_tasks(&self.engine.gateway.store, &self.job.routes[index].tasks).await?,
        };
        Ok(outcome.map_or(Progress::Waiting, Progress::Ended))
    }

    /// The job that a route has started, or the one that has taken its place by a restart.
    async fn callee(&self, index: usize) -> Result<Option<Job>> {
        let (mut next, mut callee) = (self.job.routes[index].child, None);
        while let Some(id) = next
            && let Some(later) = self.engine.gateway.store.get::<Job>(id).await?
        {
            (next, callee) = (later.restarted_as, Some(later));
        }
        Ok(callee)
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
