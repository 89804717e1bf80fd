//! Where a store is.

use std::fmt;
use std::path::PathBuf;

use super::postgres::PostgresAddress;

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    File(PathBuf),
    Postgres(Box<PostgresAddress>),
}

/// Never shows a password.
impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Postgres(address) => address.fmt(formatter),
        }
    }
}
