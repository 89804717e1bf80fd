//! The values that a job's expressions see.

use std::collections::BTreeMap;

use jiff::Timestamp;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::dictionary::Dictionary;
use super::expression::json;
use crate::config::Config;
use crate::model::Job;

pub struct JobScope<'a> {
    dictionary: &'a Dictionary,
    values: BTreeMap<String, Value>,
}

impl<'a> JobScope<'a> {
    pub fn new(job: &Job, input: Value, dictionary: &'a Dictionary, config: &Config) -> Self {
        let assigned = job
            .variables
            .iter()
            .chain(&job.dictionary)
            .map(|(name, value)| (name.clone(), json::restored(name, value, &job.decimals)));
        let mut scope = Self { dictionary, values: assigned.collect() };
        let (restarted, source) = (job.restarted_from.is_some(), job.source.clone());
        scope.set("job", context! { id => job.id.to_string(), test => job.test, restarted, source });
        scope.set("profile", context! { name => job.profile.as_str() });
        if let Ok((_, settings)) = config.party(job.polled.as_ref().map(|polled| &polled.party)) {
            scope.set("party", context! { id => settings.party.id.as_str(), role => settings.party.role.to_string() });
        }
        scope.set("input", input);
        scope.set_time(Timestamp::now());
        scope
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.values.insert(name.to_owned(), value);
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.set("now", format!("{now:.0}").into());
    }

    /// Gives a variable or dictionary entry its value, here and in the job.
    pub fn assign(&mut self, job: &mut Job, name: &str, value: Value) -> Result<(), String> {
        let mut value = json::stored(name, &value, &mut job.decimals)?;
        let entry = self.dictionary.entry(name);
        if let Some(entry) = entry {
            value = entry.fit(name, value)?;
            if entry.is_text() {
                job.decimals.remove(name);
            }
        }
        // In its stored form, so that a job behaves the same before and after a restart.
        self.set(name, json::restored(name, &value, &job.decimals));
        let home = if entry.is_some_and(|entry| entry.output) { &mut job.dictionary } else { &mut job.variables };
        home.insert(name.to_owned(), value);
        Ok(())
    }

    /// Gives each dictionary entry the value that it starts with.
    pub fn fill_dictionary(&mut self, job: &mut Job) -> Result<(), String> {
        self.dictionary
            .initial(&job.given)?
            .into_iter()
            .try_for_each(|(name, value)| self.assign(job, &name, Serde(value).into()))
    }

    pub fn value(&self) -> Value {
        let entries = self.dictionary.names().map(|name| (name, self.values.get(name).cloned().unwrap_or_default()));
        let dictionary = ("dictionary", Value::from_pairs(entries));
        Value::from_pairs(self.values.iter().map(|(name, value)| (name.as_str(), value.clone())).chain([dictionary]))
    }
}
