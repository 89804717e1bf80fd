//! The command line.

mod attachments;
mod catalogue;
mod check;
mod choice;
mod documents;
mod init;
mod job_text;
mod jobs;
mod listing;
mod migrate;
mod output;
mod processes;
mod profiles;
mod report;
mod run;
mod send;
mod serve;
mod setup;
mod task_text;
mod tasks;
mod validate;
mod waiting;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use edsn_simulator::Script;
use tracing_subscriber::EnvFilter;

use crate::error::Result;
use crate::store::TaskState;

const EXIT_STATUSES: &str = "Exit status: 0 done; 1 something ended rejected or in error; \
                             2 refused, nothing stored; 3 still pending.";

/// Sends EDSN messages durably, by EDSN's retry rules.
#[derive(Parser)]
#[command(name = "edsn-gateway", version, after_help = EXIT_STATUSES)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct Global {
    /// The configuration [default: ./gateway.toml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
    /// Use a simulator in this process as the hub, and a separate store. SCRIPT is a step for each
    /// attempt, such as "timeout-after, fault:3*2, ok"
    #[arg(long, global = true, value_name = "SCRIPT", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    simulate: Option<Script>,
}

#[derive(Subcommand)]
enum Command {
    /// Store requests, deliver them and print the results
    Send(send::Arguments),
    /// Work off what is pending, then exit
    Run(run::Arguments),
    /// Run the profiles, deliver tasks and offer the HTTP API, until stopped
    Serve,
    /// Write a commented configuration and example profiles
    Init,
    /// Test the configuration, schemas, profiles and certificates, sending nothing
    Check,
    /// List what the loaded WSDLs offer
    Operations,
    /// Print a valid request to start from
    Sample(catalogue::SampleArguments),
    /// Check requests against their schemas
    Validate(validate::Arguments),
    /// List, show, retry and cancel tasks, and ask again for missing results
    #[command(subcommand)]
    Tasks(tasks::Command),
    /// List and show processes: messages that belong together
    #[command(subcommand)]
    Processes(processes::Command),
    /// Start, list, show, retry, restart and remove jobs
    #[command(subcommand)]
    Jobs(jobs::Command),
    /// List, reload, suspend and activate profiles
    #[command(subcommand)]
    Profiles(profiles::Command),
    /// Move a SQLite store into the empty PostgreSQL database that `store` names
    Migrate {
        /// The SQLite file. It cannot be used afterwards
        file: PathBuf,
    },
}

/// How a command ended. Of several results, the last in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done,
    Pending,
    Failed,
    Refused,
}

pub async fn run() -> ExitCode {
    let Cli { global, command } = Cli::parse();
    let usual = if matches!(command, Command::Serve) { "error,edsn_gateway=info" } else { "error,edsn_gateway=warn" };
    let filter = EnvFilter::try_from_env("EDSN_LOG").unwrap_or_else(|_| EnvFilter::new(usual));
    // Its traces hold passwords and messages, and the input reports its failures.
    let filter = filter.add_directive("lapin=off".parse().expect("it is valid"));
    let stderr_is_terminal = std::io::stderr().is_terminal();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(stderr_is_terminal)
        .with_target(false)
        .init();
    let exit = dispatch(&global, command).await.unwrap_or_else(|error| {
        output::error(&error);
        Exit::Refused
    });
    ExitCode::from(match exit {
        Exit::Done => 0,
        Exit::Failed => 1,
        Exit::Refused => 2,
        Exit::Pending => 3,
    })
}

async fn dispatch(global: &Global, command: Command) -> Result<Exit> {
    match command {
        Command::Send(arguments) => send::run(global, arguments).await,
        Command::Run(arguments) => run::run(global, arguments).await,
        Command::Serve => serve::run(global).await,
        Command::Jobs(command) => jobs::run(global, command).await,
        Command::Profiles(command) => profiles::run(global, command).await,
        Command::Init => init::run(global),
        Command::Check => check::run(global).await,
        Command::Migrate { file } => migrate::run(global, &file).await,
        Command::Operations => catalogue::operations(global),
        Command::Sample(arguments) => catalogue::sample(global, &arguments),
        Command::Processes(command) => processes::run(global, command).await,
        Command::Validate(arguments) => validate::run(global, &arguments),
        Command::Tasks(command) => tasks::run(global, command).await,
    }
}

impl From<TaskState> for Exit {
    fn from(state: TaskState) -> Self {
        match state {
            TaskState::Ready => Self::Done,
            TaskState::Pending => Self::Pending,
            TaskState::Rejected | TaskState::Error | TaskState::Cancelled => Self::Failed,
        }
    }
}
