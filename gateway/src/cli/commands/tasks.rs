//! `tasks`: list, show, retry and cancel, and the connections without a result.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Subcommand;

use crate::admin::{ResultsSheet, SheetFormat, UnansweredView, act_on_tasks, ask_again, listed};
use crate::cli::choice::{Choice, unconfirmed};
use crate::cli::documents::{label, read_bytes};
use crate::cli::listing::{Listing, note_limit};
use crate::cli::render::{output, task_text};
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global, attachments};
use crate::connectors::CONNECTORS;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::hub::{Detail, TaskView};
use crate::model::{Request, RequestItem, Task, TaskId, counted};
use crate::profiles::Engine;
use crate::queue::TaskAction;
use crate::requests::table::Separator;
use crate::store::TaskFilter;

#[derive(Subcommand)]
pub enum Command {
    /// List tasks, oldest first
    List {
        #[command(flatten)]
        listing: Listing,
        /// csv and xlsx have a row for each connection, with its state and rejection
        #[arg(long, default_value = "text", ignore_case = true)]
        format: ListFormat,
        /// For CSV; Dutch Excel expects a semicolon
        #[arg(long, default_value = "comma")]
        separator: Separator,
        #[command(flatten)]
        filter: TaskFilter,
    },
    /// Show a task with its attempts and reply
    Show {
        id: TaskId,
        /// Also show what each attempt sent and received
        #[arg(long)]
        bodies: bool,
        /// Write the files that came with its reply to this folder
        #[arg(long, value_name = "DIR")]
        save_attachments: Option<PathBuf>,
    },
    /// List the connections of P4 and Batch requests whose result has not been polled
    Unanswered {
        #[command(flatten)]
        listing: Listing,
        #[command(flatten)]
        filter: TaskFilter,
    },
    /// Send P4's unanswered connections again
    AskAgain {
        /// Go ahead, rather than only counting them
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        filter: TaskFilter,
    },
    /// Make tasks in error, or waiting ones, due now. A MessageID in doubt is kept
    Retry {
        /// Give up a MessageID in doubt, which marks the task as a possible duplicate
        #[arg(long)]
        new_id: bool,
        /// Also when its job ended by Fail, or has run an on-error edsn route
        #[arg(long)]
        force: bool,
        /// Send this corrected document instead
        #[arg(long, value_name = "FILE", requires = "ids")]
        document: Option<PathBuf>,
        #[command(flatten)]
        chosen: Choice<TaskId, TaskFilter>,
    },
    /// Say that you have looked into tasks' marks or, if they have none, their unanswered connections
    Check {
        #[command(flatten)]
        chosen: Choice<TaskId, TaskFilter>,
    },
    /// Stop pending tasks and tasks in error for good
    Cancel {
        #[command(flatten)]
        chosen: Choice<TaskId, TaskFilter>,
    },
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ListFormat {
    Text,
    Json,
    Csv,
    Xlsx,
}

pub async fn run(global: &Global, command: Command) -> Result<Exit> {
    let engine = &Engine::new(Setup::required(global)?.open().await?, CONNECTORS);
    let gateway = &engine.gateway;
    if matches!(command, Command::Retry { .. } | Command::AskAgain { .. }) {
        gateway.require_same_hub().await?;
    }
    match command {
        Command::List { listing, filter, format: format @ (ListFormat::Csv | ListFormat::Xlsx), separator } => {
            let format = if format == ListFormat::Csv { SheetFormat::Csv } else { SheetFormat::Xlsx };
            if format == SheetFormat::Xlsx && std::io::stdout().is_terminal() {
                return Err(Error::invalid("a workbook is no text; add `> tasks.xlsx`"));
            }
            note_limit(&gateway.store, &filter.search).await?;
            let mut sheet = ResultsSheet::new(format, separator);
            let print = async |task| {
                sheet.add(&gateway.store, &task, &filter).await.map(|()| output::verbatim(&sheet.take_text()))
            };
            listing.each("task", async |page| gateway.store.tasks(&filter, page).await, print).await?;
            std::io::stdout().write_all(&sheet.finish()?).map_err(Error::io("print the sheet"))?;
        }
        Command::Unanswered { listing, filter } => {
            let print = async |question: RequestItem| {
                output::either(global.json, &UnansweredView::from(question), |UnansweredView { subject, task }| {
                    let [ean, reference] =
                        [&subject.ean, &subject.reference].map(|text| text.as_deref().unwrap_or("-"));
                    format!("{ean}  {task}  {reference}")
                });
                Ok(())
            };
            listing.each("connection", async |page| gateway.store.unanswered(&filter, page).await, print).await?;
        }
        Command::AskAgain { yes, filter } => {
            let asked = ask_again(gateway, yes.then(|| global.actor()).as_ref(), &filter).await?;
            let connections = counted(asked.connections, "connection");
            if !yes {
                return Err(Error::NotAllowed(format!(
                    "{connections} of P4 would be asked again; add --yes to go ahead"
                )));
            }
            let tasks = counted(asked.tasks.len(), "task");
            output::either(global.json, &asked, |asked| {
                format!("{connections} asked again, in {tasks} ({})", asked.batch)
            });
            output::note("a running gateway sends them now; otherwise use `edsn-gateway run`");
        }
        Command::List { listing, filter, format, .. } => {
            let json = global.json || format == ListFormat::Json;
            let detail = if json { Detail::Full } else { Detail::Summary };
            let print = async |task| {
                output::either(json, &listed(gateway, task, detail, &filter).await?, task_text::line);
                Ok(())
            };
            note_limit(&gateway.store, &filter.search).await?;
            listing.each("task", async |page| gateway.store.tasks(&filter, page).await, print).await?;
        }
        Command::Show { id, bodies, save_attachments } => {
            let view = TaskView::load(gateway, id, if bodies { Detail::Bodies } else { Detail::Full }).await?;
            output::either(global.json, &view, task_text::story);
            if let Some(folder) = save_attachments {
                attachments::save(&gateway.store, &gateway.store.require::<Task>(id).await?, &folder).await?;
            }
        }
        Command::Retry { chosen, document: Some(file), force, .. } => {
            let action = TaskAction::Correct(correction(gateway, &chosen.ids, &file).await?.into());
            change(engine, chosen, &action, force, global).await?;
        }
        Command::Retry { chosen, new_id, force, .. } => {
            change(engine, chosen, &TaskAction::Retry { new_id }, force, global).await?
        }
        Command::Check { chosen } => change(engine, chosen, &TaskAction::Check, false, global).await?,
        Command::Cancel { chosen } => change(engine, chosen, &TaskAction::Cancel, false, global).await?,
    }
    Ok(Exit::Done)
}

async fn correction(gateway: &Gateway, ids: &[TaskId], file: &Path) -> Result<Request> {
    let [id] = ids else { return Err(Error::invalid("a corrected document is for one task; give one ID")) };
    let bytes = read_bytes(file).map_err(Error::io(format!("read {}", label(file))))?;
    Request::correction(gateway, *id, &bytes, None).await.map_err(|error| error.in_file(&label(file)))
}

async fn change(
    engine: &Engine,
    chosen: Choice<TaskId, TaskFilter>,
    action: &TaskAction,
    force: bool,
    global: &Global,
) -> Result<()> {
    let (selection, actor) = chosen.selection(global)?;
    let report = act_on_tasks(&engine.gateway, actor.as_ref(), &selection, action, force).await?;
    output::passed_over(report.passed_over, "task", report.objection.as_deref());
    let [_, verb] = action.verbs();
    let marked = (report.marked > 0).then(|| format!(", {} of them marked as a possible duplicate", report.marked));
    let (tasks, marked) = (
        counted(report.changed.len() + if actor.is_none() { report.under_way.len() } else { 0 }, "task"),
        marked.unwrap_or_default(),
    );
    if actor.is_none() {
        return Err(unconfirmed(format_args!("{tasks} would be {verb}{marked}"), report.confirmation));
    }
    if global.json {
        for id in report.changed.iter().chain(&report.under_way) {
            output::json(&TaskView::load(&engine.gateway, *id, Detail::Full).await?);
        }
    } else {
        output::result(format_args!("{tasks} {verb}{marked}{}", report.caveats()));
    }
    if report.changed.len() > report.held && !matches!(action, TaskAction::Cancel | TaskAction::Check) {
        output::note("a running gateway sends them now; otherwise use `edsn-gateway run`");
    }
    Ok(())
}
