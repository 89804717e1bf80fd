//! What a poll's page does in the store: its items join their processes, and answer the requests that they are for.

use std::collections::{BTreeSet, HashMap};

use crate::model::{Arrival, Item, ItemAnswer, Lane, PolledItem, Process, ProcessId, RequestItem, Task};
use crate::store::{StoreError, Transaction};

type Result<T> = std::result::Result<T, StoreError>;

impl Transaction {
    /// Returns the process that all items belong to, if there is one.
    pub async fn save_page(&mut self, poll: &Task, items: &[Item]) -> Result<Option<ProcessId>> {
        let keys: Vec<_> = items.iter().map(|item| item.marks.keys(&poll.lane, None)).collect();
        self.load_processes(keys.iter().flatten().cloned()).await?;
        let answered = self.answer_requests(&poll.lane, items).await?;
        let mut processes = BTreeSet::new();
        for (((item, keys), is_of_batch), number) in items.iter().zip(&keys).zip(answered).zip(1..) {
            let known = self.process_known_by(keys).await?;
            let process = known.unwrap_or_else(|| Process::new(ProcessId::generate(), &poll.lane, None, self.now));
            let process = self.link(process, keys).await?.id;
            processes.insert(process);
            // The request that it answers is found by its EAN and reference already.
            let terms: Vec<_> =
                if is_of_batch { item.marks.dossiers.iter().collect() } else { item.marks.terms().collect() };
            terms.into_iter().for_each(|term| self.add_term(term, poll.id.part(number)));
            self.save(PolledItem {
                task: poll.id,
                number,
                operation: poll.operation.clone(),
                process,
                received_at: self.now,
                subject: item.marks.subject(),
                rejections: item.rejections.clone(),
                is_of_batch,
                job: None,
            });
        }
        if let Some(profile) = poll.poll.as_ref().and_then(|poll| poll.profile.clone()).filter(|_| !items.is_empty()) {
            self.save(Arrival { task: poll.id, profile });
        }
        let mut survivors = BTreeSet::new();
        for process in processes {
            survivors.extend(self.survivor(process).await?.map(|process| process.id));
        }
        Ok(survivors.pop_first().filter(|_| survivors.is_empty()))
    }

    /// Says for each item whether it is the result for a connection of a request with many.
    async fn answer_requests(&mut self, lane: &Lane, items: &[Item]) -> Result<Vec<bool>> {
        let topics: Vec<_> = items.iter().map(|item| item.topic(lane)).collect();
        let distinct = Vec::from_iter(topics.iter().flatten().cloned().collect::<BTreeSet<_>>());
        let mut awaiting: HashMap<_, Vec<_>> = HashMap::new();
        for asked in self.awaiting(&distinct).await? {
            if let ItemAnswer::Awaited(topic) = &asked.answer {
                awaiting.entry(topic.clone()).or_default().push(asked);
            }
        }
        let mut answer = |item: &Item, topic: Option<String>| {
            let candidates = awaiting.get_mut(&topic?)?;
            // An older one that is still open has more likely lost its result.
            let fit = |index: &usize| (candidates[*index].query == item.query, candidates[*index].task);
            let asked = candidates.swap_remove((0..candidates.len()).max_by_key(fit)?);
            let answer =
                ItemAnswer::Received { dossier: item.marks.subject().dossier, rejections: item.rejections.clone() };
            self.save(RequestItem { answer, ..asked });
            Some(())
        };
        Ok(items.iter().zip(topics).map(|(item, topic)| answer(item, topic).is_some()).collect())
    }
}
