//! What the parts of a profile need while it is being read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use edsn_schemas::{Catalogue, decode_text};

use super::connector::Connectors;
use super::dictionary::Dictionary;
use super::expression::{Escape, Expression, Names, Template};
use super::section::{At, Section};
use crate::config::{Config, Secret};
use crate::model::{Name, Problem};

pub struct Loader<'a> {
    pub config: &'a Config,
    pub catalogue: &'a Catalogue,
    pub connectors: Connectors,
    pub names: Names,
    pub dictionary: Dictionary,
    pub secrets: Vec<Secret>,
    /// The profiles that message routes name.
    pub callees: Vec<At<Name>>,
    /// The hub queues that its input reads.
    pub queues: Vec<At<String>>,
    /// Where templates are read from. Without it, `templates` has them all.
    pub folder: Option<&'a Path>,
    pub templates: BTreeMap<String, String>,
}

impl Loader<'_> {
    pub fn expression(&self, source: &At<String>) -> Result<Expression, Problem> {
        Expression::compile(&source.value, &self.names).map_err(|problem| source.problem(problem.message))
    }

    /// The expression under `name`. A bare number, Boolean or date stands for itself.
    pub fn assignment(&self, section: &mut Section, name: &str) -> Result<At<Expression>, Problem> {
        let given = section.require::<toml::Value>(name)?;
        let source = match &given.value {
            toml::Value::String(source) => source.clone(),
            // Jinja would subtract the month and the day from the year.
            toml::Value::Datetime(date) => format!("'{date}'"),
            _ => given.source.clone(),
        };
        Ok(given.holding(self.expression(&given.holding(source))?))
    }

    /// A template that stands in the profile itself.
    pub fn inline(&self, source: &At<String>, escape: Escape) -> Result<Template, Problem> {
        let name = format!("the profile's line {}", source.line());
        Template::compile(&name, &source.value, escape, &self.names).map_err(|problem| source.problem(problem.message))
    }

    pub fn template(&mut self, name: &At<String>) -> Result<Template, Problem> {
        let file = self.folder.unwrap_or(Path::new("")).join(&name.value);
        if self.folder.is_some() {
            let unreadable =
                |error| name.problem(format!("cannot read {}: {error}; put it beside the profile", file.display()));
            let bytes = std::fs::read(&file).map_err(unreadable)?;
            let text = decode_text(&bytes).map_err(|error| Problem::from(error).in_file(file.display()))?;
            self.templates.insert(name.value.clone(), text.into_owned());
        }
        let source = self.templates.get(&name.value).ok_or_else(|| name.problem("the template was not stored"))?;
        let compiled = Template::compile(&name.value, source, Escape::for_file(&name.value, source), &self.names);
        compiled.map_err(|problem| problem.in_file(file.display()))
    }

    /// Relative to `gateway.toml`.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.config.path(path.as_ref())
    }

    /// Notes a secret, so that `check` can see whether it is there.
    pub fn secret(&mut self, variable: Option<String>, file: Option<PathBuf>) -> Option<Secret> {
        let secret = Secret::from_keys(variable, file.map(|file| self.path(file)));
        self.secrets.extend(secret.clone());
        secret
    }
}
