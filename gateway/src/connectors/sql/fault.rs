//! What went wrong with a database, whether it will pass, and what to do about it.

use tokio_postgres::error::{DbError, SqlState};

use crate::config::postgres_cause;

pub enum Fault {
    Postgres(tokio_postgres::Error),
    /// No answer within the time-out.
    Silence,
    /// In the profile or its secrets. It holds the remedy.
    Mistake(String),
    /// The gateway's own store did not take a change.
    Store(String),
    /// Under this key of the profile.
    In(&'static str, Box<Fault>),
}

impl Fault {
    pub fn under(self, key: &'static str) -> Self {
        Self::In(key, self.into())
    }

    pub fn refusal(&self) -> Option<&DbError> {
        match self {
            Self::Postgres(error) => error.as_db_error(),
            Self::In(_, fault) => fault.refusal(),
            _ => None,
        }
    }

    /// Whether the server refused one statement, and can go on with the next at once.
    pub fn is_of_statement(&self) -> bool {
        self.refusal().is_some_and(|refusal| !matches!(class(refusal), "08" | "57"))
    }

    pub fn is_passing(&self) -> bool {
        match (self, self.refusal()) {
            (_, Some(refusal)) => {
                // Connection, rolled back, resources, shutdown or time-out, and the server's disk.
                matches!(class(refusal), "08" | "40" | "53" | "57" | "58")
                    || [SqlState::LOCK_NOT_AVAILABLE, SqlState::READ_ONLY_SQL_TRANSACTION].contains(refusal.code())
            }
            (Self::Postgres(error), _) => !is_of_login(error),
            (Self::In(_, fault), _) => fault.is_passing(),
            (Self::Mistake(_), _) => false,
            (Self::Silence | Self::Store(_), _) => true,
        }
    }

    /// With the server's own words, which may quote a value.
    pub fn in_full(&self) -> String {
        self.text(|refusal| refusal.message())
    }

    pub fn for_log(&self) -> String {
        self.text(|refusal| match class(refusal) {
            _ if refusal.routine() == Some("exec_stmt_raise") => "a function or trigger raised an error",
            "08" | "0A" | "21" | "23" | "25" | "28" | "3D" | "3F" | "40" | "42" | "53" | "55" | "57" => {
                refusal.message()
            }
            "22" => "a value does not fit",
            _ => "the server refused it",
        })
    }

    fn text(&self, words: fn(&DbError) -> &str) -> String {
        match self {
            Self::Postgres(error) => match error.as_db_error() {
                Some(refusal) => {
                    let words = words(refusal).replace(char::is_control, " ");
                    format!("{words:.300} (SQLSTATE {}); {}", refusal.code().code(), remedy(refusal))
                }
                None if is_of_login(error) => format!("{}; {LOGIN_REMEDY}", postgres_cause(error)),
                None => format!("{}; check the url, `ca` and that the server runs", postgres_cause(error)),
            },
            Self::Silence => "no answer in time; check the server, or raise `timeout`".into(),
            Self::Mistake(cause) | Self::Store(cause) => cause.clone(),
            Self::In(key, fault) => format!("`{key}` fails: {}", fault.text(words)),
        }
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(error)
    }
}

const LOGIN_REMEDY: &str = "check the user in the url, and password_env or password_file";

fn class(refusal: &DbError) -> &str {
    refusal.code().code().get(..2).unwrap_or_default()
}

/// The library tells its own kinds of error apart only in words.
fn is_of_login(error: &tokio_postgres::Error) -> bool {
    matches!(&*error.to_string(), "invalid configuration" | "authentication error")
}

fn remedy(refusal: &DbError) -> &'static str {
    match (class(refusal), refusal.code().code()) {
        ("28", _) => LOGIN_REMEDY,
        ("3D", _) => "check the database's name in the url",
        (_, "42501") => "grant the user that right",
        (_, "42P18" | "42725") => "give the value a type, as in :name::text",
        (_, "25006") => "only `done` and a route may write, and only on the primary server",
        (_, "57014") => "make the statement faster, or raise `timeout`",
        (_, "55P03") | ("40", _) => "another transaction was in the way",
        ("42" | "0A" | "3F", _) => "correct the SQL in the profile",
        ("22" | "23", _) => "correct the data or the SQL",
        _ => "see the database's log",
    }
}
