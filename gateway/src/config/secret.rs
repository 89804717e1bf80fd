//! Secrets, which the configuration only points at.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Secret {
    Variable(String),
    File(PathBuf),
}

impl Secret {
    /// From a pair of keys such as `password_env` and `password_file`.
    pub fn from_keys(variable: Option<String>, file: Option<PathBuf>) -> Option<Self> {
        variable.map(Self::Variable).or(file.map(Self::File))
    }

    /// The error says where the secret was looked for, never what it is.
    pub fn reveal(&self) -> Result<String, String> {
        match self {
            Self::Variable(name) => std::env::var(name).map_err(|_| match is_plain_name(name) {
                true => format!("the variable {name} is not set; set it"),
                false => "a variable that is named is not set; give its name there, not the secret itself".into(),
            }),
            Self::File(path) => {
                let unreadable =
                    |error: &dyn std::fmt::Display| format!("cannot read the secret in {}: {error}", path.display());
                let bytes = std::fs::read(path).map_err(|error| unreadable(&error))?;
                let text = edsn_schemas::decode_text(&bytes).map_err(|error| unreadable(&error))?;
                Ok(text.trim_end_matches(['\r', '\n']).to_owned())
            }
        }
    }
}

/// Anything else may be a secret that was pasted in its place.
fn is_plain_name(name: &str) -> bool {
    name.chars().all(|letter| letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == '_')
}
