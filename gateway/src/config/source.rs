//! Where settings come from, so that an error can point there.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::DEFAULT_FILE;
use super::file::ConfigFile;
use crate::model::Problem;

const PREFIX: &str = "EDSN_GATEWAY__";

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub Problem);

pub(super) trait Environment: Iterator<Item = (OsString, OsString)> {}
impl<T: Iterator<Item = (OsString, OsString)>> Environment for T {}

pub(super) struct Source {
    file: PathBuf,
    /// `None` when there is no file.
    text: Option<String>,
    variables: Vec<String>,
}

impl Source {
    pub(super) fn new(file: PathBuf, text: Option<String>) -> Self {
        Self { file, text, variables: Vec::new() }
    }

    pub(super) fn read(given: Option<&Path>) -> Result<Self, ConfigError> {
        let file = given.unwrap_or(Path::new(DEFAULT_FILE));
        let refuse = |problem: Problem| ConfigError(problem.in_file(file.display()));
        let text = match std::fs::read(file) {
            Ok(bytes) => Some(edsn_schemas::decode_text(&bytes).map_err(|error| refuse(error.into()))?.into_owned()),
            Err(error) if given.is_none() && error.kind() == std::io::ErrorKind::NotFound => None,
            Err(error) => return Err(refuse(Problem::new(format!("{error}; check the path after --config")))),
        };
        Ok(Self::new(file.to_owned(), text))
    }

    pub(super) fn require_present(&self) -> Result<(), ConfigError> {
        if self.text.is_some() || !self.variables.is_empty() {
            return Ok(());
        }
        Err(self.error(&[], "there is no such file here; write one with `edsn-gateway init`, or try --simulate"))
    }

    /// The file is first read alone, while errors still have a line.
    pub(super) fn parse(&mut self, environment: impl Environment) -> Result<ConfigFile, ConfigError> {
        let text = self.text.as_deref().unwrap_or_default();
        let located = |error: toml::de::Error| ConfigError(toml_problem(text, &error).in_file(self.file.display()));
        let mut file: ConfigFile = toml::from_str(text).map_err(located)?;
        let mut table: Table = toml::from_str(text).map_err(located)?;
        for (name, value) in environment {
            let (name, value) = (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned());
            let Some(keys) = name.strip_prefix(PREFIX) else { continue };
            let keys: Vec<_> = keys.split("__").collect();
            let mut with = |value| {
                set(&mut table, &keys, value);
                table.clone().try_into::<ConfigFile>()
            };
            // A variable is always text; where the key wants another type, it is read as TOML.
            let set = with(value.as_str().into()).or_else(|error| match value.parse() {
                Ok(typed) if error.message().starts_with("invalid type") => with(typed),
                _ => Err(error),
            });
            file = set.map_err(|error| ConfigError(Problem::new(error.message()).in_file(&name)))?;
            self.variables.push(name);
        }
        Ok(file)
    }

    /// Paths are relative to the file.
    pub(super) fn path(&self, path: &Path) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(path)
    }

    /// An error about the setting at `keys`, wherever that was given.
    pub(super) fn error(&self, keys: &[&str], cause: impl ToString) -> ConfigError {
        let variable = format!("{PREFIX}{}", keys.join("__"));
        let problem = Problem { path: (!keys.is_empty()).then(|| keys.join(".")), ..Problem::new(cause) };
        ConfigError(match self.variables.iter().find(|name| name.eq_ignore_ascii_case(&variable)) {
            Some(name) => problem.in_file(name),
            None => Problem { line: self.line_of(keys), ..problem }.in_file(self.file.display()),
        })
    }

    fn line_of(&self, keys: &[&str]) -> Option<u32> {
        let text = self.text.as_deref()?;
        let root = DeTable::parse(text).ok()?;
        let (last, parents) = keys.split_last()?;
        let table = parents.iter().try_fold(root.get_ref(), |table, key| table.get(*key)?.get_ref().as_table())?;
        Some(line_at(text, table.get_key_value(*last)?.0.span().start))
    }
}

/// Never quotes the line itself, which may hold a secret that does not belong there.
pub fn toml_problem(text: &str, error: &toml::de::Error) -> Problem {
    let Some(span) = error.span() else { return Problem::new(error.message()) };
    let key = DeTable::parse(text).ok().and_then(|root| key_of_value_at(root.get_ref(), span.start));
    Problem { path: key, ..Problem::on_line(line_at(text, span.start), error.message()) }
}

fn key_of_value_at(table: &DeTable, offset: usize) -> Option<String> {
    table.iter().find_map(|(key, value)| match value.get_ref() {
        DeValue::Table(inner) => key_of_value_at(inner, offset),
        DeValue::Array(items) => items.iter().find_map(|item| key_of_value_at(item.get_ref().as_table()?, offset)),
        _ => value.span().contains(&offset).then(|| key.get_ref().to_string()),
    })
}

pub fn line_at(text: &str, offset: usize) -> u32 {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() as u32 + 1
}

/// Variables are upper case, so a key matches in any case.
fn set(table: &mut Table, keys: &[&str], value: Value) {
    let Some((first, rest)) = keys.split_first() else { return };
    let key = table.keys().find(|key| key.eq_ignore_ascii_case(first)).cloned().unwrap_or_else(|| first.to_lowercase());
    if rest.is_empty() {
        table.insert(key, value);
        return;
    }
    let mut inner = table.remove(&key).and_then(|known| known.as_table().cloned()).unwrap_or_default();
    set(&mut inner, rest, value);
    table.insert(key, inner.into());
}
