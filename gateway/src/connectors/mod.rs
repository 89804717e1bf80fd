//! The inputs and routes that reach outside: one file or folder a type, behind one trait each.

mod endpoint;
mod file_server;
mod ftp;
mod inputs;
mod probe;
mod routes;
#[cfg(feature = "sftp")]
mod sftp;
mod sql;

use crate::profiles::Connectors;
pub use probe::probe;

pub const CONNECTORS: Connectors = Connectors { source: inputs::parse, outlet: routes::parse };
