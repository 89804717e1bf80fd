//! Jinja expressions and templates, compiled when their profile loads.

mod escape;
mod names;
mod placing;

use std::sync::LazyLock;

use edsn_schemas::MAX_DOCUMENT_BYTES;
#[cfg(feature = "jms")]
pub use escape::declare_utf8;
pub use escape::{Escape, text_of};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};
pub use names::Names;

use crate::error::Problem;

const FUEL: u64 = 10_000_000;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(FUEL));
    // Debug information would put the values of variables into errors.
    environment.set_debug(false);
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().expect("the syntax is valid"));
    environment.add_filter("records", records);
    environment
});

pub struct Expression {
    source: String,
    compiled: minijinja::Expression<'static, 'static>,
}

pub struct Template {
    /// Holds this one template.
    environment: Environment<'static>,
    name: String,
    escape: Escape,
}

impl Expression {
    pub fn compile(source: &str, names: &Names) -> Result<Self, Problem> {
        let advice = if source.contains("{{") { "write an expression without {{ }}" } else { "put text in quotes" };
        let compiled = ENVIRONMENT.compile_expression_owned(source.to_owned());
        let compiled = compiled.map_err(|error| Problem::new(format!("{}; {advice}", explain(&error))))?;
        names.check(source, true, compiled.undeclared_variables(true))?;
        Ok(Self { source: source.to_owned(), compiled })
    }

    /// An absent value is an error.
    pub fn evaluate(&self, scope: &Value) -> Result<Value, String> {
        self.evaluate_if_present(scope)?.ok_or_else(|| format!("`{}` is {ABSENT}", self.source))
    }

    pub fn evaluate_if_present(&self, scope: &Value) -> Result<Option<Value>, String> {
        match self.compiled.eval(scope) {
            Ok(value) => Ok(Some(value).filter(|value| !value.is_undefined())),
            Err(error) if error.kind() == ErrorKind::UndefinedError && self.is_plain_path() => Ok(None),
            Err(error) => Err(format!("`{}`: {}", self.source, explain(&error))),
        }
    }

    fn is_plain_path(&self) -> bool {
        self.source.trim().chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '.'))
    }
}

impl Template {
    /// A problem's line is within `source`.
    pub fn compile(name: &str, source: &str, escape: Escape, names: &Names) -> Result<Self, Problem> {
        let mut environment = ENVIRONMENT.clone();
        escape.install(&mut environment);
        let added = environment.add_template_owned(name.to_owned(), source.to_owned());
        let used =
            added.and_then(|()| Ok(environment.get_template(name)?.undeclared_variables(true))).map_err(|error| {
                let cause = format!("{}; close each {{{{ with }}}} and each {{% with %}}", explain(&error));
                Problem::on_line(error.line().unwrap_or(0) as u32, cause)
            })?;
        names.check(source, false, used)?;
        Ok(Self { environment, name: name.to_owned(), escape })
    }

    pub fn render(&self, scope: &Value) -> Result<String, String> {
        let mut buffer = Bounded(Vec::new());
        let template = self.environment.get_template(&self.name).map_err(|error| explain(&error))?;
        template.render_captured_to(scope, &mut buffer).map_err(|error| {
            let line = error.line().unwrap_or(1);
            let source = template.source().lines().nth(line - 1).unwrap_or_default().trim();
            format!("{}, line {line}, `{source:.200}`: {}", self.name, explain(&error))
        })?;
        Ok(self.escape.finish(String::from_utf8_lossy(&buffer.0).into_owned())?)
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

fn explain(error: &minijinja::Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::UndefinedError, _) => format!("a value is {ABSENT}"),
        (ErrorKind::OutOfFuel, _) => format!("it takes over the limit of {FUEL} steps; loop over less"),
        (ErrorKind::WriteFailure, _) => format!("its output is over the limit of {} MiB", MAX_DOCUMENT_BYTES >> 20),
        (kind, Some(detail)) => format!("{kind}: {detail:.300}"),
        (kind, None) => kind.to_string(),
    }
}

struct Bounded(Vec<u8>);

impl std::io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_DOCUMENT_BYTES {
            return Err(std::io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
