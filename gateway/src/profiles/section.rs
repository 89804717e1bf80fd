//! Reads a table of a profile key by key, so that every error has its line.

use std::ops::Range;

use edsn_schemas::nearest;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::config::{line_at, toml_problem};
use crate::model::Problem;

#[derive(Clone)]
pub struct Section<'a> {
    text: &'a str,
    table: DeTable<'a>,
    line: u32,
    asked: Vec<String>,
    target: Option<Inherited>,
}

/// The keys of a target, which count where the section has not its own.
#[derive(Clone)]
struct Inherited {
    name: String,
    keys: toml::Table,
    is_for_tests: bool,
    line: u32,
}

/// A value and where it stands.
pub struct At<T> {
    pub value: T,
    /// As it was written.
    pub source: String,
    key: String,
    line: u32,
}

impl<'a> Section<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Problem> {
        let root = DeTable::parse(text).map_err(|error| toml_problem(text, &error))?;
        Ok(Self { text, table: root.into_inner(), line: 1, asked: Vec::new(), target: None })
    }

    pub fn of_target(name: impl ToString, keys: toml::Table, is_for_tests: bool) -> Self {
        let target = Some(Inherited { name: name.to_string(), keys, is_for_tests, line: 1 });
        Self { text: "", table: DeTable::default(), line: 1, asked: Vec::new(), target }
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Problem> {
        Ok(self.take(key)?.map(|found| found.value))
    }

    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<At<T>>, Problem> {
        let inherited = self.inherited(key);
        self.own(key)?.map_or(inherited, |own| Ok(Some(own)))
    }

    pub fn inherit(&mut self, target: &At<impl ToString>, keys: toml::Table, is_for_tests: bool) {
        self.target = Some(Inherited { name: target.value.to_string(), keys, is_for_tests, line: target.line });
    }

    /// Whether its `url` is a `test_url`, which may do without the TLS that its other keys are for.
    pub fn is_for_tests(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.is_for_tests)
    }

    /// What its target has under `key`.
    pub fn inherited<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<At<T>>, Problem> {
        let Some(Inherited { name, keys, is_for_tests, line }) = &mut self.target else { return Ok(None) };
        let Some(found) = keys.remove(key) else { return Ok(None) };
        let key = if *is_for_tests && key == "url" { "test_url" } else { key };
        let place = At { value: (), source: String::new(), key: format!("targets.{name}.{key}"), line: *line };
        Ok(Some(place.holding(found.try_into().map_err(|error: toml::de::Error| place.problem(error.message()))?)))
    }

    /// What the section itself has under `key`.
    fn own<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<At<T>>, Problem> {
        let Some(found) = self.remove(key) else { return Ok(None) };
        let place = self.place(key, found.span());
        let value = T::deserialize(ValueDeserializer::from(found)).map_err(|error| place.problem(error.message()))?;
        Ok(Some(place.holding(value)))
    }

    pub fn require<T: DeserializeOwned>(&mut self, key: &str) -> Result<At<T>, Problem> {
        let found = self.take(key)?;
        found.ok_or_else(|| match nearest(key, self.table.keys().map(|known| &**known.get_ref())) {
            Some(written) => self.unknown(written, &format!("did you mean {key}?")),
            None => self.problem(format!("the key `{key}` is missing here; add it")),
        })
    }

    pub fn table(&mut self, key: &str) -> Result<Option<Self>, Problem> {
        self.remove(key).map(|found| self.inner(key, found)).transpose()
    }

    pub fn tables(&mut self, key: &str) -> Result<Vec<Self>, Problem> {
        let Some(found) = self.remove(key) else { return Ok(Vec::new()) };
        let place = self.place(key, found.span());
        match found.into_inner() {
            DeValue::Array(items) => items.into_iter().map(|item| self.inner(key, item)).collect(),
            _ => Err(place.problem(format!("this is a list; start each entry with [[{key}]]"))),
        }
    }

    /// The keys that have not been read, in the order written.
    pub fn keys(&self) -> Vec<String> {
        let mut keys: Vec<_> = self.table.keys().collect();
        keys.sort_by_key(|key| key.span().start);
        keys.into_iter().map(|key| key.get_ref().to_string()).collect()
    }

    /// Refuses the keys that nobody asked for.
    pub fn finish(self) -> Result<(), Problem> {
        if let Some(Inherited { name, keys, line, .. }) = &self.target
            && let Some(key) = keys.keys().next()
        {
            let cause =
                format!("targets.{name} has `{key}`, which this type of connection does not use; remove it there");
            return Err(Problem::on_line(*line, cause));
        }
        let Some(key) = self.keys().into_iter().next() else { return Ok(()) };
        Err(match nearest(&key, self.asked.iter().map(String::as_str)) {
            Some(meant) => self.unknown(&key, &format!("did you mean {meant}?")),
            None => self.unknown(&key, &format!("use one of: {}", self.asked.join(", "))),
        })
    }

    pub fn problem(&self, cause: impl ToString) -> Problem {
        Problem::on_line(self.line, cause)
    }

    fn unknown(&self, key: &str, advice: &str) -> Problem {
        let line = self.table.get_key_value(key).map_or(self.line, |(key, _)| line_at(self.text, key.span().start));
        Problem::on_line(line, format!("unknown key `{key}`; {advice}"))
    }

    fn remove(&mut self, key: &str) -> Option<Spanned<DeValue<'a>>> {
        self.asked.push(key.to_owned());
        self.table.remove(key)
    }

    fn inner(&self, key: &str, found: Spanned<DeValue<'a>>) -> Result<Self, Problem> {
        let place = self.place(key, found.span());
        match found.into_inner() {
            DeValue::Table(table) => {
                Ok(Self { text: self.text, table, line: place.line, asked: Vec::new(), target: None })
            }
            _ => Err(place.problem("this must be a table, such as { key = \"value\" }")),
        }
    }

    fn place(&self, key: &str, span: Range<usize>) -> At<()> {
        let line = line_at(self.text, span.start);
        At { value: (), source: self.text.get(span).unwrap_or_default().to_owned(), key: key.to_owned(), line }
    }
}

impl<T> At<T> {
    pub fn problem(&self, cause: impl ToString) -> Problem {
        Problem { path: Some(self.key.clone()), ..Problem::on_line(self.line, cause) }
    }

    /// Another value at the same place.
    pub fn holding<U>(&self, value: U) -> At<U> {
        At { value, source: self.source.clone(), key: self.key.clone(), line: self.line }
    }

    pub fn line(&self) -> u32 {
        self.line
    }
}
