//! Makes tasks of requests: of all, or of none.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::Duration;

use jiff::Timestamp;

use super::rows::RowNames;
use crate::error::{Error, Result};
use crate::model::{
    Accepted, Attempt, Body, ItemAnswer, KnownHub, Marks, Name, Problem, Process, ProcessKey, ProfileStatus, Request,
    RequestItem, RequestKey, RowKey, Seed, Submission, SubmissionKey, Target, Task, TaskId, digest, erased_key,
    file_name, lifecycle, queue_key, scoped_key, time,
};
use crate::queue::command::Command;
use crate::store::{Transaction, Wanted};

const HUB_MAY_REMEMBER_FOR: Duration = Duration::from_secs(30 * 86_400);

pub struct Accept {
    pub submission: Submission,
    pub requests: Vec<Request>,
}

pub struct Acceptance {
    /// At least one for each request.
    pub accepted: Vec<Accepted>,
    /// If that is one new task: as it was stored, with its process and the attempt that has started.
    pub stored: Option<(Task, Option<Process>, Option<Attempt>)>,
}

impl Command for Accept {
    type Output = Acceptance;

    fn wants(&self, wanted: &mut Wanted) {
        self.submission.wants(&self.requests, wanted);
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<Acceptance> {
        Ok(Acceptance { accepted: self.submission.accept(tx, &self.requests).await?, stored: None })
    }

    fn trace(&self, output: &Acceptance) -> Option<String> {
        Some(match &output.accepted[..] {
            [only] => format!("`tasks show {}` or {}", only.task, self.submission.trace()),
            _ => self.submission.trace(),
        })
    }

    fn review(&self, output: &mut Acceptance, tx: &Transaction) {
        if let [Accepted { task, is_new: true, .. }] = &output.accepted[..] {
            let with_rest =
                |task: &Task| (task.clone(), tx.peek(task.process).cloned(), tx.peek(task.id.part(1)).cloned());
            output.stored = tx.peek(task).map(with_rest);
        }
    }
}

impl Submission {
    pub fn wants(&self, requests: &[Request], wanted: &mut Wanted) {
        wanted.add::<KnownHub>([KnownHub::ID]);
        for request in requests {
            wanted.add::<SubmissionKey>(request.own_key().into_iter().flat_map(|key| self.scoped_names(key)));
            wanted.add::<RowKey>(self.row_names(request).flat_map(RowNames::all));
            wanted.add::<ProcessKey>(self.process_keys(request));
        }
    }

    pub async fn accept(&self, tx: &mut Transaction, requests: &[Request]) -> Result<Vec<Accepted>> {
        self.check(tx, requests.iter().filter_map(Request::own_key), requests.iter().flat_map(|one| &one.queue))
            .await?;
        let accepted = self.make_tasks(tx, requests).await?;
        accepted.iter().any(|one| one.is_new).then(|| self.check_time(tx.now)).transpose().map(|_| accepted)
    }

    /// Refuses another hub, keys that have been used for other documents, and polls of a queue that a profile reads.
    pub async fn check(
        &self,
        tx: &mut Transaction,
        keys: impl Iterator<Item = &RequestKey>,
        queues: impl Iterator<Item = &String>,
    ) -> Result<()> {
        if self.job.is_none() {
            tx.require_same_hub().await?;
        }
        for queue in queues.filter(|_| self.polls_for.is_none() && self.target == Target::Live) {
            let key = queue_key(&self.party, queue);
            if let Some(owner) = tx.all::<ProfileStatus>().await?.iter().find(|status| status.queues.contains(&key)) {
                return Err(Error::NotAllowed(format!(
                    "the queue {key} belongs to the profile {0}, which would miss its items; see `jobs list --profile {0}`",
                    owner.name
                )));
            }
        }
        let (mut seen, mut problems) = (HashMap::new(), Vec::new());
        for key in keys {
            match self.use_of(tx, key).await? {
                Some((owner, false)) => problems.push(key_reused(key, Some(owner))),
                None if *seen.entry(&key.name).or_insert(&key.digest) != &key.digest => {
                    problems.push(key_reused(key, None))
                }
                _ => {}
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(Error::KeyReused(problems)) }
    }

    pub fn trace(&self) -> String {
        format!("`tasks list --batch {}`", self.batch)
    }

    pub fn check_time(&self, now: Timestamp) -> Result<()> {
        let Some(passed) = self.not_after.filter(|deadline| *deadline <= now) else { return Ok(()) };
        Err(Error::invalid(format!("the not-after time {} has passed; give a later one", time::display(passed))))
    }

    /// It refuses nothing.
    pub async fn make_tasks(&self, tx: &mut Transaction, requests: &[Request]) -> Result<Vec<Accepted>> {
        let mut accepted = Vec::new();
        tx.load_processes(requests.iter().flat_map(|request| self.process_keys(request))).await?;
        self.load_rows(tx, requests).await?;
        for request in requests {
            let Some(request) = self.unsent_rows(tx, request, &mut accepted)? else { continue };
            let key = request.own_key();
            let used = match key {
                Some(key) => self.use_of(tx, key).await?,
                None => None,
            };
            let (task, is_new) = match used {
                Some((earlier, true)) => (earlier, false),
                _ => (self.make_task(tx, &request).await?, true),
            };
            if let Some(key) = key.filter(|_| used.is_none()) {
                let name = scoped_key(self.target, &self.party, &key.name);
                tx.save(SubmissionKey { key: name, digest: key.digest.clone(), task });
            }
            accepted.push(Accepted { task, is_new, skipped_rows: Vec::new(), skipped_items: Vec::new() });
        }
        Ok(accepted)
    }

    async fn make_task(&self, tx: &mut Transaction, request: &Request) -> Result<TaskId> {
        let mut task = request.to_task(self.lane(request), self.batch, tx.now);
        (task.not_after, task.job) = (self.not_after, self.job.clone());
        task.poll.iter_mut().for_each(|poll| poll.profile.clone_from(&self.polls_for));
        if self.restored {
            lifecycle::mark_restored(&mut task);
        }
        tx.save_content(&mut task, request);
        if self.target == Target::Live {
            tx.note_hub(&request.service).await?;
        }
        let earlier = self.remember_rows(tx, request, task.id);
        task.seed = self.seed_of(tx, request, &earlier);
        let name = self.process_of(request);
        let names = name.into_iter().map(Name::as_str).chain(request.source.as_deref().map(file_name));
        names.for_each(|name| tx.add_name(name, task.id));
        // With a name, the first key is that name's.
        let (id, keys) = (task.id, self.process_keys(request));
        let within = match self.within.filter(|_| name.is_none()) {
            Some(process) => tx.survivor(process).await?,
            None => None,
        };
        let known = tx.process_known_by(if name.is_some() { &keys[..1] } else { &keys }).await?;
        let process = within.or(known).unwrap_or_else(|| Process::new(task.process, &task.lane, name.cloned(), tx.now));
        tx.admit(task, process, &keys).await?;
        Ok(id)
    }

    /// Submitting the same again gives the same, except for rows that go again after an `earlier` task.
    fn seed_of(&self, tx: &Transaction, request: &Request, earlier: &[TaskId]) -> Option<Seed> {
        let is_unique =
            !request.row_keys.is_empty() && !self.again && !tx.config.only_reads(&request.service, &request.operation);
        // A row that the store has forgotten must not be one that the hub remembers.
        let is_remembered = tx.config.retention.is_none_or(|kept| kept.keys > HUB_MAY_REMEMBER_FOR);
        let seed = match (&request.key, tx.peek::<KnownHub>(KnownHub::ID)) {
            // The document names its party.
            (Some(RequestKey { name, digest, .. }), _) => {
                Seed::of_key(format_args!("{}\t{name}\t{digest}", self.target))
            }
            (None, Some(hub)) if is_unique && is_remembered => hub.seed.then(&self.party),
            _ => {
                let own = request.item.iter().fold(self.seed?.then(&request.operation), Seed::then);
                return Some(request.rows.iter().fold(own, Seed::then));
            }
        };
        Some(earlier.iter().fold(request.row_keys.iter().fold(seed, Seed::then), Seed::then))
    }

    /// The task that the key has made, and whether that has the same document.
    async fn use_of(&self, tx: &mut Transaction, key: &RequestKey) -> Result<Option<(TaskId, bool)>> {
        let names = self.scoped_names(key);
        let mut stored = tx.get_many::<SubmissionKey>(&names).await?;
        if let Some(same) = stored.iter().find(|used| used.digest == key.digest) {
            return Ok(Some((same.task, true)));
        }
        // Under its alias, another document is no conflict.
        stored.retain(|used| names[names.len() - 2..].contains(&used.key));
        let Some(used) = stored.pop() else { return Ok(None) };
        let corrected = match tx.get::<Task>(used.task).await? {
            Some(task) => tx.get::<Body>(task.document).await?,
            None => None,
        };
        Ok(Some((used.task, corrected.is_some_and(|document| digest(&document.bytes) == key.digest))))
    }

    fn scoped_names(&self, key: &RequestKey) -> Vec<String> {
        let names = key.alias.iter().chain([&key.name]).map(|name| scoped_key(self.target, &self.party, name));
        names.flat_map(|name| [erased_key(&name), name]).collect()
    }
}

impl Transaction {
    pub fn add_terms(&mut self, marks: &Marks, owner: impl Display) {
        marks.terms().for_each(|term| self.add_term(term, &owner));
        marks.correlation_id.iter().for_each(|id| self.add_name(id, &owner));
    }

    /// Stores what a task sends, under `task.document`, and what it is found by.
    pub fn save_content(&mut self, task: &mut Task, request: &Request) {
        self.save(Body { id: task.document.clone(), bytes: request.document.clone() });
        task.attachments = self.save_files(&task.document, &request.attachments);
        task.subject = request.marks.subject();
        self.add_terms(&request.marks, task.id);
        task.connections = request.items.len() as u32;
        for (item, number) in request.items.iter().zip(1..) {
            let topic = item.topic(&task.lane).filter(|_| request.has_results && task.lane.target == Target::Live);
            let (subject, answer) = (item.marks.subject(), topic.map_or(ItemAnswer::Untraceable, ItemAnswer::Awaited));
            self.save(RequestItem { task: task.id, number, subject, query: item.query.clone(), answer });
        }
    }
}

/// Without an `owner`, the key was used earlier in the same batch.
pub(super) fn key_reused(RequestKey { name: key, source, .. }: &RequestKey, owner: Option<TaskId>) -> Problem {
    let message = match owner {
        Some(task) => format!("the key {key:?} already belongs to {task}, which has another document; use a new key"),
        None => {
            format!("an earlier file with other content has the same name, and so the same key {key:?}; rename one")
        }
    };
    Problem { file: source.clone(), ..Problem::new(message) }
}
