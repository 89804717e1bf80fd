//! A profile, compiled from its text.

mod dictionary;
mod loader;
mod route;
mod section;

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::Path;

pub use dictionary::Dictionary;
use edsn_schemas::Catalogue;
pub use loader::Loader;
pub use route::Route;
pub use section::{At, Section};

use super::connectors::Input;
use super::expression::{Expression, Names};
use super::mapping::Mapping;
use crate::config::Config;
use crate::digest::digest;
use crate::error::Problem;
use crate::id::Name;
use crate::secret::Secret;
use crate::store::{ProfileVersion, VersionId};

const MAX_ROUTES: usize = 200;

pub struct Profile {
    pub version: ProfileVersion,
    pub active: bool,
    pub error_when_suspended: bool,
    pub concurrency: usize,
    pub secrets: Vec<Secret>,
    pub(super) input: Input,
    pub(super) order_by: Option<Expression>,
    pub(super) dictionary: Dictionary,
    pub(super) mapping: Mapping,
    pub(super) routes: Vec<Route>,
    pub(super) callees: Vec<At<Name>>,
    pub(super) queues: Vec<At<String>>,
}

/// Where a profile's templates come from.
pub(super) enum Templates<'a> {
    Folder(&'a Path),
    Stored(BTreeMap<String, String>),
}

impl Profile {
    /// A problem without a file is in `text`.
    pub(super) fn compile(
        text: String,
        templates: Templates,
        config: &Config,
        catalogue: &Catalogue,
    ) -> Result<Self, Problem> {
        let (folder, templates) = match templates {
            Templates::Folder(folder) => (Some(folder), BTreeMap::new()),
            Templates::Stored(templates) => (None, templates),
        };
        let (names, dictionary) = (Names::default(), Dictionary::default());
        let mut loader = Loader {
            config,
            catalogue,
            names,
            dictionary,
            secrets: Vec::new(),
            callees: Vec::new(),
            queues: Vec::new(),
            folder,
            templates,
        };
        let mut root = Section::parse(&text)?;
        let active = root.get("active")?.unwrap_or(true);
        let error_when_suspended = root.get("error_when_suspended")?.unwrap_or(false);
        let concurrency = root.get::<NonZeroU16>("concurrency")?.map_or(32, |count| count.get().into());
        let (order_by, input, dictionary) = (root.take("order_by")?, root.table("input")?, root.table("dictionary")?);
        let (steps, route_sections) = (root.tables("mapping")?, root.tables("routes")?);
        root.finish()?;

        let input = Input::parse(input, &mut loader)?;
        if let Some(section) = dictionary {
            loader.dictionary = Dictionary::parse(section, &mut loader.names)?;
        }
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
        let Loader { dictionary, secrets, callees, queues, templates, .. } = loader;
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
            mapping,
            routes,
            callees,
            queues,
        })
    }

    pub fn input_type(&self) -> String {
        self.input.kind.to_string()
    }

    /// Each route's name or type, followed by its condition.
    pub fn route_labels(&self) -> Vec<String> {
        self.routes.iter().map(Route::label).collect()
    }
}
