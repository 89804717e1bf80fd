//! Log lines, on stderr.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(format: Format, level: Level) {
    let usual = format!("error,edsn_gateway={level}");
    let filter = EnvFilter::try_from_env("EDSN_LOG").unwrap_or_else(|_| EnvFilter::new(usual));
    // Its traces hold passwords and messages, and the input reports its failures.
    let filter = filter.add_directive("lapin=off".parse().expect("it is valid"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).with_target(false);
    match format {
        Format::Text => logs.with_ansi(stderr().is_terminal()).init(),
        Format::Json => logs.json().flatten_event(true).init(),
    }
}
