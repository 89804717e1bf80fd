//! Why an operation did not happen.

use http::StatusCode;

use crate::config::{ConfigError, CredentialError};
use crate::model::{AuditId, HubMove, Problem};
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
    /// It is allowed by force, although the hub may get a request twice.
    #[error("{0}; add --force to go ahead")]
    NeedsForce(String),
    #[error("this confirmation has been used, as {0} in the audit says")]
    Repeated(AuditId),
    /// A note about a source was made from a record that has changed since.
    #[error("another gateway has seen to it meanwhile")]
    Contested,
    #[error(
        "this store belongs to the hub at {} (for {}), and the configuration names {}. For another hub, such as live \
         after test, set `store` to a new store. If it is the same hub, run `edsn-gateway hub moved`",
        .0.from, .0.service, .0.to
    )]
    OtherHub(HubMove),
    /// `trace` says how to find what may have been stored.
    #[error(
        "it is not known whether this was stored ({cause}); before you repeat it, look for it{}",
        .trace.as_ref().map(|trace| format!(" with {trace}")).unwrap_or_default()
    )]
    InDoubt { cause: String, trace: Option<String> },
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Credentials(#[from] CredentialError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: std::io::Error },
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

    /// Whether trying again can help.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Store(StoreError::Unavailable(_)) | Self::InDoubt { .. })
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::Invalid(_) | Self::Config(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::KeyReused(_) | Self::NotAllowed(_) | Self::NeedsForce(_) | Self::Repeated(_) | Self::Contested => {
                StatusCode::CONFLICT
            }
            Self::NotFound { .. } => StatusCode::NOT_FOUND,
            Self::Store(_) | Self::InDoubt { .. } | Self::OtherHub(_) => StatusCode::SERVICE_UNAVAILABLE,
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

fn lines(problems: &[Problem]) -> String {
    problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n")
}
