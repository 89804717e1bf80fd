//! `profiles`: list, show, reload, suspend and activate; render and test.

use clap::Subcommand;

use super::{profile_render, profile_tests};
use crate::admin::{ProfileAction, ProfileView, act_on_profile, reload_all};
use crate::cli::render::output;
use crate::cli::render::task_text::facts_text;
use crate::cli::setup::{Setup, notice};
use crate::cli::{Exit, Global};
use crate::connectors::CONNECTORS;
use crate::error::Result;
use crate::model::{Change, Name, time};
use crate::profiles::Engine;

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Stored(StoredCommand),
    /// Print what each route would send for this input, and send nothing
    Render(profile_render::Arguments),
    /// Run the cases in the folder tests, beside the profiles. They touch nothing outside
    Test(profile_tests::Arguments),
}

#[derive(Subcommand)]
pub enum StoredCommand {
    /// List the profiles with their state, queue and health
    List,
    /// Show a profile with its routes
    Show { name: Name },
    /// Read the files again. Running gateways follow at once
    Reload,
    /// Queue a profile's jobs instead of starting them
    Suspend {
        name: Name,
        /// Begin at this time, or after this long
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
        /// End by itself at this time, or this long after it begins
        #[arg(long, value_name = "TIME")]
        until: Option<String>,
    },
    /// End a suspension, and start its queue
    Unsuspend { name: Name },
    /// Take input again
    Activate { name: Name },
    /// Refuse input
    Deactivate { name: Name },
}

pub async fn run(global: &Global, command: Command) -> Result<Exit> {
    match command {
        Command::Stored(command) => run_on_store(global, command).await,
        Command::Render(arguments) => profile_render::run(global, arguments).await,
        Command::Test(arguments) => profile_tests::run(global, arguments).await,
    }
}

async fn run_on_store(global: &Global, command: StoredCommand) -> Result<Exit> {
    let setup = Setup::required(global)?;
    let engine = &if matches!(command, StoredCommand::Reload) {
        Engine::new(setup.open().await?, CONNECTORS)
    } else {
        setup.engine().await?
    };
    let (name, action) = match command {
        StoredCommand::List => return list(engine, global.json).await,
        StoredCommand::Reload => return reload(engine, global).await,
        StoredCommand::Show { name } => (name, None),
        StoredCommand::Suspend { name, from, until } => {
            (name, Some(ProfileAction::suspend(from.as_deref(), until.as_deref(), true)?))
        }
        StoredCommand::Unsuspend { name } => (name, Some(ProfileAction::Unsuspend)),
        StoredCommand::Activate { name } => (name, Some(ProfileAction::Activate)),
        StoredCommand::Deactivate { name } => (name, Some(ProfileAction::Deactivate)),
    };
    if let Some(action) = action {
        act_on_profile(engine, &global.actor(), &name, action).await?;
    }
    output::either(global.json, &ProfileView::load(engine, &name).await?, if action.is_some() { line } else { story });
    Ok(Exit::Done)
}

async fn list(engine: &Engine, json: bool) -> Result<Exit> {
    let profiles = ProfileView::all(engine).await?;
    profiles.iter().for_each(|profile| output::either(json, profile, line));
    if profiles.is_empty() {
        output::note(format_args!("there are no profiles in {}", engine.gateway.config.profiles.display()));
    }
    Ok(Exit::Done)
}

async fn reload(engine: &Engine, global: &Global) -> Result<Exit> {
    let reloaded = reload_all(engine, &global.actor()).await?;
    for one in &reloaded {
        output::either(global.json, one, |one| format!("{:16}  {}", one.profile, one.change));
        match notice(one) {
            Some(notice) if one.change == Change::Refused => output::error(&notice),
            notice => notice.into_iter().for_each(output::warning),
        }
    }
    Ok(if reloaded.iter().any(|one| one.change == Change::Refused) { Exit::Refused } else { Exit::Done })
}

fn line(profile: &ProfileView) -> String {
    let queued = (profile.queued > 0).then(|| format!("{} queued", profile.queued));
    let remarks = [suspension(profile), queued, profile.input_problem.clone(), profile.notice.clone()];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let input = profile.input.as_deref().unwrap_or("-");
    format!("{:16}  {:9}  {input:8}  {remarks}", profile.name, profile.state).trim_end().to_owned()
}

fn story(profile: &ProfileView) -> String {
    let facts = [
        ("profile", Some(profile.name.to_string())),
        ("state", Some(profile.state.to_string())),
        ("suspension", suspension(profile)),
        ("queued", Some(profile.queued.to_string())),
        ("input", profile.input.clone()),
        ("input fails", profile.input_problem.clone()),
        ("version", profile.version.as_ref().map(ToString::to_string)),
        ("notice", profile.notice.clone()),
    ];
    let routes = profile.routes.iter().zip(1..).map(|(label, position)| format!("route {position:<8} {label}"));
    facts_text(facts).chain(routes).collect::<Vec<_>>().join("\n")
}

fn suspension(profile: &ProfileView) -> Option<String> {
    let suspension = profile.suspension.as_ref()?;
    let until = suspension.until.map(|until| format!(" until {}", time::display(until))).unwrap_or_default();
    let reason = suspension.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    Some(format!("suspended from {}{until}{reason}", time::display(suspension.from)))
}
