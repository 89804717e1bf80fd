//! Follows each connection of a request with many, until its result has been polled.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use utoipa::ToSchema;

use super::draft::Draft;
use super::intake::Submission;
use super::marks::Item;
use super::request::Request;
use crate::error::Result;
use crate::gateway::{Gateway, despite_conflicts};
use crate::id::{BatchId, TaskId};
use crate::store::{Answer, Changes, Lane, Page, Question, Stored, Task, TaskFilter};

#[derive(Debug, Serialize, ToSchema)]
pub struct AskedAgain {
    pub connections: usize,
    /// The new tasks, and their batch.
    pub tasks: Vec<TaskId>,
    pub batch: BatchId,
}

/// `earlier` are the questions of the document that `request` corrects.
pub(super) fn pose(changes: &mut Changes, task: &Task, request: &Request, earlier: Vec<Stored<Question>>) {
    let mut earlier = earlier.into_iter();
    for (item, number) in request.items.iter().zip(1..) {
        let topic = item.topic(&task.lane).filter(|_| request.operation.is_batch());
        let (subject, answer) = (item.marks.subject(), topic.map_or(Answer::Untraceable, Answer::Awaited));
        let question = Question { task: task.id, number, subject, query: item.query.clone(), answer };
        let mut stored = earlier.next().unwrap_or_else(|| Stored::new(question.clone()));
        *stored = question;
        changes.save(&mut stored);
    }
    earlier.for_each(|surplus| changes.delete(&surplus));
}

/// Says for each item whether it answered a question.
pub(super) async fn answer(draft: &mut Draft<'_>, lane: &Lane, items: &[Item]) -> Result<Vec<bool>> {
    let topics: Vec<_> = items.iter().map(|item| item.topic(lane)).collect();
    let distinct = Vec::from_iter(topics.iter().flatten().cloned().collect::<BTreeSet<_>>());
    let mut awaiting: HashMap<_, Vec<_>> = HashMap::new();
    for question in draft.store.awaiting(&distinct).await? {
        if let Answer::Awaited(topic) = &question.answer {
            awaiting.entry(topic.clone()).or_default().push(question);
        }
    }
    let mut answer = |item: &Item, topic: Option<String>| {
        let candidates = awaiting.get_mut(&topic?)?;
        // An older one that is still open has more likely lost its result.
        let fit = |index: &usize| (candidates[*index].query == item.query, candidates[*index].task);
        let mut question = candidates.swap_remove((0..candidates.len()).max_by_key(fit)?);
        question.answer =
            Answer::Received { dossier: item.marks.subject().dossier, rejections: item.rejections.clone() };
        draft.changes.save(&mut question);
        Some(())
    };
    Ok(items.iter().zip(topics).map(|(item, topic)| answer(item, topic).is_some()).collect())
}

/// Sends P4's unanswered connections again. Only reading a meter is harmless to repeat.
pub async fn ask_again(gateway: &Gateway, filter: &TaskFilter, dry_run: bool) -> Result<AskedAgain> {
    let mut report = AskedAgain { connections: 0, tasks: Vec::new(), batch: BatchId::generate() };
    // A new task may be ready, and so unanswered, before this loop gets to it.
    let (mut page, newest) = (Page::first(1), TaskId::generate());
    while let Some(first) = gateway.store.unanswered(filter, &page).await?.pop().filter(|first| first.task < newest) {
        page.after = Some(first.task.part(99_999_999));
        let (connections, task) = despite_conflicts(|| repeat(gateway, first.task, report.batch, dry_run)).await?;
        report.connections += connections;
        report.tasks.extend(task);
    }
    Ok(report)
}

async fn repeat(gateway: &Gateway, id: TaskId, batch: BatchId, dry_run: bool) -> Result<(usize, Option<TaskId>)> {
    let (store, mut draft) = (&gateway.store, Draft::new(&gateway.store));
    let (task, mut open) = (store.require::<Task>(id).await?.into_inner(), store.parts::<Question>(id).await?);
    let operation = gateway.catalogue.operation(&task.operation, Some(&task.lane.service))?;
    let wanted: Vec<_> = open.iter().map(|question| matches!(question.answer, Answer::Awaited(_))).collect();
    open.retain(|question| operation.is_p4() && matches!(question.answer, Answer::Awaited(_)));
    if open.is_empty() || dry_run {
        return Ok((open.len(), None));
    }
    let request = Request::stored(operation, &task, store.body(&task.document).await?).keeping(&wanted)?;
    let submission = Submission { batch, target: task.lane.target, ..Submission::new(task.lane.party, vec![request]) };
    let accepted = submission.stage(&mut draft).await?;
    for question in &mut open {
        question.answer = Answer::AskedAgain;
        draft.changes.save(question);
    }
    draft.commit().await?;
    Ok((open.len(), accepted.first().map(|one| one.task)))
}
