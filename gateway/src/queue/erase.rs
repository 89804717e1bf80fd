//! Deletes the work and the traces of one connection, all or nothing.

use std::collections::BTreeSet;

use super::command::Command;
use crate::error::Result;
use crate::model::{
    Appending, Arrival, AuditEntry, Confirmation, Ean, InputHealth, Intake, Job, JobId, PolledItem, Process,
    ProcessKey, ProfileStatus, ProfileVersion, RowKey, SubmissionKey, TakenFile, Task, TaskId, TaskState, Untold, Work,
    erased_key,
};
use crate::store::{Record, Transaction};

pub struct Erase {
    pub ean: Ean,
    pub tasks: Vec<TaskId>,
    pub jobs: Vec<JobId>,
    pub traces: Traces,
    pub dry_run: bool,
}

/// The other records that name it, or that belong to its work.
pub struct Traces {
    /// All that are on its pages.
    pub items: Vec<PolledItem>,
    /// Other connections' tasks, from a file that is named after this one.
    pub from_its_file: Vec<TaskId>,
    pub processes: Vec<Process>,
    pub process_keys: Vec<ProcessKey>,
    pub keys: Vec<SubmissionKey>,
    pub files: Vec<TakenFile>,
    pub appends: Vec<Appending>,
    pub inputs: Vec<InputHealth>,
    pub confirmations: Vec<Confirmation>,
    pub audit: Vec<AuditEntry>,
    /// Of profiles, and no longer in force.
    pub versions: Vec<ProfileVersion>,
}

impl Command for Erase {
    /// What stands in the way. Unless that is nothing, nothing is erased.
    type Output = Vec<String>;

    async fn apply(&self, tx: &mut Transaction) -> Result<Vec<String>> {
        let tasks = tx.get_many::<Task>(&self.tasks).await?;
        let unfinished = self.unfinished(tx, &tasks).await?;
        if self.dry_run || !unfinished.is_empty() {
            return Ok(unfinished);
        }
        for task in &tasks {
            tx.delete::<Task>(task.id);
            RowKey::left_by(task).into_iter().for_each(|row| tx.save(row));
        }
        tx.get_many::<Job>(&self.jobs).await?.iter().for_each(|job| tx.delete::<Job>(job.id));
        self.mend_traces(tx).await?;
        let work =
            Vec::from_iter(self.tasks.iter().copied().map(Work::Task).chain(self.jobs.iter().copied().map(Work::Job)));
        tx.purge_parts(&work).await?;
        tx.erase_terms(&work, self.ean.as_str()).await?;
        self.forget_processes(tx).await.map(|()| Vec::new())
    }
}

impl Erase {
    async fn unfinished(&self, tx: &mut Transaction, tasks: &[Task]) -> Result<Vec<String>> {
        let (unanswered, mut causes) = (tx.unanswered(&self.tasks).await?, Vec::new());
        let untold = BTreeSet::from_iter(tx.all::<Untold>().await?.into_iter().flat_map(|untold| untold.tasks));
        for task @ Task { id, .. } in tasks {
            let cause = match task.state() {
                TaskState::Pending => "is pending; let it end, or cancel it",
                TaskState::Error => "is in error; retry or cancel it",
                _ if task.has_open_mark() => "is marked; see what took effect, and use `tasks check`",
                _ if unanswered.contains(&Work::Task(*id)) => {
                    "has unanswered connections; poll for them, or use `tasks check`"
                }
                _ if untold.contains(id) && task.has_items() && !task.possible_loss => {
                    "is a page that no client of the SOAP front has had; let one poll again"
                }
                _ if tx.get::<Arrival>(id).await?.is_some() => "has items that have no job yet; let its profile run",
                _ => continue,
            };
            causes.push(format!("{id} {cause}"));
        }
        for job in tx.get_many::<Job>(&self.jobs).await? {
            let cause = match job.has_ended() {
                false => "has not ended; let it end, or remove it",
                true if job.has_open_failure() => "has failed; retry it, or use `jobs check`",
                true => continue,
            };
            causes.push(format!("{} {cause}", job.id));
        }
        // A job for another connection may still read its item from one of these pages.
        let processes = Vec::from_iter(self.traces.items.iter().map(|item| item.process).collect::<BTreeSet<_>>());
        let readers = tx.unended_jobs_in(&processes).await?.into_iter().filter(|job| !self.jobs.contains(&job.id));
        causes
            .extend(readers.map(|job| format!("{} needs a page that also names this connection; let it end", job.id)));
        // Forgotten now, it would make a second job.
        for TakenFile { job, profile, .. } in self.traces.files.iter().filter(|file| !file.is_set_aside) {
            if tx.get::<ProfileStatus>(profile).await?.is_some_and(|status| status.version.is_some()) {
                causes.push(format!(
                    "the file of {job} is still where {profile} found it; remove it, and let `serve` see that"
                ));
            }
        }
        let known = self.tasks.iter().map(TaskId::to_string).chain(self.jobs.iter().map(JobId::to_string));
        let known = BTreeSet::from_iter(known);
        let is_known = |owner: &String| owner.split('/').next().is_some_and(|id| known.contains(id));
        if !tx.all::<Intake>().await?.is_empty() || !tx.present_owners(self.ean.as_str()).await?.iter().all(is_known) {
            causes.push("new work is being stored; try again".into());
        }
        Ok(causes)
    }

    async fn mend_traces(&self, tx: &mut Transaction) -> Result<()> {
        let (Traces { keys, files, appends, inputs, confirmations, audit, versions, .. }, ean) =
            (&self.traces, self.ean.as_str());
        for key in remove(tx, keys).await? {
            tx.save(SubmissionKey { key: erased_key(&key.key), ..key });
        }
        for task in tx.get_many::<Task>(&self.traces.from_its_file).await? {
            tx.save(Task { source: None, ..task });
        }
        remove(tx, files).await?;
        for append in appends {
            // Another job may be appending to that file by now.
            if tx.get::<Appending>(&append.file).await?.is_some_and(|now| now.mark == append.mark) {
                tx.delete::<Appending>(&append.file);
            }
        }
        remove(tx, inputs).await?;
        remove(tx, confirmations).await?;
        let shorten = |text: String| text.replace(ean, &self.ean.shortened());
        let entries = remove(tx, audit).await?;
        // A row's subject is written only when it is new.
        tx.flush().await?;
        for entry in entries {
            tx.save(AuditEntry {
                subject: shorten(entry.subject),
                why: entry.why.map(|_| "(erased)".into()),
                result: entry.result.map(shorten),
                ..entry
            });
        }
        for mut version in tx.get_many::<ProfileVersion>(&Vec::from_iter(versions.iter().map(Record::id))).await? {
            for text in version.templates.values_mut().chain([&mut version.text]) {
                *text = text.split_inclusive('\n').filter(|line| !self.ean.is_in_text(line.as_bytes())).collect();
            }
            tx.save(version);
        }
        Ok(())
    }

    /// One that other connections' messages use goes on, but not under this one's name.
    async fn forget_processes(&self, tx: &mut Transaction) -> Result<()> {
        let Traces { processes, process_keys, items, .. } = &self.traces;
        let names_it = |text: &str| text.contains(self.ean.as_str());
        let mut kept = BTreeSet::from_iter(items.iter().filter(|item| !self.ean.is_in(item)).map(|item| item.process));
        for Process { id, merged_into, .. } in processes {
            if kept.contains(&merged_into.unwrap_or(*id)) || tx.has_messages(merged_into.unwrap_or(*id)).await? {
                kept.insert(*id);
            }
        }
        for mut process in tx.get_many::<Process>(&Vec::from_iter(processes.iter().map(Record::id))).await? {
            process.name.take_if(|name| names_it(name.as_str()));
            if kept.contains(&process.id) { tx.save(process) } else { tx.delete::<Process>(process.id) }
        }
        let gone = process_keys.iter().filter(|key| names_it(&key.key) || !kept.contains(&key.process));
        remove(tx, &Vec::from_iter(gone.cloned())).await.map(drop)
    }
}

/// Returns them as they stood.
async fn remove<R: Record>(tx: &mut Transaction, records: &[R]) -> Result<Vec<R>> {
    let present = tx.get_many::<R>(&Vec::from_iter(records.iter().map(R::id))).await?;
    present.iter().for_each(|record| tx.delete::<R>(record.id()));
    Ok(present)
}
