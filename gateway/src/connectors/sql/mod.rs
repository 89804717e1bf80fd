//! What the `sql` input and route share: a PostgreSQL database, statements with named values, and those values.

mod database;
mod fault;
mod statement;
mod value;

pub use database::{Database, Session};
pub use fault::Fault;
pub use statement::NamedStatement;
pub use value::{Members, Parameter};
