//! What the routes with items have in common during a step.

use bytes::Bytes;

use super::outcomes::{outcomes, verdict};
use super::routing::{Progress, Run};
use crate::error::{Error, Result};
use crate::model::{Body, BodyId, ItemKey, Items, ListForm, RouteItem, RouteState, digest};
use crate::profiles::{Payload, Record, Sent, Terms};
use crate::queue::{Effect, SLICE_WEIGHT};

/// Each look reads the whole list, so a long list gets larger slices instead of more of them.
const MAX_SLICES: usize = 16;
const EFFECTS_PER_ITEM: usize = 2;

/// How many effects one look at this many items may store.
pub(super) fn slice_of(items: usize) -> usize {
    SLICE_WEIGHT.max(items * EFFECTS_PER_ITEM / MAX_SLICES)
}

impl Run<'_> {
    /// The records of a route's `for_each`, if it has one. They are kept for whoever reads its items.
    pub(super) fn list_items(&mut self, index: usize) -> Result<Option<Vec<Record>>> {
        let Some(for_each) = &self.profile.routes[index].for_each else { return Ok(None) };
        Ok(Some(self.set_items(index, Record::all(for_each, &self.scope.value()).map_err(Error::invalid)?)))
    }

    pub(super) fn set_items(&mut self, index: usize, (records, list): (Vec<Record>, Bytes)) -> Vec<Record> {
        let (list, follows) = (self.keep_list(index, list), self.profile.routes[index].follows_routes);
        let items = &mut self.job.routes[index].items;
        *items = Some(Items::after(items.as_deref(), list, ListForm::Records, records.len(), follows).into());
        records
    }

    pub(super) fn keep_list(&mut self, index: usize, bytes: Bytes) -> BodyId {
        let id = BodyId::new(self.job.id, format_args!("{}-items-{:.22}", index + 1, digest(&bytes)));
        if self.job.routes[index].items.as_ref().is_none_or(|items| items.list != id) {
            self.effects.push(Effect::Keep(Body { id: id.clone(), bytes }));
        }
        id
    }

    pub(super) fn new_item(&self, index: usize, key: ItemKey) -> RouteItem {
        let (route, mut run) = (&self.job.routes[index], self.profile.routes[index].new_run());
        run.started_at = route.started_at;
        RouteItem { job: self.job.id, route: index, key, pass: route.items.as_ref().map_or(0, |items| items.pass), run }
    }

    /// The stored one, opened again if it failed before a retry; or else a new one.
    pub(super) fn current_item(&self, index: usize, stored: Option<RouteItem>, key: &ItemKey) -> RouteItem {
        let new = self.new_item(index, key.clone());
        let Some(mut item) = stored else { return new };
        if item.pass < new.pass && matches!(item.run.state, RouteState::Error | RouteState::Skipped) {
            item.run.reopen(false, self.now);
        }
        RouteItem { pass: new.pass, ..item }
    }

    /// What this look has added after the first `before` effects is stored first, and then another follows.
    pub(super) async fn progress_of_items(&mut self, index: usize, before: usize, waits: bool) -> Result<Progress> {
        self.job.woken |= self.effects.len() > before;
        if waits || self.effects.len() > before {
            return Ok(Progress::Waiting);
        }
        let outcomes = outcomes(&self.engine.gateway.store, self.job.id, index, &self.job.routes[index]).await?;
        Ok(Progress::Ended(verdict(&outcomes)))
    }

    pub(super) fn note_sent(&self, index: usize, item: Option<&ItemKey>, content: &Payload, terms: Option<&Terms>) {
        let sent =
            || Sent { address: terms.and_then(Terms::address), header: None, appends: false, payload: content.clone() };
        self.engine.rehearsal.iter().for_each(|rehearsal| rehearsal.note(self.job.id, index, item, sent()));
    }
}
