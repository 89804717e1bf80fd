//! A profile, compiled from its text.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::Arc;

use edsn_schemas::{Catalogue, Operation};
use minijinja::Value;

use super::awaiting::AwaitRoute;
use super::connector::{Action, Connectors, Input};
use super::dictionary::Dictionary;
use super::expression::Expression;
use super::loader::Loader;
use super::mapping::Mapping;
use super::route::Route;
use super::section::{At, Section};
use super::targets::Sides;
use crate::config::{Config, Secret};
use crate::model::{Name, Problem, ProfileVersion, VersionId, digest, usual_concurrency};

const MAX_ROUTES: usize = 200;

pub struct Profile {
    pub version: ProfileVersion,
    pub active: bool,
    pub error_when_suspended: bool,
    pub concurrency: usize,
    pub secrets: Vec<Secret>,
    pub input: Input,
    pub order_by: Option<Expression>,
    pub dictionary: Dictionary,
    pub tables: Option<Value>,
    pub mapping: Mapping,
    pub routes: Vec<Route>,
    pub callees: Vec<At<Name>>,
    pub queues: Vec<At<String>>,
    /// What its input polls, and for which party.
    pub poll: Option<(Arc<Operation>, Name)>,
}

/// Where a profile's templates and tables come from.
pub enum Templates<'a> {
    Folder(&'a Path),
    Stored(BTreeMap<String, String>),
}

impl Profile {
    /// A problem without a file is in `text`.
    pub fn compile(
        text: String,
        templates: Templates,
        config: &Config,
        catalogue: &Catalogue,
        connectors: Connectors,
    ) -> Result<Self, Problem> {
        let (folder, templates) = match templates {
            Templates::Folder(folder) => (Some(folder), BTreeMap::new()),
            Templates::Stored(templates) => (None, templates),
        };
        let mut loader = Loader { folder, templates, ..Loader::new(config, catalogue, connectors) };
        let mut root = Section::parse(&text)?;
        let active = root.get("active")?.unwrap_or(true);
        let error_when_suspended = root.get("error_when_suspended")?.unwrap_or(false);
        let concurrency =
            root.get::<NonZeroU16>("concurrency")?.map_or(usual_concurrency(), |count| count.get().into());
        let (order_by, input, dictionary) = (root.take("order_by")?, root.table("input")?, root.table("dictionary")?);
        let (tables, steps, route_sections) = (root.table("tables")?, root.tables("mapping")?, root.tables("routes")?);
        root.finish()?;

        let input = Input::parse(input, &mut loader)?;
        if let Some(section) = dictionary {
            loader.dictionary = Dictionary::parse(section, &mut loader.names)?;
        }
        let tables = tables.map(|section| super::tables::parse(section, &mut loader)).transpose()?;
        let order_by = order_by.map(|source| loader.expression(&source)).transpose()?;
        let mapping = Mapping::parse(steps, &mut loader)?;
        loader.names.add_fields("routes", &[]);
        let mut routes = Vec::new();
        for section in route_sections {
            if routes.len() == MAX_ROUTES {
                return Err(section
                    .problem(format!("a profile has at most {MAX_ROUTES} routes; split it with a message route")));
            }
            routes.push(Route::parse(section, &mut loader, &routes)?);
        }
        let Loader { dictionary, secrets, callees, queues, poll, templates, .. } = loader;
        let id = VersionId(digest(serde_json::json!([text, templates]).to_string().as_bytes()));
        let version = ProfileVersion { id, text, templates };
        Ok(Self {
            version,
            active,
            error_when_suspended,
            concurrency,
            secrets,
            input,
            order_by,
            dictionary,
            tables,
            mapping,
            routes,
            callees,
            queues,
            poll,
        })
    }

    /// Each `await` for a poll that is not among these.
    pub fn unpolled(&self, polls: &[&str]) -> impl Iterator<Item = Problem> {
        self.routes.iter().filter_map(move |route| {
            let Action::Await(AwaitRoute { operation, .. }) = &route.action else { return None };
            let name = operation.value.name();
            let remedy = format!("add one whose input has type = \"poll\" and operation = \"{name}\"");
            (!polls.contains(&name))
                .then(|| operation.problem(format!("no profile polls {name}, so it would never come; {remedy}")))
        })
    }

    /// What the targets that it names find wrong with its input and routes.
    pub async fn check_at_targets(&self) -> Vec<String> {
        let mut causes = Vec::new();
        if let Some(source) = self.input.source.as_ref().filter(|_| self.input.has_target) {
            causes.extend(source.check().await.err().map(|cause| format!("its input: {cause}")));
        }
        for (route, position) in self.routes.iter().zip(1..) {
            if let Action::Outside(_, Sides { live, target: Some(_) }) = &route.action {
                causes.extend(live.check().await.err().map(|cause| format!("route {position}: {cause}")));
            }
        }
        causes
    }

    pub fn input_type(&self) -> String {
        self.input.kind.to_string()
    }

    /// Each route's name or type, followed by its condition.
    pub fn route_labels(&self) -> Vec<String> {
        self.routes.iter().map(Route::label).collect()
    }
}
