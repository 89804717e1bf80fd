//! Something wrong in a user's input, with its place.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub path: Option<String>,
    pub message: String,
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
