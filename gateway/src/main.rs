//! Sends EDSN messages durably, by EDSN's retry rules.
//!
//! Arrows point one way: `cli` -> `server` -> `api` and `console` -> `operations` -> `engine` -> `delivery` -> `store`.

mod api;
mod cached;
mod cli;
mod config;
mod console;
mod credentials;
mod delivery;
mod digest;
mod disk;
mod engine;
mod error;
mod gateway;
mod id;
mod meter;
mod operations;
mod secret;
mod server;
mod store;
mod table;
mod time;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    cli::run().await
}
