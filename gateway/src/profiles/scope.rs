//! The values that a job's expressions see.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::expression::json;
use super::profile::Profile;
use crate::config::Config;
use crate::model::{Job, time};

#[derive(Clone)]
pub struct JobScope {
    profile: Arc<Profile>,
    values: BTreeMap<String, Value>,
    /// Whether the profile has a variable of that name.
    has_own_today: bool,
}

impl JobScope {
    pub fn new(job: &Job, input: Value, profile: &Arc<Profile>, config: &Config, now: Timestamp) -> Self {
        let assigned = job
            .variables
            .iter()
            .chain(&job.dictionary)
            .map(|(name, value)| (name.clone(), json::restored(name, value, &job.decimals)));
        let tables = profile.tables.iter().map(|tables| ("tables".to_owned(), tables.clone()));
        let values: BTreeMap<_, _> = tables.chain(assigned).collect();
        let mut scope = Self { profile: profile.clone(), has_own_today: values.contains_key("today"), values };
        let (restarted, source) = (job.restarted_from.is_some(), job.source.clone());
        scope.set("job", context! { id => job.id.to_string(), test => job.test, restarted, source });
        scope.set("profile", context! { name => job.profile.as_str() });
        if let Ok((_, settings)) = config.party(job.polled.as_ref().map(|polled| &polled.party)) {
            scope.set("party", context! { id => settings.party.id.as_str(), role => settings.party.role.to_string() });
        }
        scope.set("input", input);
        scope.set_time(now);
        scope
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.values.insert(name.to_owned(), value);
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.set("now", format!("{now:.0}").into());
        if !self.has_own_today {
            self.set("today", time::local(now, "%F").into());
        }
    }

    /// The same with an item's record.
    pub fn with_item(&self, item: &Value) -> Self {
        let mut scope = self.clone();
        scope.set("item", item.clone());
        scope
    }

    /// Gives a variable or dictionary entry its value, here and in the job.
    pub fn assign(&mut self, job: &mut Job, name: &str, value: Value) -> Result<(), String> {
        let mut value = json::stored(name, &value, &mut job.decimals)?;
        let profile = self.profile.clone();
        let entry = profile.dictionary.entry(name);
        self.has_own_today |= name == "today";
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
        self.profile
            .dictionary
            .initial(&job.given)?
            .into_iter()
            .try_for_each(|(name, value)| self.assign(job, &name, Serde(value).into()))
    }

    pub fn value(&self) -> Value {
        let entries =
            self.profile.dictionary.names().map(|name| (name, self.values.get(name).cloned().unwrap_or_default()));
        let dictionary = ("dictionary", Value::from_pairs(entries));
        Value::from_pairs(self.values.iter().map(|(name, value)| (name.as_str(), value.clone())).chain([dictionary]))
    }
}
