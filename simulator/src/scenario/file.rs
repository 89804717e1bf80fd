//! Reads a scenario's TOML.

use std::collections::BTreeMap;

use edsn_schemas::{PartyId, decode_text};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::Mistake;
use super::rule::{Field, Rule, Written};
use super::template::Template;
use crate::Script;

const MAX_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    rule: Vec<Spanned<Table>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[rule]]")]
struct Table {
    name: Option<String>,
    service: Option<Spanned<String>>,
    operation: Option<Spanned<String>>,
    sender: Option<Spanned<Value>>,
    #[serde(default)]
    fields: BTreeMap<String, Spanned<Value>>,
    per: Option<Spanned<String>>,
    script: Option<Spanned<String>>,
    reply: Option<Spanned<String>>,
}

struct Source<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
}

pub(super) fn rules(bytes: &[u8]) -> Result<Vec<Rule>, Mistake> {
    if bytes.len() > MAX_BYTES {
        return Err((1, format!("a scenario is at most {} MiB; use `per` rather than a rule a key", MAX_BYTES >> 20)));
    }
    let text = decode_text(bytes).map_err(|error| (error.line as usize, error.cause))?;
    let source = Source { text: &text, line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect() };
    let file: File = toml::from_str(&text).map_err(|error| {
        let line = source.line(error.span().unwrap_or_default().start);
        (line, format!("{}; each rule starts with [[rule]], and text goes in quotes", error.message()))
    })?;
    file.rule.into_iter().zip(1..).map(|(table, number)| source.rule(table, number)).collect()
}

impl Source<'_> {
    fn rule(&self, table: Spanned<Table>, number: usize) -> Result<Rule, Mistake> {
        let Written { line, value: table } = self.written(table);
        if table.script.is_none() && table.reply.is_none() {
            return Err((line, "this rule does nothing; give it a `script` or a `reply`".into()));
        }
        if table.reply.is_some() && table.operation.is_none() {
            return Err((line, "a `reply` fits one operation; name it with `operation`".into()));
        }
        let condition = |(path, value)| {
            let Written { line, value } = self.scalar(value)?;
            Ok((Field(Written { line, value: path }), value))
        };
        Ok(Rule {
            number,
            name: table.name.map_or_else(|| format!("rule {number}"), |name| format!("rule {name:?}")),
            service: table.service.map(|name| self.written(name)),
            operation: table.operation.map(|name| self.written(name)),
            sender: table.sender.map(|sender| self.sender(sender)).transpose()?,
            fields: table.fields.into_iter().map(condition).collect::<Result<_, Mistake>>()?,
            per: table.per.map(|path| Field(self.written(path))),
            script: table.script.map(|script| self.script(script)).transpose()?.unwrap_or_default(),
            reply: table.reply.map(|reply| Template::new(self.first_line(&reply), reply.into_inner())).transpose()?,
        })
    }

    fn sender(&self, sender: Spanned<Value>) -> Result<PartyId, Mistake> {
        let Written { line, value } = self.scalar(sender)?;
        value.parse::<PartyId>().map_err(|error| (line, error))
    }

    fn script(&self, text: Spanned<String>) -> Result<Script, Mistake> {
        let first = self.first_line(&text);
        let script = text.get_ref().parse::<Script>().map_err(|error| (first + error.line - 1, error.to_string()))?;
        if script.clone().take_outage().is_some() {
            return Err((first, "a rule's script cannot start with `down`; put a step before it".into()));
        }
        Ok(script)
    }

    fn scalar(&self, value: Spanned<Value>) -> Result<Written<String>, Mistake> {
        let Written { line, value } = self.written(value);
        let value = match value {
            Value::String(text) => text,
            Value::Integer(number) => number.to_string(),
            Value::Boolean(truth) => truth.to_string(),
            Value::Datetime(date) => date.to_string(),
            _ => return Err((line, r#"give one value in quotes, such as "Dossier/ID" = "123""#.into())),
        };
        Ok(Written { line, value })
    }

    /// TOML drops a line end right after the opening quotes.
    fn first_line(&self, text: &Spanned<String>) -> usize {
        let starts_below = self.text[text.span()].trim_start_matches(['\'', '"']).starts_with(['\r', '\n']);
        self.line(text.span().start) + usize::from(starts_below)
    }

    fn written<T>(&self, value: Spanned<T>) -> Written<T> {
        Written { line: self.line(value.span().start), value: value.into_inner() }
    }

    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }
}
