//! The calls of a route's items: one at a time and in order, each stored before the next.

use std::collections::HashMap;

use jiff::Timestamp;
use tokio::task::block_in_place;

use super::call::Caller;
use crate::model::{ItemKey, Job, RouteItem, RouteRun, RouteState, verdict_of_items};
use crate::profiles::{Call, JobScope, Record};
use crate::queue::{KeepItem, Node};

/// Looking at the claim reads the job, with the IDs of all its tasks.
const TASKS_PER_LOOK: usize = 1000;

pub struct ItemCalls {
    pub records: Vec<Record>,
    pub stored: HashMap<ItemKey, RouteItem>,
    /// What an item starts as.
    pub blank: RouteItem,
    pub scope: JobScope,
}

impl ItemCalls {
    /// Returns whether the route has ended. If not, it goes on under a later claim.
    pub async fn make(mut self, caller: &Caller, node: &Node, job: &mut Job) -> bool {
        let calls_per_look = 1 + job.routes.iter().map(|route| route.tasks.len()).sum::<usize>() / TASKS_PER_LOOK;
        let (claim, route, mut failures, mut calls) = (job.claims, &mut job.routes[caller.route], Vec::new(), 0);
        let records = std::mem::take(&mut self.records);
        for (record, index) in records.iter().zip(0..) {
            let mut item =
                self.stored.remove(&record.key).unwrap_or(RouteItem { key: record.key.clone(), ..self.blank.clone() });
            if item.pass < self.blank.pass || item.run.is_open() {
                if node.stopping.is_cancelled() {
                    return false;
                }
                let Some(call) = block_in_place(|| self.prepare(caller, record, &mut item)) else { continue };
                let mut reply = None;
                match call {
                    Ok(mut call) => {
                        // After a crash, the first that has not ended may have been under way.
                        item.run.in_doubt |= std::mem::take(&mut route.in_doubt);
                        call.is_in_doubt = item.run.in_doubt;
                        let since =
                            route.items.as_ref().and_then(|items| items.failing_since).unwrap_or(caller.engine.now());
                        item.run.resumed_at = Some(since);
                        reply = caller.make(&call, Some(&record.key), &mut item.run).await;
                        route.show(&item.run, &record.name(index), since);
                    }
                    Err(cause) => (item.run.state, item.run.remark) = (RouteState::Error, Some(cause)),
                }
                let keep =
                    KeepItem { item: item.clone(), reply, claim: (calls % calls_per_look == 0).then_some(claim) };
                calls += 1;
                if !node.writer.insist(keep, &node.abandon).await.unwrap_or(false) || item.run.is_open() {
                    return false;
                }
            }
            if item.run.state == RouteState::Error {
                failures.push((record.name(index), item.run.remark.unwrap_or_default()));
            }
        }
        route.remark = verdict_of_items(records.len(), failures.into_iter()).err();
        route.state = if route.remark.is_some() { RouteState::Error } else { RouteState::Success };
        (route.failures, route.in_doubt, route.exchange, route.status, route.next_try_at) = Default::default();
        true
    }

    /// `None` for one that succeeded before a retry, and has nothing else to say now.
    fn prepare(&self, caller: &Caller, record: &Record, item: &mut RouteItem) -> Option<Result<Call, String>> {
        let scope_at = |time: Option<Timestamp>| {
            let mut scope = self.scope.with_item(&record.value);
            time.into_iter().for_each(|time| scope.set_time(time));
            scope.value()
        };
        if item.pass < self.blank.pass {
            let asked = || caller.render(&scope_at(item.run.started_at)).ok().map(|(_, asked)| asked);
            if item.run.state == RouteState::Success && asked() == item.run.asked {
                return None;
            }
            item.pass = self.blank.pass;
            item.run.reopen(false, caller.engine.now());
            item.run.started_at = item.run.started_at.or(self.blank.run.started_at);
        }
        let is_new = std::mem::replace(&mut item.run.state, RouteState::Running) == RouteState::Pending;
        let scope = scope_at(item.run.started_at);
        Some(caller.prepare(&mut item.run, Some(&record.key), is_new, scope))
    }
}

impl RouteRun {
    /// Takes on the failure of an item that will be tried again. `retry_for` runs on for as long as each call fails so.
    fn show(&mut self, item: &Self, name: &str, since: Timestamp) {
        (self.failures, self.next_try_at, self.exchange) = (item.failures, item.next_try_at, item.exchange.clone());
        self.remark = item.remark.as_ref().filter(|_| item.failures > 0).map(|cause| format!("{name}: {cause}"));
        self.items.iter_mut().for_each(|items| items.failing_since = (item.failures > 0).then_some(since));
    }
}
