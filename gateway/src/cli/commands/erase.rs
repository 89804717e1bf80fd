//! `erase`.

use crate::admin::{Erasure, erase};
use crate::cli::render::output;
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::error::{Error, Result};
use crate::model::{ConfirmationId, Ean};

#[derive(clap::Args)]
pub struct Arguments {
    ean: Ean,
    /// Go ahead. Without it, this only shows what would go
    #[arg(long)]
    yes: bool,
    /// Erase no more than the run without --yes has shown, by the ID that it printed
    #[arg(long, value_name = "ID", conflicts_with = "yes")]
    confirm: Option<ConfirmationId>,
}

pub async fn run(global: &Global, Arguments { ean, yes, confirm }: Arguments) -> Result<Exit> {
    let actor = (yes || confirm.is_some()).then(|| global.actor().confirming(confirm));
    let erasure = erase(&*Setup::required(global)?.open().await?, actor.as_ref(), &ean).await?;
    output::either(global.json, &erasure, text);
    erasure.require_finished()?;
    match erasure.confirmation {
        Some(id) => Err(Error::NotAllowed(format!(
            "nothing is erased yet; add --yes to go ahead, or --confirm {id} for only these"
        ))),
        None => Ok(Exit::Done),
    }
}

fn text(erasure: &Erasure) -> String {
    let ids = erasure.tasks.iter().map(ToString::to_string).chain(erasure.jobs.iter().map(ToString::to_string));
    let work = ids.map(|id| {
        if erasure.shared.contains(&id) { format!("  {id}  also holds other connections") } else { format!("  {id}") }
    });
    let list = |title: &str, lines: &[String]| {
        Vec::from_iter(
            lines.first().map(|_| title.into()).into_iter().chain(lines.iter().map(|line| format!("  {line}"))),
        )
    };
    let lines = [erasure.summary()].into_iter().chain(work).chain(list("Unfinished:", &erasure.unfinished));
    Vec::from_iter(lines.chain(list("Out of its reach:", &erasure.out_of_reach))).join("\n")
}
