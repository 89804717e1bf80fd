//! FTP and FTPS, as a route and as an input.

mod input;
mod names;
mod remote;
mod route;
mod session;
mod tickets;

pub use input::FtpInput;
pub use route::FtpRoute;

const SCHEMES: [(&str, u16); 2] = [("ftp", 21), ("ftps", 21)];
