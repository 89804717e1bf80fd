//! What a poll's page does in the store: its items join their processes and answer their questions.

use edsn_schemas::{Element, page_items};

use super::draft::Draft;
use super::marks::Item;
use super::questions;
use crate::error::Result;
use crate::id::ProcessId;
use crate::store::{Arrival, PolledItem, Task};

pub fn items_of(reply: &Element) -> impl Iterator<Item = &Element> {
    page_items(reply).filter(|item| !is_refusal(item))
}

pub fn is_refusal(item: &Element) -> bool {
    item.name == "EDSN_SimpleRejection"
}

/// Returns the process that all items belong to, if there is one.
pub async fn record(draft: &mut Draft<'_>, poll: &Task, items: &[Item]) -> Result<Option<ProcessId>> {
    let keys: Vec<_> = items.iter().map(|item| item.marks.keys(&poll.lane, None)).collect();
    draft.load_keys(&keys.concat()).await?;
    let answered = questions::answer(draft, &poll.lane, items).await?;
    let mut processes = Vec::new();
    for (((item, keys), is_of_batch), number) in items.iter().zip(&keys).zip(answered).zip(1..) {
        let known = draft.process_known_by(keys).await?;
        let process = known.unwrap_or_else(|| draft.start_process(ProcessId::generate(), &poll.lane, None));
        let process = draft.link(process, keys).await?;
        processes.push(process);
        // The request that it answers is found by its EAN and reference already.
        let terms: Vec<_> =
            if is_of_batch { item.marks.dossiers.iter().collect() } else { item.marks.terms().collect() };
        terms.into_iter().for_each(|term| draft.changes.add_term(term, poll.id.part(number)));
        draft.add_item(PolledItem {
            task: poll.id,
            number,
            operation: poll.operation.clone(),
            process,
            received_at: draft.now,
            subject: item.marks.subject(),
            rejections: item.rejections.clone(),
            is_of_batch,
            job: None,
        });
    }
    if let Some(profile) = poll.poll.as_ref().and_then(|poll| poll.profile.clone()).filter(|_| !items.is_empty()) {
        draft.changes.insert(Arrival { task: poll.id, profile });
    }
    for process in &mut processes {
        *process = draft.survivor(*process).await?;
    }
    processes.dedup();
    Ok(if let [only] = processes[..] { Some(only) } else { None })
}
