//! Stores requests as tasks: a whole batch, or none of it.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::draft::Draft;
use super::head_start;
use super::marks::scoped_key;
use super::node::Node;
use super::queue;
use super::request::Request;
use super::rows::SentRows;
use super::worker::Claim;
use crate::error::{Error, Problem, Result};
use crate::gateway::despite_conflicts;
use crate::id::{BatchId, Name, ProcessId, TaskId};
use crate::store::{JobLink, Lane, Store, SubmissionKey, Target, Task};
use crate::time;

pub struct Submission {
    pub requests: Vec<Request>,
    pub batch: BatchId,
    pub target: Target,
    pub party: Name,
    pub process: Option<Name>,
    /// The process for requests that name none.
    pub within: Option<ProcessId>,
    pub not_after: Option<Timestamp>,
    pub job: Option<JobLink>,
    /// The profile whose input these polls are.
    pub polls_for: Option<Name>,
    /// Whether to send rows that were sent in the last hours.
    pub again: bool,
    /// Whether its job comes from a restored backup.
    pub restored: bool,
}

#[derive(Clone, Debug)]
pub struct Accepted {
    pub task: TaskId,
    /// `false` when the request's key, or its rows, had made this task before.
    pub is_new: bool,
    pub skipped_rows: Vec<u32>,
}

/// Returns once the tasks are synced to disk, with at least one entry for each request.
pub async fn submit(store: &Store, submission: &Submission) -> Result<Vec<Accepted>> {
    despite_conflicts(|| async {
        let mut draft = Draft::new(store);
        let accepted = submission.stage(&mut draft).await?;
        draft.commit().await?;
        Ok(accepted)
    })
    .await
}

/// The same in a process that delivers, where the first attempt may start at once. Then that is returned too.
pub async fn submit_on(node: &Arc<Node>, submission: &Submission) -> Result<(Vec<Accepted>, Option<Claim>)> {
    despite_conflicts(|| {
        Box::pin(async {
            let mut draft = Draft::new(&node.gateway.store);
            let accepted = submission.stage(&mut draft).await?;
            Ok((accepted, head_start::commit(node, draft).await?))
        })
    })
    .await
}

impl Submission {
    /// Live traffic, in a batch of its own.
    pub fn new(party: Name, requests: Vec<Request>) -> Self {
        let (process, within, not_after, job, polls_for) = Default::default();
        let (batch, target) = (BatchId::generate(), Target::Live);
        Self {
            requests,
            batch,
            target,
            party,
            process,
            within,
            not_after,
            job,
            polls_for,
            again: false,
            restored: false,
        }
    }

    pub async fn stage(&self, draft: &mut Draft<'_>) -> Result<Vec<Accepted>> {
        let store = draft.store;
        queue::refuse_taken(store, self).await?;
        // A sheet's key goes with its rows.
        let scoped = |request: &Request, key: &Option<String>| {
            key.as_ref().filter(|_| request.rows.is_empty()).map(|key| scoped_key(&self.lane(request), key))
        };
        let keys = self.requests.iter().flat_map(|one| [scoped(one, &one.key), scoped(one, &one.key_alias)]);
        let used = store.get_many::<SubmissionKey>(&keys.flatten().collect::<Vec<_>>()).await?;
        let mut used: HashMap<_, _> = used.into_iter().map(|used| (used.key.clone(), used.into_inner())).collect();
        let mut rows = SentRows::load(store, self, draft.now).await?;
        draft
            .load_keys(&self.requests.iter().flat_map(|request| self.process_keys(request)).collect::<Vec<_>>())
            .await?;

        let (mut accepted, mut problems) = (Vec::<Accepted>::new(), Vec::new());
        for request in &self.requests {
            let (rest, known) = rows.sift(request)?;
            accepted.extend(known);
            let Some(request) = rest.as_deref() else { continue };
            let key = scoped(request, &request.key);
            let digest = key.as_ref().map(|_| request.digest()).unwrap_or_default();
            let alias = scoped(request, &request.key_alias).and_then(|alias| used.get(&alias));
            match alias.filter(|alias| alias.digest == digest).or_else(|| used.get(key.as_ref()?)) {
                Some(earlier) if earlier.digest == digest || was_corrected_to(store, earlier.task, request).await? => {
                    accepted.push(Accepted { task: earlier.task, is_new: false, skipped_rows: Vec::new() });
                }
                Some(earlier) => {
                    let stored = !accepted.iter().any(|one| one.is_new && one.task == earlier.task);
                    problems.push(key_reused(request, stored.then_some(earlier.task)));
                }
                None => {
                    let task = self.admit(request, draft).await?;
                    if let Some(key) = key {
                        let record = SubmissionKey { key: key.clone(), digest, task };
                        used.insert(key, record.clone());
                        draft.changes.insert(record);
                    }
                    rows.add(request, task);
                    accepted.push(Accepted { task, is_new: true, skipped_rows: Vec::new() });
                }
            }
        }
        rows.save(&mut draft.changes);
        if problems.is_empty() { Ok(accepted) } else { Err(Error::KeyReused(problems)) }
    }

    async fn admit(&self, request: &Request, draft: &mut Draft<'_>) -> Result<TaskId> {
        if let Some(passed) = self.not_after.filter(|deadline| *deadline <= draft.now) {
            let passed = time::display(passed);
            return Err(Error::invalid(format!("the not-after time {passed} has passed; give a later one")));
        }
        let mut task = request.to_task(self.lane(request), self.batch, draft.now);
        (task.not_after, task.job) = (self.not_after, self.job.clone());
        task.poll.iter_mut().for_each(|poll| poll.profile.clone_from(&self.polls_for));
        if self.restored {
            super::mark_restored(&mut task);
        }
        request.fill(&mut task, &mut draft.changes, Vec::new());
        self.process.iter().for_each(|name| draft.changes.add_term(name.as_str(), task.id));
        let (id, keys) = (task.id, self.process_keys(request));
        match self.within.filter(|_| self.process.is_none()) {
            Some(process) if draft.store.current_process(process).await?.is_some() => {
                draft.admit_to(process, task, &keys).await?
            }
            _ => draft.admit(task, self.process.as_ref(), &keys).await?,
        }
        Ok(id)
    }

    fn lane(&self, request: &Request) -> Lane {
        Lane { target: self.target, party: self.party.clone(), service: request.operation.service().to_owned() }
    }

    fn process_keys(&self, request: &Request) -> Vec<String> {
        request.marks.keys(&self.lane(request), self.process.as_ref())
    }
}

async fn was_corrected_to(store: &Store, task: TaskId, request: &Request) -> Result<bool> {
    let Some(task) = store.get::<Task>(task).await? else { return Ok(false) };
    Ok(request.attachments.is_empty() && store.body(&task.document).await? == request.document)
}

/// Without an `owner`, the key was used earlier in the same batch.
fn key_reused(request: &Request, owner: Option<TaskId>) -> Problem {
    let key = request.key.as_deref().unwrap_or_default();
    let message = match owner {
        Some(task) => format!("the key {key:?} already belongs to {task}, which has another document; use a new key"),
        None => {
            format!("an earlier file with other content has the same name, and so the same key {key:?}; rename one")
        }
    };
    Problem { file: request.source.clone(), ..Problem::new(message) }
}
