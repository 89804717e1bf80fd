//! Stores input as a job, together with what its source must remember.

use bytes::Bytes;
use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::model::{
    Arrival, Body, Job, JobId, JobKey, KnownHub, NewJob, PolledItem, Problem, ProfileStatus, TakenFile, Unacknowledged,
    file_name,
};
use crate::queue::command::Command;
use crate::store::{Transaction, Wanted};

pub struct AcceptJob {
    pub new: NewJob,
    pub key: Option<JobKey>,
    /// Whether it is refused unless the profile is running, as for an input that fetches.
    pub needs_running: bool,
    /// They are about this job.
    pub notes: Notes,
}

#[derive(Clone, Debug)]
pub struct Started {
    pub job: JobId,
    /// The job as it was stored. `None` when the key had made it before.
    pub stored: Option<Box<Job>>,
}

/// What an input remembers of its source.
#[derive(Default)]
pub struct Notes {
    /// Each as it was read, and as it must become. They were judged against a disk or server, which the writer cannot see.
    pub files: Vec<(Option<TakenFile>, Option<TakenFile>)>,
    pub unacknowledged: Option<Unacknowledged>,
    pub acknowledged: Vec<JobId>,
}

/// Makes a job of each item of a stored page, unless another node has.
pub struct AcceptPage {
    pub arrival: Arrival,
    pub jobs: Vec<(PolledItem, NewJob)>,
}

impl Command for AcceptJob {
    type Output = Started;

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<ProfileStatus>([&self.new.job.profile]).add::<JobKey>(self.key.iter().map(|key| &key.key));
        self.notes.wants(wanted.add::<KnownHub>([KnownHub::ID]));
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<Started> {
        if !self.new.job.test {
            tx.require_same_hub().await?;
            tx.note_hub(KnownHub::JOBS).await?;
        }
        if let Some(key) = &self.key {
            match tx.get::<JobKey>(&key.key).await? {
                Some(_) if !self.notes.files.is_empty() || self.notes.unacknowledged.is_some() => {
                    return Err(Error::Contested);
                }
                Some(used) => return Ok(Started { job: used.job_for(&key.digest)?, stored: None }),
                None => tx.save(key.clone()),
            }
        }
        let status = tx.require::<ProfileStatus>(&self.new.job.profile).await?;
        status.require_active()?;
        if self.needs_running {
            status.require_running(tx.now)?;
        }
        self.notes.apply(tx).await?;
        Ok(Started { job: tx.admit_job(&self.new, &status), stored: None })
    }

    fn trace(&self, started: &Started) -> Option<String> {
        Some(format!("`jobs show {}`", started.job))
    }

    fn review(&self, started: &mut Started, tx: &Transaction) {
        started.stored = tx.peek::<Job>(self.new.job.id).cloned().map(Box::new);
    }
}

impl Command for Notes {
    type Output = ();

    fn wants(&self, wanted: &mut Wanted) {
        let files = self.files.iter().flat_map(|(before, after)| before.as_ref().or(after.as_ref()));
        wanted.add::<TakenFile>(files.map(|file| &file.key));
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<()> {
        for (before, after) in &self.files {
            let Some(TakenFile { key, .. }) = before.as_ref().or(after.as_ref()) else { continue };
            match (tx.get(key).await? == *before, after) {
                (false, _) => return Err(Error::Contested),
                (true, Some(file)) => tx.save(file.clone()),
                (true, None) => tx.delete::<TakenFile>(key),
            }
        }
        self.unacknowledged.iter().for_each(|message| tx.save(message.clone()));
        self.acknowledged.iter().for_each(|job| tx.delete::<Unacknowledged>(job));
        Ok(())
    }
}

impl Command for AcceptPage {
    type Output = ();

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<PolledItem>(self.jobs.iter().map(|(item, _)| item.task.part(item.number)));
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<()> {
        if tx.get::<Arrival>(self.arrival.task).await?.is_none() {
            return Ok(());
        }
        let status = tx.require::<ProfileStatus>(&self.arrival.profile).await?;
        for (item, new) in &self.jobs {
            let item = tx.require::<PolledItem>(item.task.part(item.number)).await?;
            let job = Some(tx.admit_job(new, &status));
            tx.save(PolledItem { job, ..item });
        }
        tx.delete::<Arrival>(self.arrival.task);
        Ok(())
    }
}

impl Transaction {
    pub fn admit_job(&mut self, new: &NewJob, status: &ProfileStatus) -> JobId {
        new.eans.iter().for_each(|ean| self.add_term(ean, new.job.id));
        new.job.source.iter().for_each(|source| self.add_name(file_name(source), new.job.id));
        self.add_job(new.admitted(status, self.now), &new.input)
    }

    pub fn add_job(&mut self, job: Job, input: &Bytes) -> JobId {
        let (id, sequence) = (job.id, self.number());
        self.save(Body { id: job.input.clone(), bytes: input.clone() });
        self.save(Job { sequence, ..job });
        id
    }
}

impl JobKey {
    /// Its job, if that has the same input.
    pub fn job_for(&self, digest: &str) -> Result<JobId> {
        let cause = || format!("this key already belongs to {}, which has other input; use a new key", self.job);
        if self.digest == digest { Ok(self.job) } else { Err(Error::KeyReused(vec![Problem::new(cause())])) }
    }
}

impl ProfileStatus {
    pub(super) fn require_running(&self, now: Timestamp) -> Result<()> {
        self.startable(now).map(drop).ok_or_else(|| Error::NotAllowed("the profile takes no input now".into()))
    }

    pub fn require_active(&self) -> Result<()> {
        let name = &self.name;
        let refusal = || format!("the profile {name} is inactive; activate it with `profiles activate {name}`");
        if self.active { Ok(()) } else { Err(Error::NotAllowed(refusal())) }
    }
}
