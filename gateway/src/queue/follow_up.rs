//! What follows from changes in the queue, whichever command made them.

use std::collections::{BTreeSet, HashSet};

use crate::error::Result;
use crate::model::{Job, JobId, JobPhase, Phase, ProcessId, QueueLane, Standing, Task, Work};
use crate::store::{Move, SetAside, StoreError, Transaction};

#[derive(Default)]
pub struct Consequences {
    /// Those that may have gained work or room.
    pub lanes: HashSet<QueueLane>,
    pub ended: Vec<Work>,
    pub has_delays: bool,
    pub concerns_others: bool,
}

/// Where something may now go on.
#[derive(Default)]
struct Freed {
    processes: BTreeSet<ProcessId>,
    lines: BTreeSet<String>,
    jobs_of_tasks: BTreeSet<JobId>,
    callers: BTreeSet<JobId>,
}

impl Consequences {
    /// Gives each process and line its next turn, and wakes the jobs whose wait is over.
    pub async fn follow_up(&mut self, tx: &mut Transaction) {
        let mut freed = Freed::default();
        for change in tx.take_moves() {
            freed.note(&change, tx);
            self.note(change);
        }
        loop {
            // A store that fails ends the whole group. A damaged record must not.
            if let Err(error @ StoreError::Damaged(_)) = std::mem::take(&mut freed).go_on(tx).await {
                tracing::error!("{error}");
                break;
            } else if tx.set_aside.is_empty() {
                break;
            }
        }
        tx.take_moves().into_iter().for_each(|change| self.note(change));
    }

    fn note(&mut self, Move { before, after }: Move) {
        let standing = after.as_ref().map(|entry| entry.standing);
        self.has_delays |= matches!(standing, Some(Standing::Delayed(_)));
        self.concerns_others |= matches!(standing, None | Some(Standing::Due | Standing::Failed));
        self.lanes.extend(after.filter(|entry| entry.standing == Standing::Due).map(|entry| entry.lane));
        let Some(before) = before else { return };
        self.ended.extend(matches!(standing, None | Some(Standing::Failed)).then_some(before.work));
        self.lanes.extend(matches!(before.standing, Standing::Owned(_)).then_some(before.lane));
    }
}

impl Freed {
    fn note(&mut self, Move { before, after }: &Move, tx: &Transaction) {
        let Some(entry) = after.as_ref().or(before.as_ref()) else { return };
        let standing = after.as_ref().map(|entry| entry.standing);
        match entry.work {
            _ if matches!(standing, Some(Standing::Owned(_))) => {}
            Work::Task(id) => {
                // A new task has been given its place, but one of a job may pass that job's task in error.
                if before.is_some() || entry.job.is_some() {
                    self.processes.extend(tx.peek::<Task>(id).map(|task| task.process));
                }
                let is_pending = after.as_ref().is_some_and(|entry| entry.job.is_some());
                self.jobs_of_tasks.extend(before.as_ref().and_then(|entry| entry.job).filter(|_| !is_pending));
            }
            Work::Job(id) => {
                let has_left = after.as_ref().is_none_or(|entry| entry.line.is_none());
                self.lines.extend(before.as_ref().and_then(|entry| entry.line.clone()).filter(|_| has_left));
                self.lines.extend(entry.line.clone().filter(|_| standing == Some(Standing::InLine)));
                let caller = tx.peek::<Job>(id).and_then(|job| job.parent.as_ref()).filter(|_| after.is_none());
                self.callers.extend(caller.map(|caller| caller.id));
            }
        }
    }

    async fn go_on(mut self, tx: &mut Transaction) -> Result<(), StoreError> {
        for SetAside { is_task, line, job } in std::mem::take(&mut tx.set_aside) {
            self.jobs_of_tasks.extend(job);
            match (is_task, line) {
                (true, Some(process)) => {
                    self.processes.extend(process.parse::<ProcessId>());
                    tx.leave_process(process).await?;
                }
                (_, line) => self.lines.extend(line),
            }
        }
        let is_asleep = |job: &Job| !job.woken && !job.is_queued();
        let waiting = tx.without_pending_tasks(&Vec::from_iter(self.jobs_of_tasks)).await?;
        for mut job in waiting.into_iter().filter(|job| is_asleep(job) && !job.has_ended()) {
            job.wake(|id| tx.peek::<Task>(id).is_some_and(|task| task.phase == Phase::Ready), tx.now);
            if job.has_ended() {
                self.lines.extend(job.line.clone());
                self.callers.extend(job.parent.as_ref().map(|caller| caller.id));
            }
            tx.save(job);
        }
        for job in tx.readable::<Job>(&Vec::from_iter(self.callers)).await?.into_iter().filter(is_asleep) {
            tx.save(Job { woken: true, ..job });
        }
        let fronts = tx.fronts::<Job>(&Vec::from_iter(self.lines)).await?;
        let taken: HashSet<_> =
            fronts.iter().filter(|job| job.phase != JobPhase::InLine).map(|job| job.line.clone()).collect();
        for next in fronts.into_iter().filter(|job| !taken.contains(&job.line)) {
            tx.save(Job { phase: JobPhase::Queued, ..next });
        }
        tx.give_turns(&Vec::from_iter(self.processes)).await
    }
}
