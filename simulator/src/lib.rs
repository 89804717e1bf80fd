//! A local stand-in for the EDSN hub. It fails on demand, and its ledger shows whether a request
//! took effect once, twice or never.
//!
//! ```
//! use edsn_schemas::{Catalogue, Party, Stamp, soap};
//! use edsn_simulator::{Effect, Simulator};
//! use tokio::io::{AsyncReadExt, AsyncWriteExt};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // The first request takes effect, but its reply is lost.
//! let simulator = Simulator::builder().script("fault:6, ok".parse()?).start().await?;
//!
//! // Your client goes here, pointed at `simulator.url()`. This one sends the same move-in twice.
//! let move_in = Catalogue::bundled().operation("MoveIn", None)?;
//! let mut message = move_in.request().sample();
//! Stamp::new(&Party::example()).apply(move_in.request(), &mut message);
//! let (path, action, body) = (move_in.path(), move_in.soap_action(), soap::envelope(&message));
//! let head = format!("POST {path} HTTP/1.0\r\nSOAPAction: {action}\r\nContent-Length: {}", body.len());
//! for expected in ["End of session", "<Dossier>"] {
//!     let mut stream = tokio::net::TcpStream::connect(simulator.address()).await?;
//!     stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
//!     let mut answer = String::new();
//!     stream.read_to_string(&mut answer).await?;
//!     assert!(answer.contains(expected));
//! }
//!
//! let ledger = simulator.ledger();
//! assert_eq!(ledger.effects(), 1);
//! assert_eq!(ledger.entries[1].effect, Effect::Replayed);
//! # Ok(())
//! # }
//! ```

mod book;
mod builder;
mod certificates;
mod chaos;
pub mod conformance;
mod hub;
mod ledger;
mod market;
mod packed;
mod saved;
mod scenario;
mod script;
mod server;
mod sessions;
mod simulator;
mod tally;

pub use builder::{Builder, StartError};
pub use certificates::{Authority, CertificateError, Identity};
pub use chaos::{Chaos, ChaosError};
pub use ledger::{Effect, Entry, Ledger, Totals, Violation};
pub use market::{
    Ean, Facts, Pending, PostalAddress, Product, QueueError, Queued, Register, RegisterError, Registered,
};
pub use scenario::{Scenario, ScenarioError};
pub use script::{Script, ScriptError, Step};
pub use simulator::Simulator;
