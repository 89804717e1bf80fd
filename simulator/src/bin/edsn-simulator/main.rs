//! The `edsn-simulator` command.

mod conformance;
mod serve;
mod tls_folder;

use std::io::{IsTerminal, Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A local stand-in for the EDSN hub that fails on demand.
#[derive(Parser)]
#[command(name = "edsn-simulator", version)]
enum Command {
    /// Serve until Ctrl-C or SIGTERM. The first line of output is the URL
    Serve(Box<serve::Options>),
    /// Judge a client by EDSN's rules. Exits 1 when a case fails
    Conformance(Box<conformance::Options>),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: PathBuf },
}

#[tokio::main]
async fn main() -> ExitCode {
    let ended = match Command::parse() {
        Command::Serve(options) => {
            start_logging();
            serve::run(*options).await.map(|()| ExitCode::SUCCESS)
        }
        Command::Conformance(options) => conformance::run(*options).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "edsn-simulator", &mut script);
            stdout().write_all(&script).map(|()| ExitCode::SUCCESS).map_err(Into::into)
        }
        Command::Man { folder } => {
            let written =
                std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Command::command(), &folder));
            written
                .map(|()| ExitCode::SUCCESS)
                .map_err(|error| format!("cannot write to {}: {error}", folder.display()).into())
        }
    };
    ended.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}

fn start_logging() {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).log_internal_errors(false);
    logs.with_writer(stderr).with_ansi(stderr().is_terminal()).init();
}
