//! The inputs and routes that reach outside: one file or folder a type, behind one trait each.

mod endpoint;
mod ftp;
mod inputs;
mod routes;

use crate::profiles::Connectors;

pub const CONNECTORS: Connectors = Connectors { source: inputs::parse, outlet: routes::parse };
