//! The `await` route at work: finds the polled items that follow its requests. Between looks its job is only a row.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use edsn_schemas::{Element, Header, Operation, PartyId};
use jiff::Timestamp;

use super::items::slice_of;
use super::outcomes::{ItemOutcome, ItemRequest, outcomes};
use super::routing::{Progress, Run};
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::hub::{items_of, reply_element};
use crate::model::{
    Body, BodyId, Delay, HubQueue, ItemAnswer, Items, PolledItem, ProcessId, Request, RequestItem, RouteRun,
    RouteState, Submission, Task, TaskId, is_queue_of, time, verdict,
};
use crate::profiles::{AwaitRoute, ItemResult, Record, tree};
use crate::queue::{Effect, POLL_INTERVAL};

/// The poll that brings the rejections of requests to the register.
const REJECTIONS: &str = "RejectionResult";
const FIRST_POLLS_WITHIN: Duration = Duration::from_secs(3);
const LONGEST_CATCHING_UP: Duration = Duration::from_secs(300);
const FIRST_POLL_PAUSE: Duration = Duration::from_secs(1);

/// Reads each thing once during a look.
struct Finder<'a> {
    gateway: &'a Gateway,
    operation: &'a Operation,
    connections: HashMap<TaskId, Vec<RequestItem>>,
    /// By EAN.
    polled: HashMap<ProcessId, HashMap<Option<String>, Vec<PolledItem>>>,
    pages: HashMap<TaskId, Vec<Element>>,
}

impl Run<'_> {
    pub(super) async fn await_items(&mut self, index: usize, route: &AwaitRoute) -> Result<Progress> {
        let (gateway, before, operation) = (&self.engine.gateway, self.effects.len(), &*route.operation.value);
        if self.job.routes[route.of].state == RouteState::Skipped {
            return Ok(Progress::Skipped(format!("route {} is skipped, so there is nothing to follow", route.of + 1)));
        }
        let awaits = || (operation.name().to_owned(), time::after(self.now, route.within.value)).into();
        let until = self.job.routes[index].awaits.get_or_insert_with(awaits).1;
        let is_over = self.now >= until && !self.is_catching_up(operation, until).await?;
        let requests = outcomes(&gateway.store, self.job.id, route.of, &self.job.routes[route.of]).await?;
        let records = match self.list_items(index)? {
            Some(records) => records,
            None => self.follow_items(index, route.of, &requests)?,
        };
        let requests: HashMap<_, _> = requests.iter().map(|one| (&one.record.key, one)).collect();
        let (mut stored, mut open) = (gateway.store.route_items(self.job.id, index).await?, BTreeSet::new());
        let (connections, polled, pages) = Default::default();
        let mut finder = Finder { gateway, operation, connections, polled, pages };
        let full = before + slice_of(records.len());
        for record in records {
            let mut item = self.current_item(index, stored.remove(&record.key), &record.key);
            if self.effects.len() > full {
                break;
            } else if !item.run.is_open() {
                continue;
            }
            let followed = requests.get(&record.key);
            item.run.tasks = Vec::from_iter(followed.and_then(|one| one.task()));
            let progress = match followed.map(|one| (one, one.state, &one.request)) {
                Some((_, RouteState::Success, Some(request))) => match finder.find(request).await? {
                    Some(found) => self.take_found(index, &mut finder, &found, &mut item.run).await?,
                    None if !is_over => {
                        open.insert(request.task);
                        continue;
                    }
                    None => {
                        let within = route.within.source.trim_matches(['"', '\'']);
                        Progress::Ended(Err(format!("no {} came within {within}", operation.name())))
                    }
                },
                Some((_, RouteState::Skipped, _)) => Progress::Skipped("its request was not sent".into()),
                Some((one, ..)) => {
                    item.run.rejections = one.rejections().to_vec();
                    Progress::Ended(Err(format!("its request failed: {}", one.error().unwrap_or_default())))
                }
                None => {
                    Progress::Ended(Err(format!("route {} made no request for it; use the same records", route.of + 1)))
                }
            };
            progress.note_in(&mut item.run);
            self.effects.push(Effect::Item(item.into()));
        }
        let progress = self.progress_of_items(index, before, !open.is_empty()).await?;
        if matches!(progress, Progress::Waiting) && !self.job.woken {
            self.sleep(index, route, until.max(time::after(self.now, POLL_INTERVAL)), &open).await?;
        }
        Ok(progress)
    }

    /// Whether the item may be in a page that is on its way, as when the gateway has just come back after the deadline.
    async fn is_catching_up(&self, poll: &Operation, until: Timestamp) -> Result<bool> {
        let (store, since) = (&self.engine.gateway.store, until.max(self.engine.started_at));
        if self.job.test || self.now > time::after(since, LONGEST_CATCHING_UP) || !store.is_served().await? {
            return Ok(false);
        }
        let queues =
            store.profiles().await?.into_iter().filter(|status| status.active && status.startable(self.now).is_some());
        let queues =
            Vec::from_iter(queues.flat_map(|status| status.queues).filter(|key| is_queue_of(key, poll.name())));
        if !queues.is_empty() && since > until && self.now < time::after(since, FIRST_POLLS_WITHIN) {
            return Ok(true);
        }
        let last_polls = Vec::from_iter(store.get_many::<HubQueue>(&queues).await?.iter().map(|queue| queue.last_poll));
        let brings_more = |task: &Task| task.trouble.is_none() && (task.is_unfinished() || task.has_items());
        Ok(store.get_many::<Task>(&last_polls).await?.iter().any(brings_more))
    }

    /// Gives the route the items of the one that it follows.
    fn follow_items(&mut self, index: usize, of: usize, requests: &[ItemOutcome]) -> Result<Vec<Record>> {
        let keyed = |one: &ItemOutcome| ItemResult { key: one.record.key.clone(), fields: Default::default() };
        match self.job.routes[of].items.as_deref().cloned() {
            Some(Items { list, form, count, .. }) => {
                let own = &mut self.job.routes[index].items;
                *own = Some(Items::after(own.as_deref(), list, form, count, false).into());
            }
            None => {
                let listed = Record::listed(requests.iter().map(keyed).map(minijinja::Value::from_object).collect());
                self.set_items(index, listed.map_err(Error::invalid)?);
            }
        }
        Ok(requests.iter().map(|one| one.record.clone()).collect())
    }

    /// The page may be purged before the job is, so the item is copied.
    async fn take_found(
        &mut self,
        index: usize,
        finder: &mut Finder<'_>,
        found: &[PolledItem],
        run: &mut RouteRun,
    ) -> Result<Progress> {
        let mut trees = Vec::new();
        for item in found.iter().filter(|item| item.operation == finder.operation.name()) {
            trees.extend(finder.element(item).await?.map(|element| tree::of_polled(finder.operation, &element)));
        }
        if !trees.is_empty() {
            let reply = if found.len() == 1 { trees.remove(0) } else { trees.into() };
            let id =
                BodyId::new(self.job.id, format_args!("{}-reply-{}", index + 1, found[0].task.part(found[0].number)));
            let id = BodyId::new(id, found.len());
            self.effects.push(Effect::Keep(Body { id: run.reply.insert(id).clone(), bytes: reply.to_string().into() }));
        }
        run.rejections = found.iter().flat_map(|item| item.rejections.clone()).collect();
        let reasons = verdict(&run.rejections, None);
        let rejection = reasons.filter(|_| !finder.operation.name().contains("Reject"));
        Ok(Progress::Ended(rejection.map_or(Ok(()), |reasons| Err(format!("a rejection came instead: {reasons}")))))
    }

    /// No profile polls for a test or a rehearsal, so that does it itself, less and less often.
    async fn sleep(
        &mut self,
        index: usize,
        route: &AwaitRoute,
        mut until: Timestamp,
        open: &BTreeSet<TaskId>,
    ) -> Result<()> {
        if self.job.test || self.engine.rehearsal.is_some() {
            self.poll(route, open).await?;
            let waited = self.now.duration_since(self.job.routes[index].started_at.unwrap_or(self.now)).unsigned_abs();
            until = until.min(time::after(self.now, FIRST_POLL_PAUSE.max(waited / 2)));
        }
        self.job.delay = self.engine.rehearsal.is_none().then_some(Delay { since: self.now, until });
        Ok(())
    }

    async fn poll(&mut self, route: &AwaitRoute, open: &BTreeSet<TaskId>) -> Result<()> {
        let (Gateway { store, config, catalogue, .. }, awaited) = (&*self.engine.gateway, &route.operation.value);
        let mut queues = HashMap::new();
        for task in store.get_many::<Task>(&Vec::from_iter(open)).await? {
            let document = if awaited.is_p4() { Element::parse(&store.body(&task.document).await?).ok() } else { None };
            let receiver = document.as_ref().and_then(|one| Header::of(one).receiver?.parse::<PartyId>().ok());
            queues.insert((task.lane.party, receiver), task.lane.target);
        }
        let rejections =
            catalogue.operation(REJECTIONS, None).ok().filter(|one| !awaited.is_p4() && one.name() != awaited.name());
        let silent = self.engine.rehearsal.as_ref().map_or(&[][..], |rehearsal| &rehearsal.silent);
        for ((party, receiver), target) in queues {
            let sender = &config.party(Some(&party))?.1.party;
            let polls =
                rejections.iter().chain([awaited]).filter(|poll| !silent.iter().any(|name| name == poll.name()));
            let polls = polls.map(|poll| Request::poll(poll, sender, receiver.as_ref()).map_err(Error::Invalid));
            let submission = Submission { batch: self.job.batch, target, ..Submission::new(party) };
            self.effects.push(Effect::Poll(submission.into(), polls.collect::<Result<_>>()?));
        }
        Ok(())
    }
}

impl Finder<'_> {
    /// What has come for each connection of a request, once that is so for all.
    async fn find(&mut self, request: &ItemRequest) -> Result<Option<Vec<PolledItem>>> {
        if request.connections == 0 {
            return Ok(self.in_process(request, &request.ean).await?.map(|item| vec![item]));
        }
        let (store, mut found) = (&self.gateway.store, Vec::new());
        if let Entry::Vacant(place) = self.connections.entry(request.task) {
            place.insert(store.parts(request.task).await?);
        }
        for place in request.place.map_or(1..=request.connections, |place| place..=place) {
            let Some(asked) = self.connections[&request.task].get(place as usize - 1).cloned() else { return Ok(None) };
            let answer = match &asked.answer {
                ItemAnswer::Awaited(_) => return Ok(None),
                ItemAnswer::Received { item: Some(id), .. } => store.get::<PolledItem>(id).await?,
                _ => None,
            };
            let item = match answer.filter(|item| self.counts(item)) {
                None => self.in_process(request, &asked.subject.ean).await?,
                answer => answer,
            };
            let Some(item) = item else { return Ok(None) };
            found.push(item);
        }
        Ok(Some(found))
    }

    /// The first about this connection that came after the request. A process may hold others, and earlier requests.
    async fn in_process(&mut self, request: &ItemRequest, ean: &Option<String>) -> Result<Option<PolledItem>> {
        if !self.polled.contains_key(&request.process) {
            let mut by_ean = HashMap::<_, Vec<_>>::new();
            for item in self.gateway.store.of_process::<PolledItem>(request.process).await? {
                by_ean.entry(item.subject.ean.clone()).or_default().push(item);
            }
            self.polled.insert(request.process, by_ean);
        }
        let by_ean = &self.polled[&request.process];
        let about: Vec<_> = match ean {
            Some(_) => [ean, &None].into_iter().filter_map(|ean| by_ean.get(ean)).collect(),
            None => by_ean.values().collect(),
        };
        let later = about.into_iter().flatten().filter(|item| item.sequence > request.sequence && self.counts(item));
        Ok(later.min_by_key(|item| (!item.rejections.is_empty(), item.sequence)).cloned())
    }

    fn counts(&self, item: &PolledItem) -> bool {
        item.operation == self.operation.name() || !item.rejections.is_empty()
    }

    async fn element(&mut self, item: &PolledItem) -> Result<Option<Element>> {
        if !self.pages.contains_key(&item.task) {
            let Gateway { store, catalogue, .. } = self.gateway;
            let poll = store.require(item.task).await?;
            let page = reply_element(store, &poll).await?;
            let items = page.iter().flat_map(|page| items_of(catalogue, &poll, page));
            self.pages.insert(item.task, items.cloned().collect());
        }
        Ok(self.pages[&item.task].get(item.number as usize - 1).cloned())
    }
}
