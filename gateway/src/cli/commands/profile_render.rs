//! `profiles render`: prints what each route would send.

use clap::Args;
use jiff::Timestamp;
use serde::Serialize;

use super::jobs::JobInput;
use crate::admin::{RouteView, Trial, rehearse};
use crate::cli::render::{job_text, output};
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::error::Result;
use crate::model::{JobState, RouteState, time};
use crate::profiles::Sent;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    input: JobInput,
    /// As if it were this time
    #[arg(long, value_name = "TIME", value_parser = time::parse_future)]
    now: Option<Timestamp>,
}

#[derive(Serialize)]
struct Rendered<'a> {
    #[serde(flatten)]
    route: &'a RouteView,
    sends: Vec<Send>,
}

#[derive(Serialize)]
struct Send {
    address: Option<String>,
    content: String,
}

pub async fn run(global: &Global, Arguments { input, now }: Arguments) -> Result<Exit> {
    let (Setup { config, catalogue }, (answers, silent)) = (Setup::optional(global)?, Default::default());
    let (now, script) = (now.unwrap_or_else(Timestamp::now), global.simulate.clone().unwrap_or_default());
    let trial = Trial { offer: input.offer()?, profile: input.profile, now, script, answers, silent };
    let rehearsed = rehearse(config, catalogue, trial).await?;
    for (route, sent) in rehearsed.job.routes.iter().zip(&rehearsed.sent) {
        output::either(global.json, &Rendered { route, sends: sent.iter().zip(0..).map(Send::of).collect() }, text);
    }
    rehearsed.job.error.iter().for_each(output::error);
    output::note("nothing was sent; the hub's replies are the simulator's");
    let has_failed = rehearsed.job.routes.iter().any(|route| route.state == RouteState::Error);
    Ok(if has_failed || rehearsed.job.state != JobState::Success { Exit::Failed } else { Exit::Done })
}

fn text(Rendered { route, sends }: &Rendered) -> String {
    let parts = sends.iter().flat_map(|send| send.address.iter().chain([&send.content]));
    parts.fold(job_text::route(route), |text, part| format!("{text}\n\n{}", part.trim_end())) + "\n"
}

impl Send {
    fn of((sent, index): (&Sent, usize)) -> Self {
        let header = sent.header.as_deref().filter(|_| index == 0);
        let bytes = if sent.appends { sent.payload.as_addition(header) } else { sent.payload.readable() };
        Self { address: sent.address.clone(), content: String::from_utf8_lossy(&bytes).into_owned() }
    }
}
