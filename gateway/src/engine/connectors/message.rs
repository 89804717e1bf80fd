//! The `message` route: starts a job of another profile.

use minijinja::Value;
use serde::Deserialize;

use super::{Content, Payload};
use crate::engine::draft::JobDraft;
use crate::engine::expression::{Expression, json};
use crate::engine::profile::{Loader, Section};
use crate::engine::{Engine, Offer};
use crate::error::{Error, Problem, Result};
use crate::id::{JobId, Name};
use crate::store::{Job, JobPhase, Variables};

const MAX_DEPTH: u8 = 16;

pub struct MessageRoute {
    profile: Name,
    pub mode: Mode,
    content: Content,
    variables: Vec<(String, Expression)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Asynchronous,
    Synchronous,
}

impl MessageRoute {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let callee = section.require::<Name>("profile")?;
        let profile = callee.value.clone();
        loader.callees.push(callee);
        let mut variables = Vec::new();
        if let Some(mut entries) = section.table("variables")? {
            for name in entries.keys() {
                variables.push((name.clone(), loader.assignment(&mut entries, &name)?.value));
            }
        }
        Ok(Self {
            profile,
            mode: section.get("mode")?.unwrap_or_default(),
            content: Content::parse(section, loader)?,
            variables,
        })
    }

    /// Any error but the store's is the route's.
    pub async fn start(
        &self,
        engine: &Engine,
        draft: &mut JobDraft<'_>,
        parent: &Job,
        scope: &Value,
        input: &Payload,
    ) -> Result<JobId> {
        let (name, waits) = (&self.profile, self.mode == Mode::Synchronous);
        if parent.depth + 1 >= MAX_DEPTH {
            return Err(Error::invalid(format!(
                "the chain of messages is at its depth limit of {MAX_DEPTH}; look for a loop"
            )));
        }
        let mut destination = engine.destination(name).await?.require_active()?;
        if let Some(drafted) = draft.changed_profile(name) {
            destination.status = drafted.clone();
        }
        if waits && destination.status.is_suspended(draft.now) {
            return Err(Error::invalid(format!("the profile {name} is suspended; retry this job afterwards")));
        }
        let payload = self.content.render(scope, input).map_err(Error::invalid)?;
        let value = |(name, expression): &(String, Expression)| {
            Ok((name.clone(), json::stored(name, &expression.evaluate(scope)?, &mut Default::default())?))
        };
        let given = self.variables.iter().map(value).collect::<Result<Variables, String>>().map_err(Error::invalid)?;
        let mut offer = Offer { given, ..Offer::input_of(parent, payload.bytes.clone()) };
        if !matches!(self.content, Content::Input) {
            (offer.format, offer.charset, offer.polled) = (payload.format(), payload.charset, None);
        }
        let mut new = destination.prepare(engine, &offer);
        if let Some(flaw) = new.flaw {
            return Err(Error::invalid(format!("the profile {name} cannot use this content: {flaw}")));
        }
        if waits && new.job.line.is_some() && new.job.line == parent.line {
            return Err(Error::invalid(
                "the new job would wait behind this one, which waits for it; make the route asynchronous",
            ));
        }
        (new.job.batch, new.job.depth) = (parent.batch, parent.depth + 1);
        new.job.restored = parent.restored;
        new.job.parent = waits.then(|| parent.link());
        destination.admit(new, draft).await
    }
}

/// `None` while the job has not ended.
pub fn outcome(child: &Job) -> Option<Result<(), String>> {
    match child.phase {
        JobPhase::Success => Some(Ok(())),
        JobPhase::Error => Some(Err(child.error.clone().unwrap_or_default())),
        JobPhase::Removed => Some(Err(format!("{} was removed from its queue", child.id))),
        _ => None,
    }
}
