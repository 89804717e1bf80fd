//! SFTP, for the input and the route.

mod host_keys;
mod login;
mod session;

pub use session::Sftp;
