//! `processes`: list and show.

use clap::Subcommand;

use crate::admin::{ProcessView, ResultView};
use crate::cli::listing::Listing;
use crate::cli::render::{output, task_text};
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::error::Result;
use crate::hub::Detail;
use crate::model::{counted, time};
use crate::store::ProcessFilter;

#[derive(Subcommand)]
pub enum Command {
    /// List processes, oldest first
    List {
        #[command(flatten)]
        listing: Listing,
        #[command(flatten)]
        filter: ProcessFilter,
    },
    /// Show a process with its CorrelationIDs and messages
    Show {
        /// Its ID or name; or its dossier, reference, EAN or CorrelationID
        id: String,
    },
}

pub async fn run(global: &Global, command: Command) -> Result<Exit> {
    let gateway = &Setup::required(global)?.open().await?;
    match command {
        Command::List { listing, filter } => {
            let print = async |process| {
                let view = ProcessView::of(gateway, process, Detail::Summary).await?;
                output::either(global.json, &view, line);
                Ok(())
            };
            listing.each("process", async |page| gateway.store.processes(&filter, page).await, print).await?;
        }
        Command::Show { id } => {
            output::either(global.json, &ProcessView::load(gateway, &id, Detail::Full).await?, story)
        }
    }
    Ok(Exit::Done)
}

fn line(process: &ProcessView) -> String {
    let ean = process.ean().unwrap_or("-");
    let remarks = [
        process.name.as_ref().map(ToString::to_string),
        Some(counted(process.tasks.len(), "task")),
        (!process.results.is_empty()).then(|| counted(process.results.len(), "polled item")),
        process.correlation_id.as_ref().map(|id| format!("CorrelationID {id}")),
        process.held_by.map(|task| format!("held back by {task}")),
    ];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let state = if process.unfinished_tasks > 0 { "open" } else { "idle" };
    format!("{}  {}  {state}  {ean:18}  {remarks}", process.id, time::display(process.created_at))
}

fn story(process: &ProcessView) -> String {
    let facts = [
        ("process", Some(process.id.to_string())),
        ("name", process.name.as_ref().map(ToString::to_string)),
        ("party", Some(process.party.to_string())),
        ("dossier", process.dossiers.iter().cloned().reduce(|all, one| format!("{all}, {one}"))),
        ("held back by", process.held_by.map(|task| format!("{task}, which is in error; retry or cancel it"))),
    ];
    let correlations = process.correlations.iter().map(|change| {
        let since = time::display(change.received_at);
        ("CorrelationID", Some(format!("{} since {since}, from {}", change.correlation_id, change.task)))
    });
    let tasks = process.tasks.iter().map(|task| {
        let lines = [task_text::line(task)].into_iter().chain(task.attempts.iter().map(task_text::attempt));
        (task.created_at, format!("\n{}", lines.collect::<Vec<_>>().join("\n")))
    });
    let mut messages: Vec<_> = tasks.chain(process.results.iter().map(|one| (one.received_at, result(one)))).collect();
    messages.sort_by_key(|(time, _)| *time);
    let messages = messages.into_iter().map(|(_, text)| text);
    task_text::facts_text(facts.into_iter().chain(correlations)).chain(messages).collect::<Vec<_>>().join("\n")
}

fn result(result: &ResultView) -> String {
    let ResultView { poll, operation, subject, .. } = result;
    let remarks = result.rejections.iter().map(ToString::to_string).chain(result.job.map(|job| job.to_string()));
    let (time, ean) = (time::display(result.received_at), subject.ean.as_deref().unwrap_or("-"));
    format!("\n{poll}  {time}  polled    {operation:16}  {ean:18}  {}", remarks.collect::<Vec<_>>().join("; "))
}
