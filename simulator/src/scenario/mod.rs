//! Scenarios: rules that give some requests a script or a reply of their own.

mod field;
mod file;
mod rule;
mod template;

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use edsn_schemas::{Catalogue, Element, Operation};
pub(crate) use field::{has_value_at, values_at};
pub(crate) use rule::Rule;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Rules, of which the first that matches a request applies. Written in TOML:
///
/// ```
/// let scenario: edsn_simulator::Scenario = r#"
///     [[rule]]
///     operation = "MoveIn"
///     per = "EANID"
///     script = "timeout-after, ok"
/// "#.parse()?;
/// # Ok::<(), edsn_simulator::ScenarioError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    source: String,
    text: String,
    rules: Vec<Arc<Rule>>,
}

/// Why a scenario cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct ScenarioError {
    file: String,
    line: Option<usize>,
    cause: String,
}

/// A line and what is wrong on it.
type Mistake = (usize, String);

impl Scenario {
    /// Reads a file. Its names are checked against the services when a simulator gets it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        let file = path.as_ref().display().to_string();
        match std::fs::read(path) {
            Ok(bytes) => Self::read(&file, &bytes),
            Err(error) => Err(ScenarioError { file, line: None, cause: format!("cannot read the scenario: {error}") }),
        }
    }

    pub(crate) fn read(source: &str, bytes: &[u8]) -> Result<Self, ScenarioError> {
        let rules = file::rules(bytes).map_err(|mistake| ScenarioError::new(source, mistake))?;
        let text = edsn_schemas::decode_text(bytes).unwrap_or_default().into_owned();
        Ok(Self { source: source.to_owned(), text, rules: rules.into_iter().map(Arc::new).collect() })
    }

    /// Refuses a rule that no request to these services could match.
    pub(crate) fn check(&self, catalogue: &Catalogue) -> Result<(), ScenarioError> {
        let checked = self.rules.iter().try_for_each(|rule| rule.check(catalogue));
        checked.map_err(|mistake| ScenarioError::new(&self.source, mistake))
    }

    pub(crate) fn matching(&self, operation: &Operation, message: &Element) -> impl Iterator<Item = &Arc<Rule>> {
        self.rules.iter().filter(move |rule| rule.first_unmet(operation, message).is_none())
    }

    /// The first rule that matches and `applies`, or why none matches. Without rules there is nothing to explain.
    pub(crate) fn find(
        &self,
        operation: &Operation,
        message: &Element,
        applies: impl Fn(&Rule) -> bool,
    ) -> Result<Option<Arc<Rule>>, String> {
        let mut has_match = false;
        let mut nearest: Option<(usize, &str, &Rule)> = None;
        for rule in &self.rules {
            let Some((met, condition)) = rule.first_unmet(operation, message) else {
                if applies(rule) {
                    return Ok(Some(rule.clone()));
                }
                has_match = true;
                continue;
            };
            if nearest.is_none_or(|(most, ..)| met > most) {
                nearest = Some((met, condition, rule));
            }
        }
        nearest.filter(|_| !has_match).map_or(Ok(None), |(_, condition, rule)| {
            Err(format!("matches no rule (the nearest, {}, wants another {condition})", rule.name))
        })
    }
}

impl FromStr for Scenario {
    type Err = ScenarioError;

    fn from_str(text: &str) -> Result<Self, ScenarioError> {
        Self::read("scenario", text.as_bytes())
    }
}

impl PartialEq for Scenario {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// As its TOML.
impl Serialize for Scenario {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Scenario {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl ScenarioError {
    fn new(file: &str, (line, cause): Mistake) -> Self {
        Self { file: file.to_owned(), line: Some(line), cause }
    }
}
