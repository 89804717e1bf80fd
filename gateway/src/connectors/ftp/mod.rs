//! FTP and FTPS, for the input and the route.

mod names;
mod session;
mod tickets;

pub use session::Ftp;
