//! Profiles: reading them, which version is in force, and taking their input.

mod condition;
mod connector;
mod content;
mod dictionary;
mod edsn;
pub mod expression;
mod fail;
mod inlet;
mod intake;
mod loader;
mod mapping;
mod message;
mod profile;
mod registry;
mod route;
mod scope;
mod section;
pub mod tree;

pub use connector::{Action, Call, Connectors, Failure, InputKind, Outlet, Receipt, Source, retry_for};
pub use content::Payload;
pub use edsn::outcome_of_tasks;
pub use inlet::{Inlet, take_input};
pub use intake::{Offer, charset_of};
pub use loader::Loader;
pub use mapping::{Abort, ProfileCall};
pub use message::{Mode, outcome_of_callee};
pub use profile::Profile;
pub use registry::{Engine, Reloaded, read_profiles};
pub use scope::JobScope;
pub use section::{At, Section};
