//! `jobs`: start, list, show, retry, restart and remove.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, Subcommand};
use edsn_schemas::Charset;

use crate::admin::{JobView, act_on_jobs, entry, job_input};
use crate::cli::choice::{Choice, unconfirmed};
use crate::cli::documents::{label, read_bytes};
use crate::cli::listing::{Listing, note_limit};
use crate::cli::render::{job_text, output};
use crate::cli::setup::Setup;
use crate::cli::waiting::StopRequests;
use crate::cli::{Exit, Global};
use crate::error::{Error, Result};
use crate::hub::deliver;
use crate::jobs::run_jobs;
use crate::model::{Format, Job, JobId, JobState, Name, counted};
use crate::profiles::{Engine, Offer};
use crate::queue::JobAction;
use crate::store::{JobFilter, Scope};

#[derive(Subcommand)]
pub enum Command {
    /// Start a job by hand, and wait for it
    Start(Start),
    /// List jobs, oldest first
    List {
        #[command(flatten)]
        listing: Listing,
        #[command(flatten)]
        filter: JobFilter,
    },
    /// Show a job with its routes
    Show {
        id: JobId,
        /// Print only its input, byte for byte
        #[arg(long)]
        input: bool,
    },
    /// Reopen jobs at their first failed route
    Retry(Guarded),
    /// Make new jobs from the input of these, and cancel their unfinished tasks
    Restart(Guarded),
    /// Take jobs out of their queue
    Remove(Choice<JobId, JobFilter>),
    /// Accept the failure of jobs, so that they leave the overview and can be purged
    Check(Choice<JobId, JobFilter>),
}

#[derive(Args)]
pub struct Start {
    #[command(flatten)]
    input: JobInput,
    /// How long to wait for the result; 0s only stores
    #[arg(long, default_value = "2m", value_parser = humantime::parse_duration)]
    wait: Duration,
    /// With the same key, starting again returns the first job
    #[arg(long)]
    key: Option<Name>,
}

#[derive(Args)]
pub struct JobInput {
    pub profile: Name,
    /// The input; - is standard input
    file: Option<PathBuf>,
    /// A test job, which never reaches the real hub
    #[arg(long)]
    test: bool,
    /// The file's encoding, such as windows-1252 for Excel's plain CSV [default: the profile's, or UTF-8]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<Charset>,
    /// The sheet to read, in a workbook with several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// An input entry of the dictionary (repeatable)
    #[arg(long, value_name = "NAME=VALUE", value_parser = entry)]
    set: Vec<(String, serde_json::Value)>,
}

#[derive(Args)]
pub struct Guarded {
    /// Also where the hub may get a request twice
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    choice: Choice<JobId, JobFilter>,
}

pub async fn run(global: &Global, command: Command) -> Result<Exit> {
    let engine = &Setup::required(global)?.engine().await?;
    let store = &engine.gateway.store;
    if matches!(command, Command::Start(_) | Command::Retry(_) | Command::Restart(_)) {
        engine.gateway.require_same_hub().await?;
    }
    match command {
        Command::Start(arguments) => return start(engine, arguments, global.json).await,
        Command::List { listing, filter } => {
            let print = async |job| {
                JobView::of(store, job).await.map(|view| output::either(global.json, &view, job_text::line))
            };
            note_limit(store, &filter.search).await?;
            listing.each("job", async |page| store.jobs(&filter, page).await, print).await?;
        }
        Command::Show { id, input: false } => {
            output::either(global.json, &JobView::load(store, id).await?, job_text::story)
        }
        Command::Show { id, input: true } => {
            std::io::stdout().write_all(&job_input(store, id).await?).map_err(Error::io("print the input"))?;
        }
        Command::Retry(Guarded { force, choice }) => change(engine, choice, JobAction::Retry { force }, global).await?,
        Command::Restart(Guarded { force, choice }) => {
            change(engine, choice, JobAction::Restart { force }, global).await?
        }
        Command::Remove(choice) => change(engine, choice, JobAction::Remove, global).await?,
        Command::Check(choice) => change(engine, choice, JobAction::Check, global).await?,
    }
    Ok(Exit::Done)
}

async fn start(engine: &Arc<Engine>, arguments: Start, json: bool) -> Result<Exit> {
    let store = &engine.gateway.store;
    let offer = Offer { key: arguments.key.map(|key| key.to_string()), ..arguments.input.offer()? };
    let stop_requests = StopRequests::listen()?;
    let started = engine.start_job(&arguments.input.profile, &offer).await;
    let started = started.map_err(|error| offer.source.iter().fold(error, |error, file| error.in_file(file)))?;
    if started.stored.is_none() {
        output::note("the key was used before, so no second job was made");
        if store.get::<Job>(started.job).await?.is_none() {
            output::note(format_args!("{} has finished, and was purged or erased", started.job));
            return Ok(Exit::Done);
        }
    }
    // The job is stored now, so no later failure may be reported as a refusal.
    let view = async {
        let view = JobView::load(store, started.job).await?;
        if arguments.wait.is_zero() || !matches!(view.state, JobState::Queued | JobState::Running) {
            return Ok(view);
        }
        // A running `serve` does the work, because it has the secrets that routes need.
        let batches = if store.is_served().await? { Vec::new() } else { vec![view.batch] };
        let node = deliver(&engine.gateway, Scope::Batches(batches.into()), false).await?;
        run_jobs(engine, &node);
        stop_requests.deliver(&node, arguments.wait, async { node.writer.job_end(view.id).await.map(drop) }).await?;
        JobView::load(store, view.id).await
    };
    let exit = match view.await {
        Ok(view) => {
            output::either(json, &view, job_text::story);
            view.state.into()
        }
        Err(error) => {
            output::error(&error);
            Exit::Pending
        }
    };
    if exit == Exit::Pending {
        output::note(format_args!(
            "{} is stored; do not start it again. `serve` or `run` goes on with it",
            started.job
        ));
    }
    Ok(exit)
}

async fn change(engine: &Engine, choice: Choice<JobId, JobFilter>, action: JobAction, global: &Global) -> Result<()> {
    let (selection, actor) = choice.selection(global)?;
    let report = act_on_jobs(engine, actor.as_ref(), &selection, action).await?;
    let [_, verb] = action.verbs();
    let jobs = counted(report.changed.len(), "job");
    output::passed_over(report.passed_over, "job", report.objection.as_deref());
    report.routes.iter().for_each(|route| output::note(format_args!("decided and run again: {route}")));
    if actor.is_none() {
        return Err(unconfirmed(format_args!("{jobs} would be {verb}"), report.confirmation));
    }
    for id in &report.changed {
        output::either(global.json, &JobView::load(&engine.gateway.store, *id).await?, job_text::line);
    }
    let goes_on = !matches!(action, JobAction::Remove | JobAction::Check) && !report.changed.is_empty();
    output::note(format_args!("{jobs} {verb}{}", if goes_on { "; `serve` or `run` goes on with them" } else { "" }));
    Ok(())
}

impl JobInput {
    pub fn offer(&self) -> Result<Offer> {
        let source = self.file.as_deref().map(label);
        let bytes =
            self.file.as_deref().map(|file| read_bytes(file).map_err(Error::io(format!("read {}", label(file)))));
        Ok(Offer {
            bytes: bytes.transpose()?.unwrap_or_default().into(),
            format: source.as_deref().and_then(Format::of_file),
            charset: self.encoding,
            sheet: self.sheet.clone(),
            given: self.set.iter().cloned().collect(),
            test: self.test,
            source,
            ..Offer::default()
        })
    }
}

impl From<JobState> for Exit {
    fn from(state: JobState) -> Self {
        match state {
            JobState::Success => Self::Done,
            JobState::Queued | JobState::Suspended | JobState::Running => Self::Pending,
            JobState::Error | JobState::Removed => Self::Failed,
        }
    }
}
