//! Runs a job's mapping and routes on a draft, until one has to wait or act outside the store.

use std::sync::Arc;

use super::connectors::message::Mode;
use super::connectors::{self, Action, Payload, edsn, message};
use super::decision::{Ended, Verdict, decide, failing_route};
use super::draft::JobDraft;
use super::errand::Errand;
use super::mapping::{Abort, Call};
use super::results::Results;
use super::scope::Scope;
use super::{Engine, Profile, tree};
use crate::digest::digest;
use crate::error::{Error, Result};
use crate::store::{Job, JobPhase, RouteKind, RouteRun, RouteState, Suspension, Task, TaskState};

/// A job with all that its expressions need.
struct Run<'a, 'store> {
    engine: &'a Engine,
    profile: &'a Arc<Profile>,
    job: &'a mut Job,
    draft: &'a mut JobDraft<'store>,
    input: Payload,
    scope: Scope<'a>,
    results: Results,
}

/// Where a route stands after it has been looked at.
enum Progress {
    Ended(Result<(), String>),
    Skipped(String),
    Waiting,
    Errand(Box<Errand>),
    Fail(String),
}

/// Leaves the job ended, or waiting with its wake-up arranged, unless it returns an errand.
pub async fn proceed(engine: &Engine, job: &mut Job, draft: &mut JobDraft<'_>) -> Result<Option<Errand>> {
    let version = job.version.clone().expect("a running job has a version");
    let profile = &engine.profile(&version).await?;
    let is_new = job.routes.is_empty();
    if is_new {
        job.routes = profile.routes.iter().map(|route| route.new_run()).collect();
    }
    let (mut input, mut tree) = (
        Payload { bytes: Default::default(), media_type: job.format.media_type(), charset: job.charset },
        Default::default(),
    );
    if is_new || job.routes.iter().any(may_read_input) {
        input.bytes = draft.body(&job.input).await?;
        tree = tree::of_stored_job(job, &input.bytes, &engine.gateway.catalogue);
    }
    let scope = Scope::new(job, tree, &profile.dictionary, &engine.gateway.config);
    let mut run = Run { engine, profile, job, draft, input, scope, results: Results::default() };
    if is_new && let Err(abort) = run.map().await? {
        return run.abort(abort).await.map(|()| None);
    }
    for index in 0..profile.routes.len() {
        if !matches!(run.job.routes[index].state, RouteState::Pending | RouteState::Running) {
            continue;
        }
        let progress = run.route(index).await?;
        let route = &mut run.job.routes[index];
        (route.state, route.remark) = match progress {
            Progress::Waiting => return Ok(None),
            Progress::Errand(errand) => return Ok(Some(*errand)),
            Progress::Skipped(reason) => (RouteState::Skipped, Some(reason)),
            Progress::Ended(Ok(())) => (RouteState::Success, None),
            Progress::Ended(Err(cause)) => {
                // The cause may quote the message, so it stays out of the log.
                tracing::warn!(job = %run.job.id, route = route.label, "route {} failed; see `jobs show`", index + 1);
                (RouteState::Error, Some(cause))
            }
            Progress::Fail(message) => {
                (route.state, route.remark) = (RouteState::Error, Some(message.clone()));
                return run.abort(Abort::Fail(message)).await.map(|()| None);
            }
        };
    }
    run.conclude().await.map(|()| None)
}

/// A route that waits for its tasks or its job only looks whether they have ended.
fn may_read_input(run: &RouteRun) -> bool {
    let only_waits = matches!(run.kind, RouteKind::Edsn | RouteKind::Message);
    run.state == RouteState::Pending || (run.state == RouteState::Running && !only_waits)
}

impl Run<'_, '_> {
    async fn map(&mut self) -> Result<Result<(), Abort>> {
        if let Err(cause) = self.scope.fill_dictionary(self.job) {
            return Ok(Err(Abort::Error(cause)));
        }
        let (mut result, calls) = self.profile.mapping.run(self.job, &mut self.scope);
        for call in calls {
            result = result.and(self.change_profile(call).await?.map_err(Abort::Error));
        }
        Ok(result)
    }

    async fn change_profile(&mut self, call: Call) -> Result<Result<(), String>> {
        let (name, suspended, reason) = match call {
            Call::SuspendOwn { reason } => (self.job.profile.to_string(), true, reason),
            Call::Set { profile, suspended } => (profile, suspended, None),
        };
        let verb = if suspended { "suspended" } else { "unsuspended" };
        let unknown = || Ok(Err(format!("set_suspended: there is no profile {name:.100}")));
        let (Ok(parsed), now) = (name.parse(), self.draft.now) else { return unknown() };
        if self.job.test {
            self.job.notes.push(format!("a real job would have {verb} the profile {name}"));
            return Ok(Ok(()));
        }
        let Some(status) = self.draft.profile(&parsed).await? else { return unknown() };
        let reason = Some(reason.unwrap_or_else(|| format!("the mapping of {}", self.job.id)));
        match (suspended, status.is_suspended(now)) {
            (true, false) => status.suspension = Some(Suspension { reason, from: now, until: None }),
            (false, true) => status.suspension.iter_mut().for_each(|suspension| suspension.until = Some(now)),
            _ => {}
        }
        self.job.notes.push(format!("it {verb} the profile {name}"));
        Ok(Ok(()))
    }

    async fn route(&mut self, index: usize) -> Result<Progress> {
        let (route, now) = (&self.profile.routes[index], self.draft.now);
        let (earlier, [run, ..]) = self.job.routes.split_at_mut(index) else { unreachable!("the route exists") };
        let is_new = run.state == RouteState::Pending;
        match &route.action {
            _ if run.next_try_at.is_some_and(|time| time > now) => return Ok(Progress::Waiting),
            Action::Edsn(_) | Action::Message(_) if !is_new => return self.look_again(index).await,
            _ => {}
        }
        // The same for every try, so that a repeat writes the same content to the same place.
        self.scope.set_time(*run.started_at.get_or_insert(now));
        if route.reads_routes {
            self.scope.set("routes", self.results.value(&self.engine.gateway, self.draft, earlier).await?);
        }
        if is_new {
            let states: Vec<_> = earlier.iter().map(|route| route.state).collect();
            match decide(route.gate(&self.scope.value(), &self.profile.routes[..index]), &states, self.job.test) {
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
                let message = fail.run(self.job, &mut self.scope).map_err(Error::invalid)?;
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
                let call = connectors::Call {
                    payload,
                    scope,
                    key: format!("{}-{}-{}", self.job.id, index + 1, run.round),
                    is_test: self.job.test || gateway.config.simulation.is_some(),
                    is_in_doubt: run.in_doubt,
                    written: self.job.routes.iter().filter_map(|run| run.written.clone()).collect(),
                    store: gateway.store.clone(),
                };
                Ok(Progress::Errand(Errand { profile: self.profile.clone(), route: index, call }.into()))
            }
            Action::Edsn(_) if self.retry_tasks(index).await? => self.look_again(index).await,
            Action::Edsn(route) => {
                let submission = route.submission(gateway, self.job, &scope, &self.input).map_err(Error::invalid)?;
                let accepted = submission.stage(&mut self.draft.tasks).await?;
                self.job.routes[index].tasks = accepted.iter().map(|one| one.task).collect();
                Ok(Progress::Waiting)
            }
            Action::Message(route) if self.retry_callee(index).await? => match route.mode {
                Mode::Asynchronous => Ok(Progress::Ended(Ok(()))),
                Mode::Synchronous => self.look_again(index).await,
            },
            Action::Message(route) => {
                self.job.routes[index].child =
                    Some(route.start(self.engine, self.draft, self.job, &scope, &self.input).await?);
                let refused =
                    self.draft.job(self.job.routes[index].child.expect("it was just set")).await?.error.clone();
                Ok(match (refused, route.mode) {
                    (Some(refusal), _) => Progress::Ended(Err(refusal)),
                    (None, Mode::Asynchronous) => Progress::Ended(Ok(())),
                    (None, Mode::Synchronous) => Progress::Waiting,
                })
            }
        }
    }

    /// Sees whether the tasks or the job that a route waits for have ended.
    async fn look_again(&mut self, index: usize) -> Result<Progress> {
        let run = &mut self.job.routes[index];
        let outcome = match run.child {
            Some(child) => {
                let child = self.draft.successor(child).await?;
                run.child = Some(child.id);
                message::outcome(&child)
            }
            None => edsn::outcome(self.draft.tasks.tasks(&run.tasks).await?.iter().map(|task| &**task)),
        };
        Ok(outcome.map_or(Progress::Waiting, Progress::Ended))
    }

    /// In a reopened job a route goes on with its tasks, unless all were rejected or cancelled.
    async fn retry_tasks(&mut self, index: usize) -> Result<bool> {
        let tasks = self.draft.tasks.tasks(&self.job.routes[index].tasks).await?;
        let is_spent = |task: &Task| matches!(task.state(), TaskState::Rejected | TaskState::Cancelled);
        if tasks.iter().all(|task| is_spent(task)) {
            return Ok(false);
        }
        for task in tasks.into_iter().filter(|task| task.state() == TaskState::Error) {
            self.draft.tasks.retry(task).await?;
        }
        Ok(true)
    }

    /// Likewise with the job that it started, unless that ended before any of its routes ran.
    async fn retry_callee(&mut self, index: usize) -> Result<bool> {
        let Some(child) = self.job.routes[index].child else { return Ok(false) };
        let mut child = self.draft.successor(child).await?;
        if child.phase == JobPhase::Error && self.engine.objection_to_retry(&child, false).await?.is_none() {
            self.engine.reopen(&mut child, &[], self.draft).await?;
            self.draft.put(child.clone());
        }
        Ok(!child.has_ended()
            || child.phase == JobPhase::Success
            || child.routes.iter().any(|route| route.state != RouteState::Skipped))
    }

    async fn abort(&mut self, abort: Abort) -> Result<()> {
        self.job.ended_by_fail = matches!(abort, Abort::Fail(_));
        let (Abort::Fail(error) | Abort::Error(error)) = abort;
        Ok(self.draft.end(self.job, JobPhase::Error, Some(error)).await?)
    }

    async fn conclude(&mut self) -> Result<()> {
        let ended = self.profile.routes.iter().zip(&self.job.routes).map(|(route, run)| Ended {
            state: run.state,
            fail_job: route.fail_job,
            has_dependency: route.has_dependency(),
        });
        let strict = self.engine.gateway.config.handle_responses_without_dependencies_as_error;
        let error = failing_route(&ended.collect::<Vec<_>>(), strict).map(|index| {
            let route = &self.job.routes[index];
            format!("route {} ({}) failed: {}", index + 1, route.label, route.remark.as_deref().unwrap_or_default())
        });
        Ok(self.draft.end(self.job, if error.is_some() { JobPhase::Error } else { JobPhase::Success }, error).await?)
    }
}
