//! The `edsn-simulator` command.

mod conformance;
mod serve;
mod tls_folder;

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use clap::Parser;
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
    Conformance(conformance::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    let ended = match Command::parse() {
        Command::Serve(options) => {
            start_logging();
            serve::run(*options).await.map(|()| ExitCode::SUCCESS)
        }
        Command::Conformance(options) => conformance::run(options).await,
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
