//! `send`: store, deliver, print the result.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use tokio::sync::mpsc;

use super::documents::Documents;
use super::setup::Setup;
use super::task_text::{self, Tally};
use super::waiting::StopRequests;
use super::{Exit, Global, output};
use crate::delivery::{Accepted, Delivery, HubClient, POLL_INTERVAL, Request, Submission, blocker, submit};
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::id::{BatchId, Name, TaskId};
use crate::operations::{Detail, TaskView};
use crate::store::{Location, Phase, Scope, Signal, Store, Target, Task, TaskState};
use crate::time;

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
}

/// Prints results as they become known, in the order of the files.
struct Report<'a> {
    gateway: &'a Gateway,
    tasks: Vec<TaskId>,
    json: bool,
    progress: ProgressBar,
    printed: usize,
    attempts_printed: usize,
    tally: Tally,
}

pub async fn run(global: &Global, arguments: Arguments) -> Result<Exit> {
    let mut setup = Setup::required(global)?;
    let submission = Submission {
        requests: requests(&arguments, &setup)?,
        batch: BatchId::generate(),
        target: Target::Live,
        party: setup.config.party(arguments.documents.party.as_ref())?.0.clone(),
        process: arguments.process,
        not_after: arguments.not_after,
        job: None,
    };
    let simulation = global.simulate.as_ref().map(|_| tempfile::tempdir()).transpose();
    let simulation = simulation.map_err(Error::io("make a folder for the simulation"))?;
    match &simulation {
        Some(scratch) => setup.config.store = Location::File(scratch.path().join("simulated.db")),
        None => check_credentials(&setup, &submission)?,
    }

    let gateway = setup.open().await?;
    let stop_requests = StopRequests::listen()?;
    let accepted = submit(&gateway.store, &submission).await?;
    let batch = submission.batch;
    drop(submission);
    let mut report = Report::new(&gateway, &accepted, global.json);
    // The tasks are stored now, so no later failure may be reported as a refusal.
    let reported = async {
        if !arguments.wait.is_zero() {
            deliver(&gateway, stop_requests, arguments.wait, &mut report).await?;
        }
        report.finish().await
    };
    if let Err(error) = reported.await {
        output::error(&error);
        output::note(format_args!("the requests are stored; see `edsn-gateway tasks list --batch {batch}`"));
        return Ok(Exit::Pending);
    }
    if accepted.len() > 1 {
        let batch = accepted.iter().any(|one| one.is_new).then(|| format!(" ({batch})"));
        output::note(format_args!("{}{}", report.tally, batch.unwrap_or_default()));
    }
    if simulation.is_none() {
        report.tally.advise();
    }
    Ok(report.tally.exit())
}

/// Every file is read and validated before any is stored.
fn requests(arguments: &Arguments, setup: &Setup) -> Result<Vec<Request>> {
    let several = arguments.documents.files.len() > 1 || arguments.documents.files.iter().any(|file| file.is_dir());
    let (mut requests, mut problems) = (Vec::new(), Vec::new());
    for (file, reading) in arguments.documents.read(setup)? {
        match reading {
            Err(found) => problems.extend(found),
            Ok(mut request) => {
                if let Some(key) = &arguments.key {
                    let (alone, named) =
                        (key.to_string(), format!("{key}/{}", file.file_name().unwrap_or_default().display()));
                    // A pattern such as *.xml may match one file today and several tomorrow.
                    let (key, alias) = if several { (named, alone) } else { (alone, named) };
                    (request.key, request.key_alias) = (Some(key), Some(alias));
                }
                requests.push(request);
            }
        }
    }
    if problems.is_empty() { Ok(requests) } else { Err(Error::Invalid(problems)) }
}

/// Unreadable credentials refuse the command. An expired certificate only holds the tasks.
fn check_credentials(setup: &Setup, submission: &Submission) -> Result<()> {
    let services: BTreeSet<_> = submission.requests.iter().map(|request| request.operation.service()).collect();
    services.into_iter().try_for_each(|service| {
        HubClient::new(&setup.config, &submission.party, setup.config.service(service)).map(drop)
    })
}

async fn deliver(
    gateway: &Arc<Gateway>,
    stop_requests: StopRequests,
    wait: Duration,
    report: &mut Report<'_>,
) -> Result<()> {
    let (settled, mut settlements) = mpsc::unbounded_channel();
    let delivery = Delivery::start(gateway.clone(), scope(&gateway.store, &report.tasks).await?, Some(settled)).await?;
    let progress = report.progress.clone();
    tokio::spawn(async move {
        while settlements.recv().await.is_some() {
            progress.inc(1);
        }
    });
    stop_requests.deliver(delivery, wait, report.follow()).await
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

impl<'a> Report<'a> {
    fn new(gateway: &'a Gateway, accepted: &[Accepted], json: bool) -> Self {
        let known = accepted.iter().filter(|one| !one.is_new).count();
        if known > 0 {
            output::note(format_args!(
                "the key was used before: {} not stored again",
                output::counted(known, "request")
            ));
        }
        let progress = if accepted.len() > 1 { ProgressBar::new(accepted.len() as u64) } else { ProgressBar::hidden() };
        progress
            .set_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} {eta}").expect("the template is valid"));
        let tasks = accepted.iter().map(|one| one.task).collect();
        Self { gateway, tasks, json, progress, printed: 0, attempts_printed: 0, tally: Tally::default() }
    }

    /// Returns when every task has ended or needs an administrator.
    async fn follow(&mut self) -> Result<()> {
        let store = &self.gateway.store;
        while let Some(id) = self.tasks.get(self.printed) {
            let mut settled = store.listen(Signal::Ended(id.shard()));
            let task = store.require::<Task>(id).await?.into_inner();
            let held_back = task.phase == Phase::InLine
                && blocker(store, &task).await?.is_some_and(|first| first.phase == Phase::Error);
            if task.state() != TaskState::Pending || held_back {
                self.print(task).await?;
                continue;
            }
            if self.tells_story() {
                self.print_attempts(&TaskView::of(self.gateway, task, Detail::Full).await?, false);
            }
            _ = tokio::time::timeout(POLL_INTERVAL, settled.changed()).await;
        }
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        self.progress.finish_and_clear();
        while let Some(id) = self.tasks.get(self.printed) {
            self.print(self.gateway.store.require::<Task>(id).await?.into_inner()).await?;
        }
        Ok(())
    }

    fn tells_story(&self) -> bool {
        !self.json && self.tasks.len() == 1
    }

    async fn print(&mut self, task: Task) -> Result<()> {
        let detail = if self.json || self.tells_story() { Detail::Full } else { Detail::Summary };
        let view = TaskView::of(self.gateway, task, detail).await?;
        if self.tells_story() {
            self.print_attempts(&view, true);
            output::result(task_text::ending(&view));
        } else {
            self.progress.suspend(|| output::either(self.json, &view, task_text::line));
        }
        self.printed += 1;
        self.tally.add(view.state, view.possible_duplicate);
        Ok(())
    }

    fn print_attempts(&mut self, view: &TaskView, also_running: bool) {
        let new = view.attempts.iter().skip(self.attempts_printed);
        for attempt in new.take_while(|attempt| also_running || attempt.outcome.is_some()) {
            output::result(task_text::attempt(attempt));
            self.attempts_printed += 1;
        }
    }
}
