//! `run`: work off what is pending, then exit.

use std::time::Duration;

use clap::Args;
use tokio::sync::mpsc;

use super::setup::Setup;
use super::task_text::{self, Tally};
use super::waiting::StopRequests;
use super::{Exit, Global, output};
use crate::delivery::{Delivery, POLL_INTERVAL};
use crate::error::Result;
use crate::operations::{Detail, TaskView};
use crate::store::{Scope, TaskFilter, TaskState};

#[derive(Args)]
pub struct Arguments {
    /// How long to work at most
    #[arg(long, default_value = "2m", value_parser = humantime::parse_duration)]
    wait: Duration,
}

pub async fn run(global: &Global, arguments: Arguments) -> Result<Exit> {
    let gateway = Setup::required(global)?.open()?;
    let store = &gateway.store;
    let (settled, mut settlements) = mpsc::unbounded_channel();
    let work = async {
        if arguments.wait.is_zero() {
            drop(settled);
            return Ok(());
        }
        let stop_requests = StopRequests::listen()?;
        let delivery = Delivery::start(gateway.clone(), Scope::Everything, Some(settled)).await?;
        let until_idle = async {
            while store.has_moving_tasks().await? {
                tokio::time::sleep(POLL_INTERVAL / 5).await;
            }
            Ok(())
        };
        stop_requests.deliver(delivery, arguments.wait, until_idle).await
    };
    let mut tally = Tally::default();
    let print = async {
        while let Some(task) = settlements.recv().await {
            let view = TaskView::of(&gateway, task, if global.json { Detail::Full } else { Detail::Summary }).await?;
            output::either(global.json, &view, task_text::line);
            tally.add(view.state, view.possible_duplicate);
        }
        Ok(())
    };
    let (worked, printed): (Result<()>, Result<()>) = tokio::join!(work, print);
    worked.and(printed)?;
    tally.pending = store.count_tasks(&TaskFilter { state: Some(TaskState::Pending), ..TaskFilter::default() }).await?;
    output::note(&tally);
    if tally.pending > 0 && !store.has_moving_tasks().await? {
        output::note("what is pending waits behind a task in error; see `edsn-gateway processes list --open`");
    } else {
        tally.advise();
    }
    Ok(tally.exit())
}
