//! The `poll` input: drains hub queues on a schedule. The pages become jobs in `jobs/pages`.

use edsn_schemas::PartyId;
use futures_util::future::{BoxFuture, try_join_all};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::schedule::Schedule;
use crate::error::Error;
use crate::model::{Name, Problem, Request, Submission, Task, TaskState, Work, queue_key};
use crate::profiles::{Inlet, Loader, Section, Source};
use crate::queue::{Draining, POLL_INTERVAL, PollNext};

pub struct Poll {
    schedule: Schedule,
    party: Name,
    /// One for each queue, with its key.
    requests: Vec<(String, Request)>,
}

/// What is wrong with each queue.
type Troubles = Mutex<Vec<Option<String>>>;

impl Poll {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let name = loader.poll_operation(section)?;
        let operation = name.value.clone();
        let party = section.take::<Name>("party")?;
        let (party, settings) = loader.config.party(party.as_ref().map(|party| &party.value)).map_err(|error| {
            party.as_ref().map_or_else(|| section.problem(&error.0.message), |party| party.problem(&error.0.message))
        })?;
        let receivers = section.get::<Vec<PartyId>>("receivers")?.unwrap_or_default();
        if operation.is_p4() && receivers.is_empty() {
            return Err(section.problem("P4 has a queue at each grid operator; list their EANs in `receivers`"));
        }
        let mut requests = Vec::new();
        for receiver in receivers.iter().map(Some).chain(receivers.is_empty().then_some(None)) {
            let request = Request::poll(&operation, &settings.party, receiver);
            let request = request.map_err(|problems| name.problem(Error::Invalid(problems)))?;
            let queue = name.holding(queue_key(party, request.queue.as_deref().unwrap_or_default()));
            if loader.queues.iter().all(|known| known.value != queue.value) {
                requests.push((queue.value.clone(), request));
                loader.queues.push(queue);
            }
        }
        loader.poll = Some((operation, party.clone()));
        Ok(Self { schedule: Schedule::parse(section)?, party: party.clone(), requests })
    }

    /// Each queue has its own pace, so one grid operator's outage holds up no other.
    async fn follow(&self, inlet: &Inlet, index: usize, troubles: &Troubles) -> Result<(), String> {
        let report = async |trouble| {
            let first = {
                let mut troubles = troubles.lock();
                troubles[index] = trouble;
                troubles.iter().flatten().next().cloned()
            };
            inlet.report(first).await;
        };
        // Without a tick, it only finishes the draining that a stop broke off.
        let (writer, mut tick) = (inlet.writer(), None::<Timestamp>);
        let (queue, request) = &self.requests[index];
        loop {
            let drained = inlet.persist(|| async {
                let submission =
                    Submission { polls_for: Some(inlet.name.clone()), ..Submission::new(self.party.clone()) };
                writer
                    .run(PollNext { submission, request: request.clone(), tick })
                    .await
                    .map_err(|error| error.to_string())
            });
            let waits_for = match drained.await {
                Draining::Started(task) => {
                    _ = tokio::time::timeout(POLL_INTERVAL, writer.task_end(task)).await;
                    continue;
                }
                Draining::Busy(task) => {
                    if let Some(trouble) = trouble_of(&task) {
                        report(Some(trouble)).await;
                    }
                    task.id
                }
                ended => {
                    report(if let Draining::Refused(task) = ended { trouble_of(&task) } else { None }).await;
                    if tick.is_some() {
                        self.schedule.done(inlet, queue, Timestamp::now()).await;
                    }
                    tick = Some(self.schedule.tick(inlet, queue).await?);
                    continue;
                }
            };
            _ = tokio::time::timeout(POLL_INTERVAL, writer.endings().watch(Work::Task(waits_for)).changed()).await;
        }
    }
}

impl Source for Poll {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            let troubles = Mutex::new(vec![None; self.requests.len()]);
            try_join_all((0..self.requests.len()).map(|index| self.follow(inlet, index, &troubles))).await.map(drop)
        })
    }
}

/// It goes to the log, so it quotes nothing from the hub.
fn trouble_of(poll: &Task) -> Option<String> {
    match (poll.state(), &poll.trouble) {
        (TaskState::Error, _) => {
            Some(format!("the poll {} is in error, and no other starts; retry or cancel it", poll.id))
        }
        (TaskState::Rejected, _) => Some(format!("the hub rejected the poll {}; see `tasks show`", poll.id)),
        (_, trouble) => {
            trouble.as_ref().map(|trouble| format!("the poll {} is being retried ({})", poll.id, trouble.cause))
        }
    }
}
