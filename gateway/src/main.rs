//! Sends EDSN messages durably, by EDSN's retry rules.
//!
//! No module imports from one above it in `docs/architecture.md`.

mod admin;
mod cached;
mod cli;
mod config;
mod connectors;
mod disk;
mod error;
mod gateway;
mod http;
mod hub;
mod jobs;
mod model;
mod polling;
mod profiles;
mod queue;
mod requests;
mod store;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    cli::run().await
}
