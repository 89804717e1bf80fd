//! The command line.

mod attachments;
mod choice;
mod commands;
mod documents;
mod listing;
mod logging;
mod render;
mod setup;
mod waiting;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};
use commands::{
    access, catalogue, check, erase, init, jobs, processes, profiles, run, send, serve, services, store, summaries,
    tasks, validate,
};
use edsn_simulator::Script;
use render::output;

use crate::admin::Actor;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::model::{BatchId, TaskState, time};
use crate::store::AuditFilter;

const EXIT_STATUSES: &str = "Exit status: 0 done; 1 something ended rejected or in error; \
                             2 refused, nothing stored; 3 still pending, or perhaps stored.";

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
    /// Why you do this, for the audit
    #[arg(long, global = true, value_name = "TEXT")]
    reason: Option<String>,
    /// How log lines are written
    #[arg(long, global = true, env = "EDSN_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: logging::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Store requests, deliver them and print the results
    Send(send::Arguments),
    /// Work off what is pending, then exit
    Run(run::Arguments),
    /// Run the profiles, deliver tasks and offer the HTTP API and the console, until stopped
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
    /// Show everything that was asked and answered about one connection
    Connection { ean: String },
    /// Show how far a batch is
    Batch { id: BatchId },
    /// List and show processes: messages that belong together
    #[command(subcommand)]
    Processes(processes::Command),
    /// Start, list, show, retry, restart and remove jobs
    #[command(subcommand)]
    Jobs(jobs::Command),
    /// List, reload, suspend, activate, render and test profiles
    #[command(subcommand)]
    Profiles(profiles::Command),
    /// Say what needs attention, with the remedies
    Status,
    /// List, pause and resume services
    #[command(subcommand)]
    Services(services::Command),
    /// Tell the store about its hub
    #[command(subcommand)]
    Hub(store::HubCommand),
    /// Add, list and revoke the tokens for the API and the console
    #[command(subcommand)]
    Tokens(access::Command),
    /// List what operators have done, oldest first
    Audit {
        #[command(flatten)]
        listing: listing::Listing,
        #[command(flatten)]
        filter: AuditFilter,
    },
    /// Copy the store to a new file, while gateways go on
    Backup { file: PathBuf },
    /// Make the store from a backup. It starts paused, with its unfinished work marked
    Restore { file: PathBuf },
    /// Purge now what the retention allows; `serve` does so by itself
    Purge,
    /// Remove what the store holds about one connection
    Erase(erase::Arguments),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: PathBuf },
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
    // Times in the arguments are read in the configuration's zone. A wrong configuration is reported later.
    if let Ok(config) = Config::load(Cli::parse().global.config.as_deref()) {
        time::use_zone(config.time_zone);
    }
    let Cli { global, command } = Cli::parse();
    let level = match command {
        Command::Serve => tracing::Level::INFO,
        // Their failures are their results.
        Command::Profiles(profiles::Command::Render(_) | profiles::Command::Test(_)) => tracing::Level::ERROR,
        _ => tracing::Level::WARN,
    };
    logging::start(global.log_format, level);
    let exit = dispatch(&global, command).await.unwrap_or_else(|error| {
        output::error(&error);
        if matches!(error, Error::InDoubt { .. }) { Exit::Pending } else { Exit::Refused }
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
        Command::Migrate { file } => store::migrate(global, &file).await,
        Command::Backup { file } => store::backup(global, &file).await,
        Command::Restore { file } => store::restore(global, &file).await,
        Command::Hub(command) => store::hub(global, command).await,
        Command::Connection { ean } => summaries::connection(global, &ean).await,
        Command::Batch { id } => summaries::batch(global, id).await,
        Command::Erase(arguments) => erase::run(global, arguments).await,
        Command::Purge => store::purge(global).await,
        Command::Status => services::status(global).await,
        Command::Services(command) => services::run(global, command).await,
        Command::Tokens(command) => access::tokens(global, command).await,
        Command::Audit { listing, filter } => access::audit(global, listing, filter).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "edsn-gateway", &mut script);
            output::verbatim(&String::from_utf8_lossy(&script));
            Ok(Exit::Done)
        }
        Command::Man { folder } => {
            let written =
                std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
            written.map(|()| Exit::Done).map_err(Error::io(format!("write to {}", folder.display())))
        }
        Command::Operations => catalogue::operations(global),
        Command::Sample(arguments) => catalogue::sample(global, &arguments),
        Command::Processes(command) => processes::run(global, command).await,
        Command::Validate(arguments) => validate::run(global, &arguments),
        Command::Tasks(command) => tasks::run(global, command).await,
    }
}

impl Global {
    fn actor(&self) -> Actor {
        let user = ["SUDO_USER", "USER", "USERNAME"].iter().find_map(|name| std::env::var(name).ok());
        Actor::new(format!("{} (command line)", user.as_deref().unwrap_or("unknown")), self.reason.clone())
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
