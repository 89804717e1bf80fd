//! Stores requests as tasks: a whole batch, or none of it.

use std::collections::HashMap;

use jiff::Timestamp;

use super::draft::Draft;
use super::marks::scoped_key;
use super::request::Request;
use crate::digest::digest;
use crate::error::{Error, Problem, Result};
use crate::gateway::despite_conflicts;
use crate::id::{BatchId, Name, TaskId};
use crate::store::{JobLink, Store, SubmissionKey, Target, Task};
use crate::time;

pub struct Submission {
    pub requests: Vec<Request>,
    pub batch: BatchId,
    pub target: Target,
    pub party: Name,
    pub process: Option<Name>,
    pub not_after: Option<Timestamp>,
    pub job: Option<JobLink>,
}

#[derive(Clone, Copy, Debug)]
pub struct Accepted {
    pub task: TaskId,
    /// `false` when the request's key had made this task before.
    pub is_new: bool,
}

/// Returns once the tasks are synced to disk, with one entry for each request.
pub async fn submit(store: &Store, submission: &Submission) -> Result<Vec<Accepted>> {
    despite_conflicts(|| async {
        let mut draft = Draft::new(store);
        let accepted = submission.stage(store, &mut draft).await?;
        draft.commit().await?;
        Ok(accepted)
    })
    .await
}

impl Submission {
    pub async fn stage(&self, store: &Store, draft: &mut Draft<'_>) -> Result<Vec<Accepted>> {
        let lane = |request: &Request| request.lane(self.target, self.party.clone());
        let scoped = |request: &Request, key: &Option<String>| key.as_ref().map(|key| scoped_key(&lane(request), key));
        let keys = self.requests.iter().flat_map(|one| [scoped(one, &one.key), scoped(one, &one.key_alias)]);
        let used = store.get_many::<SubmissionKey>(&keys.flatten().collect::<Vec<_>>()).await?;
        let mut used: HashMap<_, _> = used.into_iter().map(|used| (used.key.clone(), used.into_inner())).collect();
        let process_keys: Vec<_> =
            self.requests.iter().map(|request| request.marks.keys(&lane(request), self.process.as_ref())).collect();
        draft.load_keys(&process_keys.concat()).await?;

        let (mut accepted, mut problems) = (Vec::<Accepted>::new(), Vec::new());
        for (request, process_keys) in self.requests.iter().zip(&process_keys) {
            let key = scoped(request, &request.key);
            let digest = key.as_ref().map(|_| digest(&request.document)).unwrap_or_default();
            let alias = scoped(request, &request.key_alias).and_then(|alias| used.get(&alias));
            let earlier = alias.filter(|alias| alias.digest == digest).or_else(|| used.get(key.as_ref()?));
            match earlier {
                Some(earlier) if earlier.digest == digest || was_corrected_to(store, earlier.task, request).await? => {
                    accepted.push(Accepted { task: earlier.task, is_new: false });
                }
                Some(earlier) => {
                    let stored = !accepted.iter().any(|one| one.is_new && one.task == earlier.task);
                    problems.push(key_reused(request, stored.then_some(earlier.task)));
                }
                None => {
                    let task = self.task_for(request, draft)?;
                    if let Some(key) = key {
                        let record = SubmissionKey { key: key.clone(), digest, task: task.id };
                        used.insert(key, record.clone());
                        draft.changes.insert(record);
                    }
                    accepted.push(Accepted { task: task.id, is_new: true });
                    draft.admit(task, self.process.as_ref(), process_keys).await?;
                }
            }
        }
        if problems.is_empty() { Ok(accepted) } else { Err(Error::KeyReused(problems)) }
    }

    fn task_for(&self, request: &Request, draft: &mut Draft) -> Result<Task> {
        if let Some(passed) = self.not_after.filter(|deadline| *deadline <= draft.now) {
            return Err(Error::invalid(format!(
                "the not-after time {} has passed; give a later one",
                time::display(passed)
            )));
        }
        let task = request.to_task(self.target, self.party.clone(), self.batch, draft.now);
        draft.changes.add_body(&task.document, request.document.clone());
        request.marks.terms().for_each(|term| draft.changes.add_term(term, task.id));
        self.process.iter().for_each(|name| draft.changes.add_term(name.as_str(), task.id));
        Ok(Task { not_after: self.not_after, job: self.job.clone(), ..task })
    }
}

async fn was_corrected_to(store: &Store, task: TaskId, request: &Request) -> Result<bool> {
    let Some(task) = store.get::<Task>(task).await? else { return Ok(false) };
    Ok(store.body(&task.document).await? == request.document)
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
