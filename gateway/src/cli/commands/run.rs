//! `run`: work off what is pending, then exit.

use std::time::Duration;

use clap::Args;
use tokio::sync::mpsc;

use crate::cli::render::output;
use crate::cli::render::task_text::{self, Tally};
use crate::cli::setup::Setup;
use crate::cli::waiting::StopRequests;
use crate::cli::{Exit, Global};
use crate::error::Result;
use crate::hub::{Detail, TaskView, deliver};
use crate::jobs::run_jobs;
use crate::model::{JobState, TaskState, counted};
use crate::queue::POLL_INTERVAL;
use crate::store::{JobFilter, Scope, Store, TaskFilter};

#[derive(Args)]
pub struct Arguments {
    /// How long to work at most
    #[arg(long, default_value = "2m", value_parser = humantime::parse_duration)]
    wait: Duration,
}

pub async fn run(global: &Global, arguments: Arguments) -> Result<Exit> {
    let engine = Setup::required(global)?.engine().await?;
    let gateway = &engine.gateway;
    gateway.require_same_hub().await?;
    let store = &gateway.store;
    let failed_before = count_jobs(store, &[JobState::Error]).await?;
    let (settled, mut settlements) = mpsc::unbounded_channel();
    let work = async {
        if arguments.wait.is_zero() {
            drop(settled);
            return Ok(());
        }
        let stop_requests = StopRequests::listen()?;
        gateway.writer.endings().follow(Some(settled));
        let node =
            deliver(gateway, Scope::Everything, false).await.inspect_err(|_| gateway.writer.endings().follow(None))?;
        run_jobs(&engine, &node);
        let until_idle = async {
            while gateway.has_moving_work().await? {
                tokio::time::sleep(POLL_INTERVAL / 5).await;
            }
            Ok(())
        };
        stop_requests.deliver(&node, arguments.wait, until_idle).await
    };
    let mut tally = Tally::default();
    let print = async {
        while let Some(task) = settlements.recv().await {
            let view = TaskView::of(gateway, task, if global.json { Detail::Full } else { Detail::Summary }).await?;
            output::either(global.json, &view, task_text::line);
            tally.add(&view);
        }
        Ok(())
    };
    let (worked, printed): (Result<()>, Result<()>) = tokio::join!(work, print);
    worked.and(printed)?;
    tally.pending = store.count_tasks(&TaskFilter { state: Some(TaskState::Pending), ..TaskFilter::default() }).await?;
    output::note(&tally);
    if !gateway.pauses().await?.is_empty() {
        output::note("delivery is paused; see `edsn-gateway services list`");
    } else if tally.pending > 0 && !gateway.has_moving_work().await? {
        output::note("what is pending waits behind a task in error; see `edsn-gateway processes list --open`");
    } else {
        tally.advise();
    }
    let failed = count_jobs(store, &[JobState::Error]).await?.saturating_sub(failed_before);
    let unfinished = count_jobs(store, &[JobState::Queued, JobState::Suspended, JobState::Running]).await?;
    let mut exit = tally.exit();
    for (count, what, status) in [(failed, "ended in error", Exit::Failed), (unfinished, "not finished", Exit::Pending)]
    {
        if count > 0 {
            output::note(format_args!("{} {what}; see `edsn-gateway jobs list`", counted(count as usize, "job")));
            exit = exit.max(status);
        }
    }
    Ok(exit)
}

async fn count_jobs(store: &Store, states: &[JobState]) -> Result<u64> {
    let mut count = 0;
    for state in states {
        count += store.count_jobs(&JobFilter { state: Some(*state), ..JobFilter::default() }).await?;
    }
    Ok(count)
}
