//! Jinja expressions and templates, compiled when their profile loads.

mod absence;
mod dates;
mod escape;
mod filters;
pub mod json;
mod ledger;
mod lookup;
mod names;
mod number;
mod operators;
mod placing;
mod program;
mod sources;
#[cfg(test)]
mod values_test;

use std::sync::{LazyLock, OnceLock};

pub use dates::read_day;
use edsn_schemas::MAX_DOCUMENT_BYTES;
pub use escape::{Escape, text_of};
pub use lookup::LookupTable;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};
pub use names::{Names, RoutesUse};
use program::Program;
pub use sources::{Source, Sources};
use strum::IntoEnumIterator;

use crate::model::Problem;

const FUEL: u64 = 10_000_000;

pub struct Expression(Compiled);

pub struct Template(Compiled);

struct Compiled {
    sources: Sources,
    /// `None` for an expression.
    target: Option<Escape>,
    program: Program,
    /// The same with a hook on each read, once a value has been undefined.
    tracing: OnceLock<Option<Program>>,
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
    environment.add_filter("lookup", lookup::lookup);
    absence::install(&mut environment);
    dates::install(&mut environment);
    escape.install(&mut environment);
    filters::install(&mut environment, escape);
    ledger::install(&mut environment);
    operators::install(&mut environment, escape);
    environment
}

fn syntax() -> SyntaxConfig {
    SyntaxConfig::builder().keep_trailing_newline(true).build().expect("the syntax is valid")
}

impl Compiled {
    fn new(sources: Sources, target: Option<Escape>) -> Result<Self, Error> {
        Ok(Self { program: Program::compile(&sources, target, false)?, sources, target, tracing: OnceLock::new() })
    }

    fn run(&self, program: &Program, scope: &Value) -> Result<(Value, String), Error> {
        // With any escaping on, the output of macros and blocks is marked as already escaped.
        let escaping = self.target.map_or(AutoEscape::None, |_| AutoEscape::Custom("target".into()));
        program.run(environment(self.target.unwrap_or(Escape::Text)), scope, escaping)
    }

    fn explain(&self, error: &Error, scope: &Value) -> String {
        if error.kind() != ErrorKind::UndefinedError {
            return explain(error);
        }
        let tracing = self.tracing.get_or_init(|| Program::compile(&self.sources, self.target, true).ok());
        absence::name(|| _ = tracing.as_ref().map(|program| self.run(program, scope)))
    }
}

impl Expression {
    pub fn compile(source: &str, names: &Names) -> Result<Self, Problem> {
        let advice = if source.contains("{{") { "write an expression without {{ }}" } else { "put text in quotes" };
        let problem = |error| Problem::new(format!("{}; {advice}", explain(&error)));
        let used = environment(Escape::Text).compile_expression(source).map_err(problem)?.undeclared_variables(true);
        names.check(source, true, used)?;
        Compiled::new(Sources(vec![Source::new("", source)]), None).map(Self).map_err(problem)
    }

    /// An absent value is an error.
    pub fn evaluate(&self, scope: &Value) -> Result<Value, String> {
        self.evaluate_if_present(scope)?.ok_or_else(|| self.failure(&ErrorKind::UndefinedError.into(), scope))
    }

    pub fn evaluate_if_present(&self, scope: &Value) -> Result<Option<Value>, String> {
        match self.0.run(&self.0.program, scope) {
            Ok((value, _)) => Ok(Some(value).filter(|value| !value.is_undefined())),
            Err(error) if error.kind() == ErrorKind::UndefinedError && self.is_plain_path() => Ok(None),
            Err(error) => Err(self.failure(&error, scope)),
        }
    }

    /// Bytes and text as they are, and anything else as JSON.
    pub fn content(&self, scope: &Value) -> Result<(Vec<u8>, Option<Escape>), String> {
        let value = self.evaluate(scope)?;
        match (value.as_str().filter(|_| value.kind() == ValueKind::String), value.as_bytes()) {
            (Some(text), _) if self.is_results_sheet() => Ok((text.into(), Some(Escape::Csv))),
            (Some(text), _) => Ok((text.into(), Some(Escape::for_file("", text)))),
            (None, Some(bytes)) => Ok((bytes.into(), None)),
            _ if value.is_none() => {
                Err(format!("`{}` is none, so there is nothing to send; add a `when`", self.source()))
            }
            _ => Ok((json::text(&value).map_err(|error| self.failure(&error, scope))?.into(), Some(Escape::Json))),
        }
    }

    fn source(&self) -> &str {
        &self.0.sources.0[0].text
    }

    fn failure(&self, error: &Error, scope: &Value) -> String {
        let (source, cause) = (format!("`{}`", self.source()), self.0.explain(error, scope));
        if cause.starts_with(&source) { cause } else { format!("{source}: {cause}") }
    }

    fn is_results_sheet(&self) -> bool {
        let path = self.source().trim().strip_prefix("routes");
        path.is_some_and(|path| [".sheet", "['sheet']", "[\"sheet\"]"].iter().any(|field| path.ends_with(field)))
    }

    fn is_plain_path(&self) -> bool {
        self.source().trim().chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '.'))
    }
}

impl Template {
    /// A problem's line is within `source`.
    pub fn compile(name: &str, source: &str, escape: Escape, names: &Names) -> Result<Self, Problem> {
        Self::link(Sources(vec![Source::new(name, source)]), escape, names)
    }

    /// A problem names its file.
    pub fn link(sources: Sources, escape: Escape, names: &Names) -> Result<Self, Problem> {
        let mut used = Vec::new();
        for Source { name, text } in &sources.0 {
            let parsed = environment(escape).template_from_str(text).map_err(|error| {
                let cause = format!("{}; close each {{{{ with }}}} and each {{% with %}}", explain(&error));
                Problem::on_line(error.line().unwrap_or(0) as u32, cause).in_file(name)
            })?;
            used.push(parsed.undeclared_variables(true));
        }
        let first = sources.0[0].name.clone();
        let compiled =
            Compiled::new(sources, Some(escape)).map_err(|error| Problem::new(explain(&error)).in_file(first))?;
        // An included file sees the variables of the one that includes it.
        let locals = if used.len() > 1 { &compiled.program.locals() | &["loop"].into() } else { Default::default() };
        for (Source { name, text }, mut used) in compiled.sources.0.iter().zip(used) {
            used.retain(|path| !locals.contains(path.split('.').next().unwrap_or_default()));
            names.check(text, false, used).map_err(|problem| problem.in_file(name))?;
        }
        Ok(Self(compiled))
    }

    pub fn render(&self, scope: &Value) -> Result<String, String> {
        let Compiled { sources, program, .. } = &self.0;
        let (_, text) = self.0.run(program, scope).map_err(|error| {
            let (name, line, source) = sources.locate(error.line().unwrap_or(1));
            format!("{name}, line {line}, `{source:.200}`: {}", self.0.explain(&error, scope))
        })?;
        ledger::require_room(text.len()).map_err(|error| format!("{}: {}", sources.0[0].name, explain(&error)))?;
        Ok(self.escape().finish(text)?)
    }

    pub fn escape(&self) -> Escape {
        self.0.target.unwrap_or(Escape::Text)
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

fn refusal(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.into())
}

fn explain(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::UndefinedError, _) => absence::unnamed(),
        (ErrorKind::OutOfFuel, _) => format!("it takes over the limit of {FUEL} steps; loop over less"),
        (ErrorKind::WriteFailure, _) => format!("its text is over the limit of {} MiB", MAX_DOCUMENT_BYTES >> 20),
        (kind, Some(detail)) => format!("{kind}: {detail:.300}"),
        (kind, None) => kind.to_string(),
    }
}
