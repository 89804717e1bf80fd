//! A profile's typed inputs and outputs.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::expression::{Names, read_day};
use super::section::Section;
use crate::model::{Problem, Variables};

#[derive(Default)]
pub struct Dictionary(BTreeMap<String, Entry>);

pub struct Entry {
    kind: Kind,
    input: bool,
    pub output: bool,
    required: bool,
    default: Value,
}

#[derive(Clone, Copy, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Kind {
    String,
    Integer,
    Decimal,
    Boolean,
    Date,
    Any,
}

impl Dictionary {
    pub fn parse(mut section: Section, names: &mut Names) -> Result<Self, Problem> {
        let mut entries = BTreeMap::new();
        for name in section.keys() {
            let Some(mut fields) = section.table(&name)? else { continue };
            let (kind, output) = (fields.require::<Kind>("type")?.value, fields.get("output")?.unwrap_or(false));
            let default = fields.take::<toml::Value>("default")?.map(|given| {
                let value = match &given.value {
                    toml::Value::Float(_) | toml::Value::Datetime(_) => given.source.as_str().into(),
                    other => serde_json::json!(other),
                };
                kind.fit(value).map_err(|cause| given.problem(cause))
            });
            let (input, required) = (fields.get("input")?.unwrap_or(!output), fields.get("required")?.unwrap_or(false));
            names.declare(&name).map_err(|cause| fields.problem(cause))?;
            names.add_fields("dictionary", &[&name]);
            fields.finish()?;
            entries.insert(
                name,
                Entry { kind, input, output, required, default: default.transpose()?.unwrap_or_default() },
            );
        }
        Ok(Self(entries))
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.0.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// The value that each entry has when a job starts.
    pub fn initial(&self, given: &Variables) -> Result<Variables, String> {
        if let Some(name) = given.keys().find(|name| !self.0.get(*name).is_some_and(|entry| entry.input)) {
            return Err(format!("{name:.100} is no input entry of the dictionary; declare it with input = true"));
        }
        let value = |(name, entry): (&String, &Entry)| match given.get(name).filter(|value| !value.is_null()) {
            None if entry.required && entry.input => Err(format!("the dictionary entry {name} is required; give it")),
            given => Ok((name.clone(), entry.fit(name, given.unwrap_or(&entry.default).clone())?)),
        };
        self.0.iter().map(value).collect()
    }
}

impl Entry {
    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::String)
    }

    pub fn fit(&self, name: &str, value: Value) -> Result<Value, String> {
        self.kind.fit(value).map_err(|cause| format!("the dictionary entry {name}: {cause}"))
    }
}

impl Kind {
    /// Decimals stay text, so that they keep their digits.
    fn fit(self, value: Value) -> Result<Value, String> {
        static DECIMAL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\A[+-]?[0-9]+(\.[0-9]+)?\z").expect("it is valid"));
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let (fitted, example) = match self {
            _ if value.is_null() => return Ok(value),
            Self::Any => return Ok(value),
            Self::String => ((!value.is_object() && !value.is_array()).then(|| text.as_str().into()), "\"text\""),
            Self::Integer => {
                let whole = text.trim().split_once('.').filter(|(_, fraction)| fraction.trim_matches('0').is_empty());
                (whole.map_or(text.trim(), |(whole, _)| whole).parse::<i64>().ok().map(Value::from), "12")
            }
            Self::Decimal => (DECIMAL.is_match(text.trim()).then(|| text.trim().into()), "12.50"),
            Self::Boolean => (text.trim().to_lowercase().parse::<bool>().ok().map(Value::from), "true"),
            Self::Date => {
                return text.trim().parse().or_else(|_| read_day(&text)).map(|day| day.to_string().into());
            }
        };
        fitted.ok_or_else(|| format!("{text:.60} is no {self}; write it like {example}"))
    }
}
