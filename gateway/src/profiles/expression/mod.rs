//! Jinja expressions and templates, compiled when their profile loads.

mod escape;
mod filters;
pub mod json;
mod ledger;
mod names;
mod number;
mod operators;
mod placing;
mod program;
#[cfg(test)]
mod values_test;

use std::sync::LazyLock;

use edsn_schemas::MAX_DOCUMENT_BYTES;
pub use escape::{Escape, text_of};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};
pub use names::Names;
use program::Program;
use strum::IntoEnumIterator;

use crate::model::Problem;

const FUEL: u64 = 10_000_000;

pub struct Expression {
    source: String,
    program: Program,
}

pub struct Template {
    name: String,
    source: String,
    program: Program,
    escape: Escape,
}

fn environment(escape: Escape) -> &'static Environment<'static> {
    static ENVIRONMENTS: LazyLock<Vec<Environment>> = LazyLock::new(|| Escape::iter().map(new_environment).collect());
    &ENVIRONMENTS[escape as usize]
}

fn new_environment(escape: Escape) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(FUEL));
    // Debug information would put the values of variables into errors.
    environment.set_debug(false);
    environment.set_syntax(syntax());
    environment.add_filter("records", records);
    escape.install(&mut environment);
    filters::install(&mut environment, escape);
    ledger::install(&mut environment);
    operators::install(&mut environment, escape);
    environment
}

fn syntax() -> SyntaxConfig {
    SyntaxConfig::builder().keep_trailing_newline(true).build().expect("the syntax is valid")
}

impl Expression {
    pub fn compile(source: &str, names: &Names) -> Result<Self, Problem> {
        let advice = if source.contains("{{") { "write an expression without {{ }}" } else { "put text in quotes" };
        let problem = |error| Problem::new(format!("{}; {advice}", explain(&error)));
        let used = environment(Escape::Text).compile_expression(source).map_err(problem)?.undeclared_variables(true);
        names.check(source, true, used)?;
        Ok(Self { source: source.to_owned(), program: Program::compile(source, None).map_err(problem)? })
    }

    /// An absent value is an error.
    pub fn evaluate(&self, scope: &Value) -> Result<Value, String> {
        self.evaluate_if_present(scope)?.ok_or_else(|| format!("`{}` is {ABSENT}", self.source))
    }

    pub fn evaluate_if_present(&self, scope: &Value) -> Result<Option<Value>, String> {
        match self.program.run(environment(Escape::Text), scope, AutoEscape::None) {
            Ok((value, _)) => Ok(Some(value).filter(|value| !value.is_undefined())),
            Err(error) if error.kind() == ErrorKind::UndefinedError && self.is_plain_path() => Ok(None),
            Err(error) => Err(self.failure(&error)),
        }
    }

    /// Bytes and text as they are, and anything else as JSON.
    pub fn content(&self, scope: &Value) -> Result<(Vec<u8>, Option<Escape>), String> {
        let value = self.evaluate(scope)?;
        match (value.as_str().filter(|_| value.kind() == ValueKind::String), value.as_bytes()) {
            (Some(text), _) => Ok((text.into(), Some(Escape::for_file("", text)))),
            (None, Some(bytes)) => Ok((bytes.into(), None)),
            _ if value.is_none() => {
                Err(format!("`{}` is none, so there is nothing to send; add a `when`", self.source))
            }
            _ => Ok((json::text(&value).map_err(|error| self.failure(&error))?.into(), Some(Escape::Json))),
        }
    }

    fn failure(&self, error: &Error) -> String {
        format!("`{}`: {}", self.source, explain(error))
    }

    fn is_plain_path(&self) -> bool {
        self.source.trim().chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '.'))
    }
}

impl Template {
    /// A problem's line is within `source`.
    pub fn compile(name: &str, source: &str, escape: Escape, names: &Names) -> Result<Self, Problem> {
        let problem = |error: Error| {
            let cause = format!("{}; close each {{{{ with }}}} and each {{% with %}}", explain(&error));
            Problem::on_line(error.line().unwrap_or(0) as u32, cause)
        };
        let used = environment(escape).template_from_str(source).map_err(problem)?.undeclared_variables(true);
        names.check(source, false, used)?;
        let program = Program::compile(source, Some(escape)).map_err(problem)?;
        Ok(Self { name: name.to_owned(), source: source.to_owned(), program, escape })
    }

    pub fn render(&self, scope: &Value) -> Result<String, String> {
        // With any escaping on, the output of macros and blocks is marked as already escaped.
        let rendered = self.program.run(environment(self.escape), scope, AutoEscape::Custom("target".into()));
        let (_, text) = rendered.map_err(|error| {
            let line = error.line().unwrap_or(1);
            let source = self.source.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim();
            format!("{}, line {line}, `{source:.200}`: {}", self.name, explain(&error))
        })?;
        ledger::require_room(text.len()).map_err(|error| format!("{}: {}", self.name, explain(&error)))?;
        Ok(self.escape.finish(text)?)
    }

    pub fn escape(&self) -> Escape {
        self.escape
    }
}

/// A list for any number of records, since XML gives a list only where an element repeats.
pub fn records(value: &Value) -> Vec<Value> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => value.try_iter().into_iter().flatten().collect(),
        _ if value.is_true() => vec![value.clone()],
        _ => Vec::new(),
    }
}

/// Whether text has no Jinja in it.
pub fn is_literal(text: &str) -> bool {
    literal_start(text) == text
}

/// What comes before the first Jinja, and is therefore the author's alone.
pub fn literal_start(text: &str) -> &str {
    &text[..["{{", "{%", "{#"].iter().filter_map(|opening| text.find(opening)).min().unwrap_or(text.len())]
}

const ABSENT: &str = "undefined; check the input, or add `| default(...)`";

fn refusal(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.into())
}

fn explain(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::UndefinedError, _) => format!("a value is {ABSENT}"),
        (ErrorKind::OutOfFuel, _) => format!("it takes over the limit of {FUEL} steps; loop over less"),
        (ErrorKind::WriteFailure, _) => format!("its text is over the limit of {} MiB", MAX_DOCUMENT_BYTES >> 20),
        (kind, Some(detail)) => format!("{kind}: {detail:.300}"),
        (kind, None) => kind.to_string(),
    }
}
