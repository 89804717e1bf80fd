//! A route's `when`.

use minijinja::Value;
use regex::Regex;

use super::expression::{Expression, text_of};
use super::loader::Loader;
use super::section::Section;
use crate::model::Problem;

pub struct Condition {
    variable: Expression,
    other: Other,
    /// As it follows the route's name.
    pub label: String,
}

enum Other {
    Boolean(bool),
    Text(String),
    Pattern(Regex),
    Variable(Expression),
}

impl Condition {
    pub fn parse(mut section: Section, loader: &Loader) -> Result<Self, Problem> {
        let mut variable = section.require::<String>("variable")?;
        let left = variable.value.clone();
        let (other, shown) =
            match (section.take::<toml::Value>("equals")?, section.take::<String>("equals_variable")?) {
                (Some(literal), None) => {
                    let text = literal.value.as_str().map_or_else(|| literal.source.clone(), str::to_owned);
                    if literal.value.is_table() || literal.value.is_array() {
                        return Err(literal
                            .problem("it must be text, a number, true or false; for a choice, write \"regex:a|b\""));
                    }
                    (Other::literal(&text).map_err(|cause| literal.problem(cause))?, text)
                }
                (None, Some(mut other)) => {
                    let (shown, boolean) = (other.value.clone(), |side: &str| side.trim().to_lowercase().parse().ok());
                    if boolean(&variable.value).is_some() {
                        std::mem::swap(&mut variable, &mut other);
                    }
                    let compared = || loader.expression(&other).map(Other::Variable);
                    (boolean(&other.value).map(Other::Boolean).map_or_else(compared, Ok)?, shown)
                }
                _ => return Err(section.problem("a condition needs either `equals` or `equals_variable`")),
            };
        section.finish()?;
        Ok(Self { variable: loader.expression(&variable)?, other, label: format!("[Variable: {left} = {shown}]") })
    }

    pub fn holds(&self, scope: &Value) -> Result<bool, String> {
        let value = text_of(&self.variable.evaluate(scope)?);
        Ok(match &self.other {
            Other::Boolean(wanted) => value.eq_ignore_ascii_case("true") == *wanted,
            Other::Text(text) => value.to_lowercase() == *text,
            Other::Pattern(pattern) => pattern.is_match(&value),
            Other::Variable(other) => value.to_lowercase() == text_of(&other.evaluate(scope)?).to_lowercase(),
        })
    }
}

impl Other {
    fn literal(text: &str) -> Result<Self, String> {
        let Some(pattern) = text.strip_prefix("regex:") else {
            let lower = text.to_lowercase();
            return Ok(lower.parse().map_or(Self::Text(lower), Self::Boolean));
        };
        // Alone first, because a stray parenthesis would pair up with the ones around it.
        let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?i:{pattern})\z")));
        whole.map(Self::Pattern).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("the regex is not valid ({cause}); put \\ before a character that is meant literally")
        })
    }
}
