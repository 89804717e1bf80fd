//! What the parts of a profile need while it is being read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use edsn_schemas::{Catalogue, Charset, Operation, decode_text};

use super::connector::Connectors;
use super::dictionary::Dictionary;
use super::expression::{Escape, Expression, Names, Source, Sources, Template};
use super::section::{At, Section};
use crate::config::{Config, Secret};
use crate::model::{Name, Problem};

const MAX_INCLUDE_DEPTH: usize = 16;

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
    /// The poll that does so, and its party.
    pub poll: Option<(Arc<Operation>, Name)>,
    /// Where templates and tables are read from. Without it, `templates` has them all.
    pub folder: Option<&'a Path>,
    pub templates: BTreeMap<String, String>,
}

impl<'a> Loader<'a> {
    pub fn new(config: &'a Config, catalogue: &'a Catalogue, connectors: Connectors) -> Self {
        Self {
            config,
            catalogue,
            connectors,
            names: Names::default(),
            dictionary: Dictionary::default(),
            secrets: Vec::new(),
            callees: Vec::new(),
            queues: Vec::new(),
            poll: None,
            folder: None,
            templates: BTreeMap::new(),
        }
    }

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
        let source = Source::new(&name.value, &self.file(&name.value, None, |cause| name.problem(cause))?);
        let (escape, mut sources) = (Escape::for_file(&source.name, &source.text), vec![source]);
        self.add_included(&mut sources, &mut vec![0])?;
        Template::link(Sources(sources), escape, &self.names).map_err(|problem| {
            let file = self.place_of(problem.file.as_deref().unwrap_or(&name.value));
            problem.in_file(file.display())
        })
    }

    /// The text of a file beside the profile, which becomes part of its version.
    pub fn file(
        &mut self,
        name: &str,
        charset: Option<Charset>,
        refusal: impl Fn(String) -> Problem,
    ) -> Result<String, Problem> {
        let file = self.place_of(name);
        if self.folder.is_some() {
            let unreadable =
                |error| refusal(format!("cannot read {}: {error}; put it beside the profile", file.display()));
            let (bytes, located) =
                (std::fs::read(&file).map_err(unreadable)?, |error| Problem::from(error).in_file(file.display()));
            let bytes = Charset::apply(charset, &bytes).map_err(located)?;
            self.templates.insert(name.to_owned(), decode_text(&bytes).map_err(located)?.into_owned());
        }
        self.templates.get(name).cloned().ok_or_else(|| refusal(format!("{name} was not stored")))
    }

    pub fn place_of(&self, name: &str) -> PathBuf {
        self.folder.unwrap_or(Path::new("")).join(name)
    }

    /// Adds what the last file of `chain` uses, and so on. Each file there is used by the one before it.
    fn add_included(&mut self, sources: &mut Vec<Source>, chain: &mut Vec<usize>) -> Result<(), Problem> {
        let user = &sources[chain[chain.len() - 1]];
        let place = self.place_of(&user.name);
        for (name, line) in user.uses().map_err(|problem| problem.in_file(place.display()))? {
            let refusal = |cause| Problem::on_line(line, cause).in_file(place.display());
            match sources.iter().position(|known| known.name == name) {
                Some(known) if !chain.contains(&known) => {}
                None if chain.len() < MAX_INCLUDE_DEPTH => {
                    chain.push(sources.len());
                    sources.push(Source::new(&name, &self.file(&name, None, refusal)?));
                    self.add_included(sources, chain)?;
                    chain.pop();
                }
                _ => {
                    return Err(refusal(format!(
                        "{name} would include itself, or lie over {MAX_INCLUDE_DEPTH} deep; use a macro"
                    )));
                }
            }
        }
        Ok(())
    }

    /// The poll that `operation` and `service` name.
    pub fn poll_operation(&self, section: &mut Section) -> Result<At<Arc<Operation>>, Problem> {
        let (name, service) = (section.require::<String>("operation")?, section.get::<String>("service")?);
        let operation =
            self.catalogue.operation(&name.value, service.as_deref()).map_err(|error| name.problem(error))?;
        if !operation.is_poll() {
            return Err(name.problem("this is not a poll; use one that `operations` lists as such, like GainResult"));
        }
        Ok(name.holding(operation))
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
