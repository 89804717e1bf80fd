//! The command line.

mod catalogue;
mod check;
mod documents;
mod init;
mod listing;
mod output;
mod processes;
mod run;
mod send;
mod setup;
mod task_text;
mod tasks;
mod validate;
mod waiting;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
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
}

#[derive(Subcommand)]
enum Command {
    /// Store requests, deliver them and print the results
    Send(send::Arguments),
    /// Work off what is pending, then exit
    Run(run::Arguments),
    /// Write a commented configuration
    Init,
    /// Test the configuration, schemas and certificates, sending nothing
    Check,
    /// List what the loaded WSDLs offer
    Operations,
    /// Print a valid request to start from
    Sample(catalogue::SampleArguments),
    /// Check requests against their schemas
    Validate(validate::Arguments),
    /// List, show, retry and cancel tasks
    #[command(subcommand)]
    Tasks(tasks::Command),
    /// List and show processes: messages that belong together
    #[command(subcommand)]
    Processes(processes::Command),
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
    let filter = EnvFilter::try_from_env("EDSN_LOG").unwrap_or_else(|_| EnvFilter::new("error,edsn_gateway=warn"));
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
        Command::Init => init::run(global),
        Command::Check => check::run(global),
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
