//! What a poll's page does in the store: its items join their processes, answer requests and wake the jobs that wait.

use std::collections::{BTreeSet, HashMap};

use crate::model::{
    Arrival, Dated, Fit, Item, ItemAnswer, Job, PolledItem, Process, ProcessId, RequestItem, SeenResult, Task, TaskId,
    scoped_key, time,
};
use crate::store::{StoreError, Transaction, Wanted};

type Result<T> = std::result::Result<T, StoreError>;

impl Transaction {
    /// Returns the process that all items belong to, if there is one.
    pub async fn save_page(&mut self, poll: &Task, items: &[Item]) -> Result<Option<ProcessId>> {
        let keys: Vec<_> = items.iter().map(|item| item.marks.keys(&poll.lane, None)).collect();
        self.load_processes(keys.iter().flatten().cloned()).await?;
        let mut rejected = Vec::new();
        let answered = self.answer_requests(poll, items, &mut rejected).await?;
        let mut processes = BTreeSet::new();
        for (((item, keys), is_of_batch), number) in items.iter().zip(&keys).zip(answered).zip(1..) {
            let known = self.process_known_by(keys).await?;
            let process = known.unwrap_or_else(|| Process::new(ProcessId::generate(), &poll.lane, None, self.now));
            let process = self.link(process, keys).await?.id;
            processes.insert(process);
            // The request that it answers is found by its EAN and reference already.
            if is_of_batch {
                item.marks.dossiers.iter().for_each(|dossier| self.add_term(dossier, poll.id.part(number)));
            } else {
                self.add_terms(&item.marks, poll.id.part(number));
                rejected.extend((!item.rejections.is_empty()).then_some(poll.id));
            }
            let sequence = self.number();
            self.save(PolledItem {
                sequence,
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
        rejected.sort_unstable();
        for same in rejected.chunk_by(PartialEq::eq) {
            let task = self.require::<Task>(same[0]).await?;
            // So that a list of what has ended today has them.
            let updated_at = if task.is_unfinished() { task.updated_at } else { self.now };
            self.save(Task { polled_rejections: task.polled_rejections + same.len() as u32, updated_at, ..task });
        }
        if let Some(profile) = poll.poll.as_ref().and_then(|poll| poll.profile.clone()).filter(|_| !items.is_empty()) {
            self.save(Arrival { task: poll.id, profile });
        }
        let mut survivors = BTreeSet::new();
        for process in processes {
            survivors.extend(self.survivor(process).await?.map(|process| process.id));
        }
        let tasks = self.tasks_in(&Vec::from_iter(survivors.iter().copied())).await?;
        let mut jobs = BTreeSet::from_iter(tasks.iter().flat_map(|task| &task.job).map(|job| job.id));
        while !jobs.is_empty() {
            let found = self.readable::<Job>(&Vec::from_iter(jobs)).await?;
            // A restarted job follows what the one before it has sent.
            jobs = found.iter().filter_map(|job| job.restarted_as).collect();
            found.into_iter().filter(Job::may_await).for_each(|job| self.save(Job { woken: true, ..job }));
        }
        Ok(survivors.pop_first().filter(|_| survivors.is_empty()))
    }

    /// Says for each item whether it is the result for a connection of a request with many. `rejected` gets that
    /// request for each rejection.
    async fn answer_requests(&mut self, poll: &Task, items: &[Item], rejected: &mut Vec<TaskId>) -> Result<Vec<bool>> {
        let lane = &poll.lane;
        let topics: Vec<_> = items.iter().map(|item| item.topic(lane)).collect();
        let distinct = Vec::from_iter(topics.iter().flatten().cloned().collect::<BTreeSet<_>>());
        let mut awaiting: HashMap<_, Vec<_>> = HashMap::new();
        for asked in self.awaiting(&distinct).await? {
            if let ItemAnswer::Awaited(topic) = &asked.answer {
                awaiting.entry(topic.clone()).or_default().push(asked);
            }
        }
        let keys: Vec<_> = items.iter().map(|item| scoped_key(lane.target, &lane.party, &item.content)).collect();
        let tasks = awaiting.values().flatten().map(|asked| asked.task);
        let traced = keys.iter().zip(&topics).filter(|(_, topic)| topic.is_some()).map(|(key, _)| key);
        self.load(Wanted::default().add::<Task>(tasks).add::<SeenResult>(traced)).await?;

        let mut answer = |item: &Item, number: u32, key: String, topic: Option<String>| {
            let seen = self.peek::<SeenResult>(&key).map(|seen| seen.task);
            let Some(candidates) = topic.and_then(|topic| awaiting.get_mut(&topic)) else { return seen.is_some() };
            let rank = |(index, asked): (usize, &RequestItem)| {
                let task = self.peek::<Task>(asked.task).filter(|task| task.may_have_results())?;
                let fit = item.fit(&asked.query)?;
                let is_same_question = |seen| {
                    fit == Fit::SameDay || (fit == Fit::Undated && !item.query.is_empty() && is_same_day(seen, task.id))
                };
                // Of equals, an older one that is still open has more likely lost its result.
                seen.is_none_or(is_same_question).then_some((fit, asked.task, index))
            };
            let Some((_, task, index)) = candidates.iter().enumerate().filter_map(rank).max() else {
                return seen.is_some();
            };
            let answer = ItemAnswer::Received {
                dossier: item.marks.subject().dossier,
                rejections: item.rejections.clone(),
                item: Some(poll.id.part(number)),
            };
            rejected.extend((!item.rejections.is_empty()).then_some(task));
            self.save(RequestItem { answer, ..candidates.swap_remove(index) });
            self.save(SeenResult { key, task });
            true
        };
        Ok(items
            .iter()
            .zip(1..)
            .zip(keys)
            .zip(topics)
            .map(|(((item, number), key), topic)| answer(item, number, key, topic))
            .collect())
    }
}

/// Two P4 requests without a date ask the same only if they were made on one day.
fn is_same_day(one: TaskId, other: TaskId) -> bool {
    let day = |task: TaskId| time::zone(time::MARKET_ZONE).map(|zone| task.made_at().to_zoned_datetime(zone).date());
    day(one) == day(other)
}
