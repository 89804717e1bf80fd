//! Finds what the store holds about a connection. It reads everything, since an input may name one anywhere.

use std::collections::{BTreeMap, BTreeSet};

use super::mention::Mention;
use crate::error::Result;
use crate::gateway::weigh;
use crate::model::{Body, BodyId, Ean, Job, JobId, RouteItem, Task, TaskId, VersionId};
use crate::store::{Page, Record, Store};

/// Bodies can be large.
const PAGE_SIZE: usize = 100;

#[derive(Default)]
pub struct Found {
    pub tasks: BTreeMap<TaskId, Task>,
    pub jobs: BTreeMap<JobId, Job>,
    /// The IDs of those that also hold other connections.
    pub shared: BTreeSet<String>,
    /// Other connections' tasks, of which only the file's name has it.
    pub from_its_file: Vec<TaskId>,
    /// The versions of profiles that other jobs may yet run on.
    pub versions_in_use: Vec<VersionId>,
}

pub async fn find(store: &Store, ean: &Ean) -> Result<Found> {
    let mut owners = BTreeMap::<String, Mention>::new();
    let owner_of = |body: &BodyId| body.0.split('/').next().unwrap_or_default().to_owned();
    let mut note =
        |owner: String, mention: Mention| _ = mention.names_it.then(|| owners.entry(owner).or_default().add(mention));
    let plain = |names_it| Mention { names_it, names_others: false };
    each(store, |body: Body| note(owner_of(&body.id), weigh(body.bytes.len(), || Mention::of(ean, &body.bytes))))
        .await?;
    each(store, |item: RouteItem| note(item.job.to_string(), plain(ean.is_in(&item)))).await?;

    let (mut found, mut batches) = (Found::default(), BTreeSet::new());
    each(store, |task: Task| {
        let in_bodies = owners.contains_key(&task.id.to_string());
        if !in_bodies && !ean.is_in(&task) {
            return;
        }
        let is_anothers = task.subject.ean.as_ref().is_some_and(|own| own != ean.as_str());
        if is_anothers && !in_bodies && !ean.is_in(&Task { source: None, ..task.clone() }) {
            found.from_its_file.push(task.id);
        } else {
            found.shared.extend(is_anothers.then(|| task.id.to_string()));
            batches.extend(task.job.as_ref().map(|_| task.batch));
            found.tasks.insert(task.id, task);
        }
    })
    .await?;
    each(store, |job: Job| {
        let is_named = [job.id.to_string(), owner_of(&job.input)].iter().any(|owner| owners.contains_key(owner));
        batches.extend((is_named || ean.is_in(&job)).then_some(job.batch));
    })
    .await?;
    // The jobs of a batch refer to each other, and pass each other their data.
    each(store, |job: Job| {
        if batches.contains(&job.batch) {
            found.jobs.insert(job.id, job);
        } else if !job.has_ended() || job.has_open_failure() {
            found.versions_in_use.extend(job.version.filter(|version| !found.versions_in_use.contains(version)));
        }
    })
    .await?;
    found.shared.extend(owners.into_iter().filter(|(_, mention)| mention.names_others).map(|(owner, _)| owner));
    Ok(found)
}

pub async fn matching<R: Record>(store: &Store, matches: impl Fn(&R) -> bool) -> Result<Vec<R>> {
    let mut found = Vec::new();
    each(store, |record: R| found.extend(matches(&record).then_some(record))).await.map(|()| found)
}

async fn each<R: Record>(store: &Store, mut visit: impl FnMut(R)) -> Result<()> {
    let mut page = Page::first(PAGE_SIZE);
    loop {
        let records = store.page::<R>(&page).await?;
        let Some(last) = records.last() else { return Ok(()) };
        page.after = Some(last.id());
        records.into_iter().for_each(&mut visit);
    }
}
