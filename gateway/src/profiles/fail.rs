//! Fail, as a mapping step and as a route.

use minijinja::Value;

use super::expression::{Escape, Expression, Template, records, text_of};
use super::loader::Loader;
use super::scope::JobScope;
use super::section::Section;
use crate::model::{Job, Problem};

const ERROR_MESSAGE: &str = "errorMessage";

pub struct Fail {
    input: Option<Expression>,
    message: Option<Box<Template>>,
    mapping: Vec<(String, Expression)>,
}

impl Fail {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let input = section.take("input")?.map(|source| loader.expression(&source)).transpose()?;
        loader.names.add("record");
        let message = section.take("message")?.map(|source| loader.inline(&source, Escape::Text)).transpose()?;
        let mut mapping = Vec::new();
        if let Some(mut entries) = section.table("mapping")? {
            for name in entries.keys() {
                let expression = loader.assignment(&mut entries, &name)?;
                if name != ERROR_MESSAGE && !loader.dictionary.entry(&name).is_some_and(|entry| entry.output) {
                    let advice = "Fail may write only errorMessage and output entries; declare it under [dictionary] with output = true";
                    return Err(expression.problem(advice));
                }
                mapping.push((name, expression.value));
            }
        }
        loader.names.remove("record");
        Ok(Self { input, message: message.map(Box::new), mapping })
    }

    /// Returns the job's error if it fires. Once it has, nothing that goes wrong undoes that.
    pub fn run(&self, job: &mut Job, scope: &mut JobScope) -> Result<Option<String>, String> {
        let record = match &self.input {
            Some(input) => records(&input.evaluate_if_present(&scope.value())?.unwrap_or_default()).into_iter().next(),
            None => Some(Value::from(())),
        };
        let Some(record) = record else { return Ok(None) };
        let of_record = text_of(&record.get_attr(ERROR_MESSAGE).unwrap_or_default());
        scope.set("record", record);
        let mut assigned = String::new();
        for (name, expression) in &self.mapping {
            let written = expression.evaluate_if_present(&scope.value()).and_then(|value| {
                if name == ERROR_MESSAGE {
                    assigned = text_of(&value.clone().unwrap_or_default());
                }
                if name == ERROR_MESSAGE && !job.dictionary.contains_key(name) {
                    Ok(())
                } else {
                    scope.assign(job, name, value.unwrap_or(().into()))
                }
            });
            job.notes.extend(written.err().map(|cause| format!("Fail's mapping: {cause}")));
        }
        let rendered = self.message.as_ref().map(|message| message.render(&scope.value())).transpose();
        let own = rendered.map_err(|cause| job.notes.push(format!("Fail's message: {cause}"))).ok().flatten();
        let message = [assigned, of_record].into_iter().chain(own).find(|message| !message.is_empty());
        Ok(Some(message.unwrap_or_else(|| "user abort".into())))
    }
}
