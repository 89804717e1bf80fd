//! Sends EDSN messages durably, by EDSN's retry rules.
//!
//! Arrows point one way: `cli` -> `api` -> `operations` -> `engine` -> `delivery` -> `store`.

mod api;
mod cli;
mod config;
mod credentials;
mod delivery;
mod digest;
mod engine;
mod error;
mod gateway;
mod id;
mod operations;
mod store;
mod table;
mod time;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    cli::run().await
}
