//! FTP and FTPS, for the input and the route.

mod names;
mod session;
mod tickets;

pub use names::{name_of, text_of};
pub use session::{Session, unless_refused};

pub const SCHEMES: [(&str, u16); 2] = [("ftp", 21), ("ftps", 21)];
