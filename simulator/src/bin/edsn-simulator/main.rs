//! The `edsn-simulator` command.

mod serve;
mod tls_folder;

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

/// A local stand-in for the EDSN hub that fails on demand.
#[derive(Parser)]
#[command(name = "edsn-simulator", version)]
enum Command {
    /// Serve until Ctrl-C or SIGTERM. The first line of output is the URL
    Serve(serve::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    let Command::Serve(options) = Command::parse();
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).log_internal_errors(false);
    logs.with_writer(stderr).with_ansi(stderr().is_terminal()).init();
    match serve::run(options).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
