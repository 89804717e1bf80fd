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
    // Each group frees much, on other threads than made it. Keeping that for a second takes a third more memory.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    cli::run().await
}
