//! The `message` route: starts a job of another profile.

use bytes::Bytes;
use jiff::Timestamp;
use minijinja::Value;
use serde::Deserialize;

use super::content::{Content, Payload};
use super::expression::{Expression, json};
use super::intake::Offer;
use super::loader::Loader;
use super::registry::Engine;
use super::section::Section;
use crate::error::{Error, Result};
use crate::model::{Job, JobPhase, Name, Problem, Variables};
use crate::queue::Effect;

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

    /// The job to start, and its input. Any error but the store's is the route's. `effects` are the step's so far.
    pub async fn callee(
        &self,
        engine: &Engine,
        effects: &[Effect],
        parent: &Job,
        scope: &Value,
        input: &Payload,
    ) -> Result<(Job, Bytes)> {
        let (name, waits) = (&self.profile, self.mode == Mode::Synchronous);
        if parent.depth + 1 >= MAX_DEPTH {
            return Err(Error::invalid(format!(
                "the chain of messages is at its depth limit of {MAX_DEPTH}; look for a loop"
            )));
        }
        let (mut destination, now) = (engine.destination(name).await?, Timestamp::now());
        destination.status.require_active()?;
        for effect in effects {
            if let Effect::SetSuspended(profile, reason) = effect
                && profile == name
            {
                destination.status.set_suspended(reason.clone(), now);
            }
        }
        if waits && destination.status.is_suspended(now) {
            return Err(Error::invalid(format!("the profile {name} is suspended; retry this job afterwards")));
        }
        let payload = self.content.render(scope, input).map_err(Error::invalid)?;
        let value = |(name, expression): &(String, Expression)| {
            Ok((name.clone(), json::stored(name, &expression.evaluate(scope)?, &mut Default::default())?))
        };
        let given = self.variables.iter().map(value).collect::<Result<Variables, String>>().map_err(Error::invalid)?;
        let mut offer = Offer { given, ..Offer::input_of(parent, payload.bytes.clone()) };
        if !matches!(self.content, Content::Input) {
            (offer.format, offer.charset, offer.sheet, offer.polled) = (payload.format(), payload.charset, None, None);
        }
        offer.sheet = destination.profile.input.sheet.clone().or(offer.sheet);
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
        Ok((new.admitted(&destination.status, now), new.input))
    }
}

/// `None` while the job has not ended.
pub fn outcome_of_callee(child: &Job) -> Option<Result<(), String>> {
    match child.phase {
        JobPhase::Success => Some(Ok(())),
        JobPhase::Error => Some(Err(child.error.clone().unwrap_or_default())),
        JobPhase::Removed => Some(Err(format!("{} was removed from its queue", child.id))),
        _ => None,
    }
}
