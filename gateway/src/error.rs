//! Why an operation did not happen.

use std::fmt;

use http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use crate::config::ConfigError;
use crate::credentials::CredentialError;
use crate::store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What the caller gave is wrong. Nothing was stored.
    #[error("{}", lines(.0))]
    Invalid(Vec<Problem>),
    #[error("{}", lines(.0))]
    KeyReused(Vec<Problem>),
    #[error("there is no {kind} {name:.300}")]
    NotFound { kind: &'static str, name: String },
    /// The request is well-formed, but what is stored does not allow it.
    #[error("{0}")]
    NotAllowed(String),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Credentials(#[from] CredentialError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: std::io::Error },
}

/// Something wrong in a user's input, with its place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct Problem {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub path: Option<String>,
    pub message: String,
}

impl Error {
    pub fn invalid(message: impl ToString) -> Self {
        Self::Invalid(vec![Problem::new(message)])
    }

    pub fn not_found(kind: &'static str, name: impl ToString) -> Self {
        Self::NotFound { kind, name: name.to_string() }
    }

    /// Says which file invalid input came from.
    pub fn in_file(self, file: &str) -> Self {
        match self {
            Self::Invalid(problems) => {
                Self::Invalid(problems.into_iter().map(|problem| problem.in_file(file)).collect())
            }
            other => other,
        }
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::Invalid(_) | Self::Config(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::KeyReused(_) | Self::NotAllowed(_) => StatusCode::CONFLICT,
            Self::NotFound { .. } => StatusCode::NOT_FOUND,
            Self::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Credentials(_) | Self::Io { .. } => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    pub fn io(action: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        |source| Self::Io { action: action.into(), source }
    }
}

impl From<edsn_schemas::LookupError> for Error {
    fn from(error: edsn_schemas::LookupError) -> Self {
        Self::invalid(error)
    }
}

impl Problem {
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }

    pub fn on_line(line: u32, message: impl ToString) -> Self {
        Self { line: Some(line).filter(|line| *line > 0), ..Self::new(message) }
    }

    pub fn in_file(self, file: impl ToString) -> Self {
        Self { file: Some(file.to_string()), ..self }
    }
}

impl From<edsn_schemas::SyntaxError> for Problem {
    fn from(error: edsn_schemas::SyntaxError) -> Self {
        Self::on_line(error.line, error.cause)
    }
}

impl From<edsn_schemas::Violation> for Problem {
    fn from(violation: edsn_schemas::Violation) -> Self {
        Self { path: Some(violation.path), ..Self::on_line(violation.line, violation.cause) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(formatter, "{file}:{line}: ")?,
            (Some(file), None) => write!(formatter, "{file}: ")?,
            (None, Some(line)) => write!(formatter, "line {line}: ")?,
            (None, None) => {}
        }
        self.path.iter().try_for_each(|path| write!(formatter, "{path}: "))?;
        formatter.write_str(&self.message)
    }
}

fn lines(problems: &[Problem]) -> String {
    problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n")
}
