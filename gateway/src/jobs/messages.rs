//! The `message` route at work: starts its jobs, and looks whether they have ended.

use minijinja::Value;

use super::items::slice_of;
use super::routing::{Progress, Run};
use crate::error::{Error, Result};
use crate::model::{ItemKey, Job, JobId, JobPhase, RouteRun, RouteState, Seed};
use crate::profiles::{MessageRoute, Mode, Payload, outcome_of_callee};
use crate::queue::Effect;
use crate::store::StoreError;

impl Run<'_> {
    pub(super) async fn message(&mut self, index: usize, route: &MessageRoute, is_new: bool) -> Result<Progress> {
        let before = self.effects.len();
        let Some(records) = self.list_items(index)? else {
            let (mut run, scope) = (self.job.routes[index].clone(), self.scope.value());
            let progress = match is_new {
                true => self.start_callee(index, route, &mut run, None, &scope).await,
                false => self.look_at_callee(route, &mut run).await,
            };
            self.job.routes[index].child = run.child;
            return progress;
        };
        let (mut stored, mut waits) = (self.engine.gateway.store.route_items(self.job.id, index).await?, false);
        let full = before + slice_of(records.len());
        for record in records {
            if self.effects.len() > full {
                break;
            }
            let mut item = self.current_item(index, stored.remove(&record.key), &record.key);
            let was = (item.run.state, item.run.child);
            let progress = match item.run.state {
                RouteState::Pending => {
                    let scope = self.scope.with_item(&record.value).value();
                    self.start_callee(index, route, &mut item.run, Some(&record.key), &scope).await
                }
                RouteState::Running => self.look_at_callee(route, &mut item.run).await,
                _ => continue,
            };
            Progress::or_failure(progress)?.note_in(&mut item.run);
            waits |= item.run.is_open();
            self.job.routes[index].children.extend(item.run.child.filter(|child| Some(*child) != was.1));
            if was != (item.run.state, item.run.child) {
                self.effects.push(Effect::Item(item.into()));
            }
        }
        self.progress_of_items(index, before, waits).await
    }

    /// After a retry it goes on with the job that it started, unless that ended before any of its routes ran.
    async fn start_callee(
        &mut self,
        index: usize,
        route: &MessageRoute,
        run: &mut RouteRun,
        item: Option<&ItemKey>,
        scope: &Value,
    ) -> Result<Progress> {
        let has_run = |callee: &Job| callee.routes.iter().any(|route| route.state != RouteState::Skipped);
        let goes_on = |callee: &Job| !callee.has_ended() || callee.phase == JobPhase::Success || has_run(callee);
        if let Some(callee) = self.callee(run.child).await?.filter(goes_on) {
            self.effects.push(Effect::RetryCallee(callee.id));
            return Ok(Progress::Waiting);
        }
        let (mut callee, input) = route.callee(self.engine, &self.effects, &self.job, scope, &self.input).await?;
        self.note_sent(index, item, &Payload::input_of(&callee, input.clone()), None);
        let progress = match (callee.error.clone(), route.mode) {
            (Some(refusal), _) => Progress::Ended(Err(refusal)),
            (None, Mode::Asynchronous) => Progress::Ended(Ok(())),
            (None, Mode::Synchronous) => Progress::Waiting,
        };
        callee.seed = Some(item.into_iter().fold(self.job.seed_of_route(index), Seed::then));
        run.child = Some(callee.id);
        self.effects.push(Effect::Call(callee.into(), input));
        Ok(progress)
    }

    async fn look_at_callee(&self, route: &MessageRoute, run: &mut RouteRun) -> Result<Progress> {
        if route.mode == Mode::Asynchronous {
            return Ok(Progress::Ended(Ok(())));
        }
        let callee =
            self.callee(run.child).await?.ok_or_else(|| Error::from(StoreError::missing("the job that it called")))?;
        run.child = Some(callee.id);
        Ok(outcome_of_callee(&callee).map_or(Progress::Waiting, Progress::Ended))
    }

    /// The job that was started, or the one that has taken its place by a restart.
    async fn callee(&self, mut next: Option<JobId>) -> Result<Option<Job>> {
        let mut callee = None;
        while let Some(id) = next
            && let Some(later) = self.engine.gateway.store.get::<Job>(id).await?
        {
            (next, callee) = (later.restarted_as, Some(later));
        }
        Ok(callee)
    }
}
