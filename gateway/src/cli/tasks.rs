//! `tasks`: list, show, retry and cancel.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::documents::{label, read_bytes};
use super::listing::Listing;
use super::setup::Setup;
use super::{Exit, Global, output, task_text};
use crate::delivery::{Action, Request, Selection, act};
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::id::TaskId;
use crate::operations::{Detail, TaskView};
use crate::store::TaskFilter;

#[derive(Subcommand)]
pub enum Command {
    /// List tasks, oldest first
    List {
        #[command(flatten)]
        listing: Listing,
        #[command(flatten)]
        filter: TaskFilter,
    },
    /// Show a task with its attempts and reply
    Show {
        id: TaskId,
        /// Also show what each attempt sent and received
        #[arg(long)]
        bodies: bool,
    },
    /// Make tasks in error, or waiting ones, due now. A MessageID in doubt is kept
    Retry {
        /// Give up a MessageID in doubt, which marks the task as a possible duplicate
        #[arg(long)]
        new_id: bool,
        /// Send this corrected document instead
        #[arg(long, value_name = "FILE", requires = "ids")]
        document: Option<PathBuf>,
        #[command(flatten)]
        chosen: Chosen,
    },
    /// Stop pending tasks and tasks in error for good
    Cancel {
        #[command(flatten)]
        chosen: Chosen,
    },
}

#[derive(Args)]
pub struct Chosen {
    /// The tasks; without IDs, a filter chooses them
    #[arg(value_name = "ID", conflicts_with = "TaskFilter")]
    ids: Vec<TaskId>,
    /// Act on all that the filter finds
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    filter: TaskFilter,
}

pub async fn run(global: &Global, command: Command) -> Result<Exit> {
    let gateway = &Setup::required(global)?.open()?;
    match command {
        Command::List { listing, filter } => {
            let detail = if global.json { Detail::Full } else { Detail::Summary };
            let print = async |task| {
                output::either(global.json, &TaskView::of(gateway, task, detail).await?, task_text::line);
                Ok(())
            };
            listing.each("task", async |page| gateway.store.tasks(&filter, page).await, print).await?;
        }
        Command::Show { id, bodies } => {
            let view = TaskView::load(gateway, id, if bodies { Detail::Bodies } else { Detail::Full }).await?;
            output::either(global.json, &view, task_text::story);
        }
        Command::Retry { chosen, document: Some(file), .. } => {
            let action = Action::Correct(correction(gateway, &chosen.ids, &file).await?.into());
            change(gateway, chosen, &action, global.json).await?;
        }
        Command::Retry { chosen, new_id, .. } => {
            change(gateway, chosen, &Action::Retry { new_id }, global.json).await?
        }
        Command::Cancel { chosen } => change(gateway, chosen, &Action::Cancel, global.json).await?,
    }
    Ok(Exit::Done)
}

async fn correction(gateway: &Gateway, ids: &[TaskId], file: &Path) -> Result<Request> {
    let [id] = ids else { return Err(Error::invalid("a corrected document is for one task; give one ID")) };
    let bytes = read_bytes(file).map_err(Error::io(format!("read {}", label(file))))?;
    Request::correction(gateway, *id, &bytes).await.map_err(|error| error.in_file(&label(file)))
}

async fn change(gateway: &Gateway, chosen: Chosen, action: &Action, json: bool) -> Result<()> {
    let filter = chosen.filter;
    if chosen.ids.is_empty() && filter == TaskFilter::default() {
        return Err(Error::invalid("name the tasks by ID, or with a filter such as --state error"));
    }
    let unconfirmed = chosen.ids.is_empty() && !chosen.yes;
    let selection = if chosen.ids.is_empty() { Selection::Filter(filter) } else { Selection::Ids(chosen.ids) };
    let report = act(&gateway.store, &selection, action, unconfirmed).await?;
    let verb = if matches!(action, Action::Cancel) { "cancelled" } else { "retried" };
    let marked = (report.marked > 0).then(|| format!(", {} of them marked as a possible duplicate", report.marked));
    let (tasks, marked) = (output::counted(report.changed.len(), "task"), marked.unwrap_or_default());
    if unconfirmed {
        return Err(Error::NotAllowed(format!("{tasks} would be {verb}{marked}; add --yes to go ahead")));
    }
    if json {
        for id in &report.changed {
            output::json(&TaskView::load(gateway, *id, Detail::Full).await?);
        }
    } else {
        output::result(format_args!("{tasks} {verb}{marked}"));
    }
    if !report.changed.is_empty() && !matches!(action, Action::Cancel) {
        output::note("a running gateway sends them now; otherwise use `edsn-gateway run`");
    }
    Ok(())
}
