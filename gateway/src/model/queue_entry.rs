//! Where an unfinished task or job stands. It follows from the record alone, so the two cannot disagree.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::{BatchId, JobId, Name, NodeId, TaskId};
use super::job::{Job, JobPhase};
use super::lane::Lane;
use super::task::{Phase, Task};

#[derive(Clone, Debug, PartialEq)]
pub struct QueueEntry {
    pub work: Work,
    pub lane: QueueLane,
    pub batch: BatchId,
    pub sequence: i64,
    pub standing: Standing,
    /// Its process, or its `order_by` value: what goes one at a time.
    pub line: Option<String>,
    /// When a task that waits must stop.
    pub deadline: Option<Timestamp>,
    /// The job that waits for this task.
    pub job: Option<JobId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Task(TaskId),
    Job(JobId),
}

/// Work that competes for the same slots.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum QueueLane {
    Hub(Lane),
    /// A profile's jobs that have yet to start.
    Start(Name),
    /// Those whose wait has ended.
    Step(Name),
    /// Those that must call this server.
    Call(Name, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Due,
    Delayed(Delay),
    Owned(NodeId),
    /// A job that waits for its tasks, or for the job that it called.
    Idle,
    InLine,
    /// A task in `error`.
    Failed,
}

/// A wait for a time. Its start shows whether the clock has been set back since.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delay {
    pub since: Timestamp,
    pub until: Timestamp,
}

impl Task {
    pub fn queue_entry(&self) -> Option<QueueEntry> {
        let standing = match self.phase {
            Phase::Due(until) if until > self.updated_at => Standing::Delayed(Delay { since: self.updated_at, until }),
            Phase::Due(_) => Standing::Due,
            Phase::InLine => Standing::InLine,
            Phase::InFlight(owner) => Standing::Owned(owner),
            Phase::Error => Standing::Failed,
            Phase::Ready | Phase::Rejected | Phase::Cancelled => return None,
        };
        Some(QueueEntry {
            work: Work::Task(self.id),
            lane: QueueLane::Hub(self.lane.clone()),
            batch: self.batch,
            sequence: self.sequence,
            standing,
            line: Some(self.process.to_string()),
            deadline: self.not_after.filter(|_| self.is_waiting()),
            job: self.job.as_ref().filter(|_| standing != Standing::Failed).map(|job| job.id),
        })
    }
}

impl Job {
    pub fn queue_entry(&self) -> Option<QueueEntry> {
        let profile = self.profile.clone();
        let delayed = self.delay.map(Standing::Delayed);
        let (lane, standing) = match (self.phase, &self.server) {
            (JobPhase::InLine, _) => (QueueLane::Start(profile), Standing::InLine),
            (JobPhase::Queued, _) => (QueueLane::Start(profile), Standing::Due),
            (JobPhase::InFlight(owner), _) if self.is_starting() => (QueueLane::Start(profile), Standing::Owned(owner)),
            (JobPhase::InFlight(owner), _) => (QueueLane::Step(profile), Standing::Owned(owner)),
            _ if self.woken => (QueueLane::Step(profile), Standing::Due),
            (JobPhase::Waiting, Some(server)) => {
                (QueueLane::Call(profile, server.clone()), delayed.unwrap_or(Standing::Due))
            }
            (JobPhase::Waiting, None) => (QueueLane::Step(profile), delayed.unwrap_or(Standing::Idle)),
            (JobPhase::Success | JobPhase::Error | JobPhase::Removed, _) => return None,
        };
        let (work, line) = (Work::Job(self.id), self.line.clone().filter(|_| !self.has_ended()));
        let (batch, sequence) = (self.batch, self.sequence);
        Some(QueueEntry { work, lane, batch, sequence, standing, line, deadline: None, job: None })
    }
}

impl QueueLane {
    pub fn key(&self) -> String {
        match self {
            Self::Hub(lane) => lane.key(),
            Self::Start(profile) => format!("start\t{profile}"),
            Self::Step(profile) => format!("step\t{profile}"),
            Self::Call(profile, server) => format!("call\t{profile}\t{server}"),
        }
    }

    pub fn of_key(key: &str) -> Option<Self> {
        let mut parts = key.splitn(3, '\t');
        let (kind, name, rest) = (parts.next()?, parts.next()?.parse().ok()?, parts.next().map(str::to_owned));
        Some(match kind {
            "start" => Self::Start(name),
            "step" => Self::Step(name),
            "call" => Self::Call(name, rest?),
            target => Self::Hub(Lane { target: target.parse().ok()?, party: name, service: rest? }),
        })
    }
}

impl Work {
    pub fn of_id(id: &str) -> Result<Self, String> {
        if id.starts_with("job") { id.parse().map(Self::Job) } else { id.parse().map(Self::Task) }
    }
}

impl std::fmt::Display for Work {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Task(id) => id.fmt(formatter),
            Self::Job(id) => id.fmt(formatter),
        }
    }
}
