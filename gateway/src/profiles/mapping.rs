//! A profile's mapping steps. They use no store: what they ask of it is returned.

use std::sync::Arc;

use minijinja::{Error, ErrorKind, Value};
use parking_lot::Mutex;

use super::expression::Expression;
use super::fail::Fail;
use super::loader::Loader;
use super::scope::JobScope;
use super::section::Section;
use crate::model::{Job, Problem};

const FUNCTIONS: [&str; 2] = ["suspend_profile", "set_suspended"];
const MAX_CALLS: usize = 100;

pub struct Mapping(Vec<MappingStep>);

struct MappingStep {
    condition: Option<Expression>,
    assignments: Vec<(String, Expression)>,
    evaluation: Option<Expression>,
    fail: Option<Fail>,
}

/// Why a job ends before its routes have.
pub enum Abort {
    Fail(String),
    Error(String),
}

/// A change to a profile that a mapping asked for.
pub enum ProfileCall {
    SuspendOwn { reason: Option<String> },
    Set { profile: String, suspended: bool },
}

impl Mapping {
    pub fn parse(sections: Vec<Section>, loader: &mut Loader) -> Result<Self, Problem> {
        FUNCTIONS.iter().for_each(|function| loader.names.add(function));
        let steps = sections.into_iter().map(|section| MappingStep::parse(section, loader)).collect::<Result<_, _>>();
        FUNCTIONS.iter().for_each(|function| loader.names.remove(function));
        steps.map(Self)
    }

    pub fn run(&self, job: &mut Job, scope: &mut JobScope) -> (Result<(), Abort>, Vec<ProfileCall>) {
        let calls = Arc::new(Mutex::new(Vec::new()));
        let noted = calls.clone();
        let note = move |call| {
            let mut calls = noted.lock();
            let refusal =
                || Error::new(ErrorKind::InvalidOperation, format!("a job may change profiles {MAX_CALLS} times"));
            (calls.len() < MAX_CALLS).then(|| calls.push(call)).ok_or_else(refusal)
        };
        let note_own = note.clone();
        // The error stops the evaluation at once.
        let suspend_own = move |reason| {
            note_own(ProfileCall::SuspendOwn { reason }).and(Err::<(), _>(ErrorKind::InvalidOperation.into()))
        };
        scope.set("suspend_profile", Value::from_function(suspend_own));
        scope.set(
            "set_suspended",
            Value::from_function(move |profile, suspended| note(ProfileCall::Set { profile, suspended })),
        );

        let mut result = self.0.iter().zip(1..).try_for_each(|(step, number)| match step.run(job, scope) {
            Ok(None) => Ok(()),
            Ok(Some(message)) => Err(Abort::Fail(message)),
            Err(cause) => Err(Abort::Error(format!("mapping step {number}: {cause}"))),
        });
        let calls = std::mem::take(&mut *calls.lock());
        if let Some(ProfileCall::SuspendOwn { reason }) = calls.last() {
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            result = Err(Abort::Error(format!("the mapping called suspend_profile(){reason}")));
        }
        (result, calls)
    }
}

impl MappingStep {
    fn parse(mut section: Section, loader: &mut Loader) -> Result<Self, Problem> {
        let condition = section.take("if")?.map(|source| loader.expression(&source)).transpose()?;
        let mut assignments = Vec::new();
        if let Some(mut set) = section.table("set")? {
            for name in set.keys() {
                let expression = loader.assignment(&mut set, &name)?;
                loader.names.declare(&name).map_err(|cause| expression.problem(cause))?;
                assignments.push((name, expression.value));
            }
        }
        let evaluation = section.take("do")?.map(|source| loader.expression(&source)).transpose()?;
        let fail = section
            .table("fail")?
            .map(|mut fail| Fail::parse(&mut fail, loader).and_then(|parsed| fail.finish().map(|()| parsed)));
        let step = Self { condition, assignments, evaluation, fail: fail.transpose()? };
        section.finish().map(|()| step)
    }

    /// Returns Fail's message if it fires.
    fn run(&self, job: &mut Job, scope: &mut JobScope) -> Result<Option<String>, String> {
        if let Some(condition) = &self.condition
            && !condition.evaluate_if_present(&scope.value())?.is_some_and(|value| value.is_true())
        {
            // Its variables exist all the same, because later steps were checked against them.
            for (name, _) in &self.assignments {
                if !job.variables.contains_key(name) && !job.dictionary.contains_key(name) {
                    scope.assign(job, name, ().into())?;
                }
            }
            return Ok(None);
        }
        for (name, expression) in &self.assignments {
            scope.assign(job, name, expression.evaluate(&scope.value())?)?;
        }
        if let Some(expression) = &self.evaluation {
            expression.evaluate_if_present(&scope.value())?;
        }
        self.fail.as_ref().map_or(Ok(None), |fail| fail.run(job, scope))
    }
}
