//! Changes to jobs, their lines and their tasks, gathered into one commit.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;

use crate::delivery::{Draft, Node, commit_on};
use crate::id::{JobId, Name};
use crate::store::{
    BodyId, Changes, Job, JobPhase, Line, ProfileStatus, RouteState, Store, StoreError, Stored, Wakeup,
};

type Result<T> = std::result::Result<T, StoreError>;

pub struct JobDraft<'a> {
    store: &'a Store,
    pub tasks: Draft<'a>,
    pub now: Timestamp,
    jobs: BTreeMap<JobId, Stored<Job>>,
    lines: BTreeMap<String, Stored<Line>>,
    profiles: BTreeMap<Name, Stored<ProfileStatus>>,
}

impl<'a> JobDraft<'a> {
    pub fn new(store: &'a Store) -> Self {
        let tasks = Draft::new(store);
        Self { store, now: tasks.now, tasks, jobs: BTreeMap::new(), lines: BTreeMap::new(), profiles: BTreeMap::new() }
    }

    pub fn changes(&mut self) -> &mut Changes {
        &mut self.tasks.changes
    }

    /// A job as this draft has it.
    pub async fn job(&self, id: JobId) -> Result<Stored<Job>> {
        match self.jobs.get(&id) {
            Some(job) => Ok(job.clone()),
            None => self.store.require(id).await,
        }
    }

    /// A message that is stored, or that this draft adds.
    pub async fn body(&self, id: &BodyId) -> Result<Bytes> {
        match self.tasks.changes.body(id) {
            Some(bytes) => Ok(bytes),
            None => self.store.body(id).await,
        }
    }

    /// The job, or the one that has taken its place by a restart.
    pub async fn successor(&self, id: JobId) -> Result<Stored<Job>> {
        let mut job = self.job(id).await?;
        while let Some(next) = job.restarted_as {
            // Retention may have purged it.
            let Some(next) = self.jobs.get(&next).cloned().or(self.store.get(next).await?) else { break };
            job = next;
        }
        Ok(job)
    }

    /// Whether another job has the turn in its line.
    pub async fn must_wait(&mut self, job: &Job) -> Result<bool> {
        let Some(key) = &job.line else { return Ok(false) };
        Ok(self.line(key).await?.holder.is_some_and(|holder| holder != job.id))
    }

    /// Even an unchanged job is saved, which guards what was decided from it.
    pub fn put(&mut self, job: Stored<Job>) {
        self.jobs.insert(job.id, job);
    }

    pub fn wake(&mut self, job: &Job, time: Timestamp) {
        self.changes().insert(Wakeup::new(job.link(), job.batch, time));
    }

    /// Puts a new or reopened job in its profile's queue.
    pub async fn enqueue(&mut self, job: &mut Job) -> Result<()> {
        (job.phase, job.error, job.ended_at) = (JobPhase::Queued, None, None);
        if let Some(key) = &job.line {
            self.line(key).await?;
            job.phase = JobPhase::InLine;
        }
        Ok(())
    }

    /// Ends a job, which lets the next in its line and the job that waits for it go on.
    pub async fn end(&mut self, job: &mut Job, phase: JobPhase, error: Option<String>) -> Result<()> {
        (job.phase, job.error, job.ended_at) = (phase, error, Some(self.now));
        for route in
            job.routes.iter_mut().filter(|route| matches!(route.state, RouteState::Pending | RouteState::Running))
        {
            (route.state, route.remark) = (RouteState::Skipped, Some("the job ended before it".into()));
        }
        if let Some(key) = &job.line {
            self.line(key).await?.holder.take_if(|holder| *holder == job.id);
        }
        if let Some(parent) = job.parent.clone() {
            self.tasks.changes.insert(Wakeup::new(parent, job.batch, self.now));
        }
        Ok(())
    }

    pub fn changed_profile(&self, name: &Name) -> Option<&ProfileStatus> {
        self.profiles.get(name).map(|status| &**status)
    }

    /// A profile's status, to be changed.
    pub async fn profile(&mut self, name: &Name) -> Result<Option<&mut Stored<ProfileStatus>>> {
        Ok(match self.profiles.entry(name.clone()) {
            Entry::Occupied(known) => Some(known.into_mut()),
            Entry::Vacant(place) => self.store.get(name).await?.map(|status| place.insert(status)),
        })
    }

    pub async fn commit(mut self) -> Result<()> {
        self.settle().await?;
        self.tasks.commit().await
    }

    /// The same, but a new task may start at once. Returns the jobs as they are now stored.
    pub async fn commit_on(mut self, node: &Arc<Node>) -> crate::error::Result<BTreeMap<JobId, Stored<Job>>> {
        self.settle().await?;
        commit_on(node, self.tasks).await?;
        Ok(self.jobs)
    }

    /// For a draft that has touched no task, to be committed with another.
    pub async fn into_changes(mut self) -> Result<Changes> {
        self.settle().await?;
        Ok(self.tasks.changes)
    }

    async fn settle(&mut self) -> Result<()> {
        for line in self.lines.values_mut().filter(|line| line.holder.is_none()) {
            let stored = self.store.jobs_in_line(&line.key, self.jobs.len() + 1).await?;
            let drafted =
                self.jobs.values().filter(|job| job.phase == JobPhase::InLine && job.line.as_ref() == Some(&line.key));
            let waiting = stored.iter().filter(|job| !self.jobs.contains_key(&job.id)).chain(drafted);
            if let Some(mut next) = waiting.min_by_key(|job| job.id).cloned() {
                (line.holder, next.phase) = (Some(next.id), JobPhase::Queued);
                self.jobs.insert(next.id, next);
            }
        }
        let changes = &mut self.tasks.changes;
        self.lines.values_mut().for_each(|line| changes.save(line));
        self.profiles.values_mut().for_each(|status| changes.save(status));
        self.jobs.values_mut().for_each(|job| changes.save(job));
        Ok(())
    }

    async fn line(&mut self, key: &str) -> Result<&mut Stored<Line>> {
        Ok(match self.lines.entry(key.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let new = || Stored::new(Line { key: key.to_owned(), holder: None });
                place.insert(self.store.get(key).await?.unwrap_or_else(new))
            }
        })
    }
}
