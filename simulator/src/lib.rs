//! A local stand-in for the EDSN hub. It fails on demand, and its ledger shows whether a request
//! took effect once, twice or never.
//!
//! ```
//! use edsn_simulator::Simulator;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let simulator = Simulator::builder().script("timeout-after, fault:6, ok".parse()?).start().await?;
//! println!("point the client at {}", simulator.url());
//!
//! for entry in simulator.ledger().entries {
//!     println!("{entry}");
//! }
//! # Ok(())
//! # }
//! ```

mod certificates;
mod hub;
mod ledger;
mod script;
mod server;
mod simulator;

pub use certificates::{Authority, CertificateError, Identity};
pub use ledger::{Effect, Entry, Ledger, Violation};
pub use script::{Script, ScriptError, Step};
pub use simulator::{Builder, Simulator, StartError};
