//! Removes what the store holds about one connection.

mod mention;
mod search;

use std::collections::BTreeSet;

use search::{Found, matching};
use serde::Serialize;
use utoipa::ToSchema;

use super::audit::Actor;
use super::confirmation;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::{
    Appending, AuditEntry, Confirmation, ConfirmationId, Ean, InputHealth, JobId, PolledItem, Process, ProcessKey,
    ProfileStatus, ProfileVersion, RouteState, SubmissionKey, TakenFile, TaskId, Trace, counted, digest,
};
use crate::queue::{Erase, Traces};
use crate::store::Store;

#[derive(Debug, Serialize, ToSchema)]
pub struct Erasure {
    /// Otherwise this only shows what would go.
    pub erased: bool,
    pub tasks: Vec<TaskId>,
    pub jobs: Vec<JobId>,
    /// Those among them that also hold other connections. They go whole.
    pub shared: Vec<String>,
    /// Why it cannot be erased yet.
    pub unfinished: Vec<String>,
    /// Where else its data may be.
    pub out_of_reach: Vec<String>,
    /// Erases no more than was shown.
    pub confirmation: Option<ConfirmationId>,
}

/// Without an actor it only shows what would go.
pub async fn erase(gateway: &Gateway, actor: Option<&Actor>, ean: &Ean) -> Result<Erasure> {
    let (Gateway { store, writer, .. }, action) = (gateway, format!("erase {}", digest(ean.as_str().as_bytes())));
    let found = search::find(store, ean).await?;
    let (tasks, jobs) = (Vec::from_iter(found.tasks.keys().copied()), Vec::from_iter(found.jobs.keys().copied()));
    let ids: BTreeSet<_> = tasks.iter().map(TaskId::to_string).chain(jobs.iter().map(JobId::to_string)).collect();
    if ids.is_empty() && !ean.has_right_check_digit() {
        tracing::warn!("nothing names {}, and its check digit is wrong; look for a typing error", ean.shortened());
    }
    let (traces, in_use) = traces(store, ean, &found, &ids).await?;
    let mut erasure = Erasure {
        erased: actor.is_some(),
        shared: ids.intersection(&found.shared).cloned().collect(),
        unfinished: Vec::new(),
        out_of_reach: [out_of_reach(store, &found, &traces.files), in_use].concat(),
        confirmation: None,
        tasks,
        jobs,
    };
    let command = Erase {
        ean: ean.clone(),
        tasks: erasure.tasks.clone(),
        jobs: erasure.jobs.clone(),
        traces,
        dry_run: actor.is_none(),
    };
    let Some(actor) = actor else {
        let confirmation = Some(confirmation::offer(writer, &action, ids.iter()).await?);
        return Ok(Erasure { unfinished: writer.run(command).await?, confirmation, ..erasure });
    };
    if actor.shown::<String>(writer, &action).await?.is_some_and(|shown| !shown.is_superset(&ids)) {
        return Err(Error::NotAllowed("more has come about this connection since it was shown; look again".into()));
    }
    let actor =
        Actor { why: actor.why.as_ref().map(|why| why.replace(ean.as_str(), &ean.shortened())), ..actor.clone() };
    let work = async {
        erasure.unfinished = writer.run(command).await?;
        erasure.require_finished()?;
        store.scrub().await?;
        Ok(erasure)
    };
    actor.does(writer, "erase", format!("connection {}", ean.shortened()), work, Erasure::summary).await
}

impl Erasure {
    pub fn summary(&self) -> String {
        let (tasks, jobs) = (counted(self.tasks.len(), "task"), counted(self.jobs.len(), "job"));
        format!("{tasks} and {jobs} {}", if self.erased { "erased" } else { "would be erased" })
    }

    pub fn require_finished(&self) -> Result<()> {
        let Some(first) = self.unfinished.first() else { return Ok(()) };
        let others = (self.unfinished.len() > 1).then(|| format!(" (and {} more)", self.unfinished.len() - 1));
        Err(Error::NotAllowed(format!("nothing is erased, since {first}{}", others.unwrap_or_default())))
    }
}

/// Also returns what names it but is in use, each with its remedy. `ids` are those of the work that goes.
async fn traces(store: &Store, ean: &Ean, found: &Found, ids: &BTreeSet<String>) -> Result<(Traces, Vec<String>)> {
    let Found { tasks, jobs, versions_in_use, .. } = found;
    let names_it = |text: &str| text.contains(ean.as_str());
    let items = matching(store, |item: &PolledItem| tasks.contains_key(&item.task)).await?;
    let mut processes: BTreeSet<_> =
        tasks.values().map(|task| task.process).chain(items.iter().map(|item| item.process)).collect();
    processes.extend(matching(store, |key: &ProcessKey| names_it(&key.key)).await?.into_iter().map(|key| key.process));
    let is_own =
        |process: &Process| processes.contains(&process.merged_into.unwrap_or(process.id)) || ean.is_in(process);
    let own = matching(store, is_own).await?;
    processes.extend(own.iter().map(|process| process.id));

    let (profiles, mut in_use) = (store.profiles().await?, Vec::new());
    let mut versions = matching(store, |version: &ProfileVersion| ean.is_in(version)).await?;
    versions.retain(|ProfileVersion { id, .. }| {
        let remedy = match profiles.iter().find(|status| status.version.as_ref() == Some(id)) {
            Some(ProfileStatus { name, .. }) => {
                format!("the files of the profile {name}, of which the store has a copy; take it out there, reload")
            }
            None if versions_in_use.contains(id) => "an earlier version of a profile; let its jobs end".into(),
            None => return true,
        };
        in_use.push(remedy);
        false
    });
    let noted = profiles.iter().filter(|status| ean.is_in(status));
    in_use.extend(noted.map(|status| format!("the suspension or notice of the profile {}; end that", status.name)));
    let pauses = store.pauses().await?.into_iter().filter(|pause| ean.is_in(pause));
    in_use.extend(pauses.map(|_| "the reason for a pause; resume".to_owned()));

    let actions = matching(store, |trace: &Trace| ids.contains(&trace.subject)).await?;
    let is_about_it = |entry: &AuditEntry| {
        entry.subject.split(' ').any(|id| ids.contains(id))
            || actions.iter().any(|trace| trace.entry == entry.id)
            || ean.is_in(entry)
    };
    let is_its_file = |file: &TakenFile| jobs.contains_key(&file.job) || names_it(&file.name.to_string());
    let is_its_append = |append: &Appending| {
        append.mark.split('/').next().is_some_and(|job| ids.contains(job)) || ean.is_in_text(&append.bytes)
    };
    let traces = Traces {
        items,
        from_its_file: found.from_its_file.clone(),
        process_keys: matching(store, |key: &ProcessKey| processes.contains(&key.process)).await?,
        processes: own,
        keys: matching(store, |key: &SubmissionKey| tasks.contains_key(&key.task) || names_it(&key.key)).await?,
        files: matching(store, is_its_file).await?,
        appends: matching(store, is_its_append).await?,
        inputs: matching(store, |health: &InputHealth| ean.is_in(health)).await?,
        confirmations: matching(store, |confirmation: &Confirmation| ean.is_in(confirmation)).await?,
        audit: matching(store, is_about_it).await?,
        versions,
    };
    Ok((traces, in_use.into_iter().map(|place| place + ", and erase again").collect()))
}

fn out_of_reach(store: &Store, found: &Found, files: &[TakenFile]) -> Vec<String> {
    let mut places = vec![
        "backups and copies of the store".to_owned(),
        "the hub, and the files that were sent or taken as input".into(),
        "a name that someone gives as the reason for an action, such as this one".into(),
    ];
    if !store.is_file() {
        places.push("PostgreSQL's log and replicas, and its data files until it reuses the space".into());
    }
    let written = found.jobs.values().flat_map(|job| {
        let ran =
            job.routes.iter().zip(1..).filter(|(run, _)| run.kind.acts_outside() && run.state != RouteState::Skipped);
        ran.map(|(run, position)| format!("what route {position} ({}) of {} wrote", run.label, job.profile))
    });
    places.extend(written.collect::<BTreeSet<_>>());
    places.extend(
        files.iter().map(|file| format!("the file {} in the folder that {} watches", file.place, file.profile)),
    );
    places
}
