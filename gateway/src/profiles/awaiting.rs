//! The settings of an `await` route.

use std::sync::Arc;
use std::time::Duration;

use edsn_schemas::Operation;

use super::loader::Loader;
use super::route::{Route, one_named};
use super::section::{At, Section};
use crate::model::{Problem, RouteKind};

pub struct AwaitRoute {
    pub operation: At<Arc<Operation>>,
    /// The index of the `edsn` route whose requests it follows.
    pub of: usize,
    pub within: At<Duration>,
}

impl AwaitRoute {
    pub fn parse(section: &mut Section, loader: &Loader, earlier: &[Route]) -> Result<Self, Problem> {
        let operation = loader.poll_operation(section)?;
        let is_edsn = |index: &usize| earlier[*index].kind == RouteKind::Edsn;
        let of = match section.take::<toml::Value>("of")? {
            Some(name) => {
                let named = one_named(name.value.as_str().unwrap_or(&name.source), earlier);
                let named = named.map_err(|cause| name.problem(cause))?.filter(is_edsn);
                named.ok_or_else(|| name.problem("this is no edsn route; name the one that sends the request"))?
            }
            None => (0..earlier.len())
                .rfind(is_edsn)
                .ok_or_else(|| section.problem("await follows a request; put an edsn route before it"))?,
        };
        let within = section.require::<String>("within")?;
        let duration = humantime::parse_duration(&within.value)
            .map_err(|_| within.problem("this is not a duration; write it like \"2d\" or \"36h\""))?;
        Ok(Self { operation, of, within: within.holding(duration) })
    }
}
