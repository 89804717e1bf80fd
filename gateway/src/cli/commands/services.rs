//! `status`, and `services`: list, pause and resume.

use clap::Subcommand;

use crate::admin::{Overview, ServiceView, pause, resume};
use crate::cli::render::output;
use crate::cli::setup::{Setup, read_profiles_unless_served};
use crate::cli::{Exit, Global};
use crate::connectors::CONNECTORS;
use crate::error::{Error, Result};
use crate::model::time;
use crate::profiles::Engine;
use crate::queue::TryWrite;

#[derive(Subcommand)]
pub enum Command {
    /// List the services with their health
    List,
    /// Start no attempts until it is resumed. Tasks are still accepted
    Pause {
        /// Without a name: all services, and all jobs
        name: Option<String>,
        /// When it ends by itself: a time, or a duration such as 2h
        #[arg(long, value_name = "TIME")]
        until: Option<String>,
    },
    /// End a pause
    Resume {
        /// Without a name: the pause of everything or, if there is none, every service's
        name: Option<String>,
    },
}

pub async fn run(global: &Global, command: Command) -> Result<Exit> {
    let gateway = &Setup::required(global)?.open().await?;
    let name = match command {
        Command::List => None,
        Command::Pause { name, until } => {
            let until = until.as_deref().map(time::parse_future).transpose().map_err(Error::invalid)?;
            pause(gateway, &global.actor(), name.as_deref(), until).await.map(|()| name)?
        }
        Command::Resume { name } => resume(gateway, &global.actor(), name.as_deref()).await.map(|()| name)?,
    };
    let mut views = ServiceView::all(gateway).await?;
    views.retain(|view| name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(&view.service)));
    if global.json {
        views.iter().for_each(output::json);
        return Ok(Exit::Done);
    }
    let row = |ServiceView { service, state, waiting, errors, detail, .. }: ServiceView| {
        [service, state.to_string(), waiting.to_string(), errors.to_string(), detail.unwrap_or_default()]
    };
    let heading = ["SERVICE", "STATE", "WAITING", "ERRORS", ""].map(String::from);
    output::table(&[heading].into_iter().chain(views.into_iter().map(row)).collect::<Vec<_>>());
    Ok(Exit::Done)
}

pub async fn status(global: &Global) -> Result<Exit> {
    let engine = Engine::new(Setup::required(global)?.open().await?, CONNECTORS);
    // If this fails, the overview says why.
    if engine.gateway.writer.run(TryWrite).await.is_ok() {
        read_profiles_unless_served(&engine).await?;
    }
    let overview = Overview::load(&engine).await?;
    output::either(global.json, &overview, |overview| {
        let concerns = overview.concerns.iter().map(|concern| format!("{}\n    {}", concern.summary, concern.remedy));
        concerns.reduce(|all, one| format!("{all}\n{one}")).unwrap_or_else(|| "nothing needs attention".into())
    });
    Ok(Exit::Done)
}
