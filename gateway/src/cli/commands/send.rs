//! `send`: store, deliver, print the result.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::cli::documents::{Documents, Reading};
use crate::cli::render::output;
use crate::cli::render::report::{Report, note_known};
use crate::cli::setup::Setup;
use crate::cli::waiting::StopRequests;
use crate::cli::{Exit, Global};
use crate::config::Location;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::hub::{HubClient, deliver};
use crate::model::{Accepted, Name, Phase, Submission, Task, TaskId, time};
use crate::queue::Slices;
use crate::store::{Scope, Store};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    documents: Documents,
    /// How long to wait for the results; 0s only stores
    #[arg(long, default_value = "2m", value_parser = humantime::parse_duration)]
    wait: Duration,
    /// With the same key, sending again returns the first task. With several files it is
    /// combined with each file's name
    #[arg(long)]
    key: Option<Name>,
    /// Your name for the process that the requests belong to
    #[arg(long)]
    process: Option<Name>,
    /// Stop trying at this time, or after this long
    #[arg(long, value_name = "TIME", value_parser = time::parse_future)]
    not_after: Option<Timestamp>,
    /// For a sheet: also send the rows that were sent before
    #[arg(long)]
    again: bool,
    /// Write the files that come with the replies to this folder
    #[arg(long, value_name = "DIR")]
    save_attachments: Option<PathBuf>,
}

pub async fn run(global: &Global, arguments: Arguments) -> Result<Exit> {
    let mut setup = Setup::required(global)?;
    let party = setup.config.party(arguments.documents.party.as_ref())?.0.clone();
    let requests = requests(&arguments, &setup)?;
    let Arguments { process, not_after, again, .. } = arguments;
    let submission = Submission { process, not_after, again, ..Submission::new(party) };
    let simulation = global.simulate.as_ref().map(|_| tempfile::tempdir()).transpose();
    let simulation = simulation.map_err(Error::io("make a folder for the simulation"))?;
    match &simulation {
        Some(scratch) => setup.config.store = Location::File(scratch.path().join("simulated.db")),
        None => check_credentials(&setup, &submission.party, &requests.services)?,
    }

    // Whether a poll may be made by hand depends on the profiles.
    let polls = simulation.is_none() && !requests.queues.is_empty();
    let gateway = if polls { setup.engine().await?.gateway.clone() } else { setup.open().await? };
    gateway.require_same_hub().await?;
    let stop_requests = StopRequests::listen()?;
    let (batch, never) = (submission.batch, CancellationToken::new());
    let accepted = gateway.writer.submit(submission, requests, &never).await?.accepted;
    note_known(&accepted);
    let accepted = without_purged(&gateway.store, accepted).await;
    let mut report = Report::new(&gateway, &accepted, global.json, arguments.save_attachments);
    // The tasks are stored now, so no later failure may be reported as a refusal.
    let reported = async {
        if !arguments.wait.is_zero() {
            follow(&gateway, stop_requests, arguments.wait, &mut report).await?;
        }
        report.finish().await
    };
    if let Err(error) = reported.await {
        output::error(&error);
        output::note(format_args!("the requests are stored; see `edsn-gateway tasks list --batch {batch}`"));
        return Ok(Exit::Pending);
    }
    if report.tasks.len() > 1 {
        let batch = accepted.iter().any(|one| one.is_new).then(|| format!(" ({batch})"));
        output::note(format_args!("{}{}", report.tally, batch.unwrap_or_default()));
    }
    if simulation.is_none() {
        report.tally.advise();
    }
    Ok(report.tally.exit())
}

/// Every file is read and validated before any is stored.
fn requests(arguments: &Arguments, setup: &Setup) -> Result<Slices> {
    let several = arguments.documents.files.len() > 1 || arguments.documents.files.iter().any(|file| file.is_dir());
    let mut requests = Slices::default();
    let readings = arguments.documents.read(setup, |file, (), mut request| {
        if let Some(key) = &arguments.key {
            let (alone, named) = (key.to_string(), format!("{key}/{}", file.file_name().unwrap_or_default().display()));
            // A pattern such as *.xml may match one file today and several tomorrow.
            let (key, alias) = if several && request.rows.is_empty() { (named, alone) } else { (alone, named) };
            request.set_key(key, Some(alias));
        }
        requests.push(request);
    })?;
    let problems: Vec<_> = readings.into_iter().filter_map(|(_, read): Reading<()>| read.err()).flatten().collect();
    if problems.is_empty() { Ok(requests) } else { Err(Error::Invalid(problems)) }
}

/// A key outlasts its task.
async fn without_purged(store: &Store, mut accepted: Vec<Accepted>) -> Vec<Accepted> {
    let known: Vec<_> = accepted.iter().filter(|one| !one.is_new).map(|one| one.task).collect();
    let Ok(stored) = store.get_many::<Task>(&known).await else { return accepted };
    let stored: BTreeSet<_> = stored.iter().map(|task| task.id).collect();
    for purged in accepted.extract_if(.., |one| !one.is_new && !stored.contains(&one.task)) {
        if purged.skipped_rows.is_empty() {
            output::note(format_args!(
                "not sent again: this was {}, which has finished and was purged or erased",
                purged.task
            ));
        }
    }
    accepted
}

/// Unreadable credentials refuse the command. An expired certificate only holds the tasks.
fn check_credentials(setup: &Setup, party: &Name, services: &BTreeSet<String>) -> Result<()> {
    services
        .iter()
        .try_for_each(|service| HubClient::new(&setup.config, party, setup.config.service(service)).map(drop))
}

async fn follow(
    gateway: &Arc<Gateway>,
    stop_requests: StopRequests,
    wait: Duration,
    report: &mut Report<'_>,
) -> Result<()> {
    let (settled, mut settlements) = mpsc::unbounded_channel();
    gateway.writer.endings().follow(Some(settled));
    let node = deliver(gateway, scope(&gateway.store, &report.tasks).await?, false).await?;
    let progress = report.progress.clone();
    tokio::spawn(async move {
        while settlements.recv().await.is_some() {
            progress.inc(1);
        }
    });
    stop_requests.deliver(&node, wait, report.follow()).await
}

/// The batches of these tasks, and of those that they wait behind.
async fn scope(store: &Store, ids: &[TaskId]) -> Result<Scope> {
    let (mut batches, mut processes) = (BTreeSet::new(), BTreeSet::new());
    for ids in ids.chunks(500) {
        for task in store.get_many::<Task>(ids).await? {
            batches.insert(task.batch);
            processes.extend((task.phase == Phase::InLine).then_some(task.process));
        }
    }
    for process in processes {
        batches.extend(store.process_queue(process, usize::MAX).await?.iter().map(|task| task.batch));
    }
    Ok(if batches.len() > 500 { Scope::Everything } else { Scope::Batches(batches.into_iter().collect()) })
}
