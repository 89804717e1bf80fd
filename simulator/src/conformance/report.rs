//! A whole run's verdicts, as text and as JUnit XML.

use std::fmt;

use edsn_schemas::Element;
use jiff::Timestamp;

use super::junit::{TestCase, TestResult, test_suite};
use super::{Basis, Case, Suite, Verdict};

/// Of a body or diff in the text. The HTML page has the rest.
const LINES_SHOWN: usize = 60;

/// What a run of the suite found.
pub struct Report {
    /// In the order of the cases.
    pub verdicts: Vec<Verdict>,
    pub unjudged: Vec<Unjudged>,
    pub(super) suite: Suite,
    pub(super) started: Timestamp,
}

/// A case that was asked for and did not run.
pub struct Unjudged {
    pub case: &'static Case,
    pub why: &'static str,
}

impl Report {
    pub(super) fn new(suite: &Suite) -> Self {
        Self { verdicts: Vec::new(), unjudged: Vec::new(), suite: suite.clone(), started: Timestamp::now() }
    }

    /// Whether cases were judged, and all passed.
    pub fn passed(&self) -> bool {
        !self.verdicts.is_empty() && self.verdicts.iter().all(|verdict| verdict.passed)
    }

    /// What was not judged, and the score.
    pub fn summary(&self) -> String {
        let mut reasons = Vec::from_iter(self.unjudged.iter().map(|unjudged| unjudged.why));
        reasons.sort_unstable();
        reasons.dedup();
        let unjudged = reasons.into_iter().map(|why| {
            let names = Vec::from_iter(self.unjudged.iter().filter(|one| one.why == why).map(|one| one.case.name));
            let cases = if names.len() > 5 { format!("{} cases", names.len()) } else { names.join(", ") };
            format!("not judged: {cases} ({why})\n")
        });
        let score = |basis| {
            let (passed, judged) = self.score(basis);
            format!("{basis}: {passed} of {judged} passed")
        };
        format!("{}{}; {}", String::from_iter(unjudged), score(Basis::Required), score(Basis::Hardening))
    }

    /// A whole JUnit XML document.
    pub fn junit(&self) -> String {
        let case = |name: &str, basis, seconds, result| TestCase {
            name: name.into(),
            class: format!("edsn.{basis}"),
            seconds,
            result,
        };
        let judged = self.verdicts.iter().map(|verdict| {
            let failed = |problem| TestResult::Failed { message: printable(problem), details: details(verdict) };
            let result = verdict.problem.as_deref().map_or(TestResult::Passed, failed);
            case(verdict.case, verdict.basis, verdict.seconds, result)
        });
        let skipped =
            |one: &Unjudged| case(one.case.name, one.case.basis, 0.0, TestResult::Skipped { message: one.why.into() });
        let mut suites = Element::new("", "testsuites");
        suites.children.push(test_suite("edsn-conformance", judged.chain(self.unjudged.iter().map(skipped))));
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}", suites.to_indented_xml())
    }

    /// How many passed, of how many that were judged.
    pub(super) fn score(&self, basis: Basis) -> (usize, usize) {
        let of_basis = || self.verdicts.iter().filter(move |verdict| verdict.basis == basis);
        (of_basis().filter(|verdict| verdict.passed).count(), of_basis().count())
    }
}

/// One line for a pass, and all the details of a failure.
impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { case, basis, .. } = self;
        match self.passed {
            true => write!(formatter, "pass  {case:22} {basis}"),
            false => writeln!(formatter, "FAIL  {case:22} {basis}\n{}", details(self)),
        }
    }
}

/// A client's text may hold colour codes and other controls.
pub(super) fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n', " ")
}

fn details(verdict: &Verdict) -> String {
    let mut parts = Vec::new();
    for problem in &verdict.problems {
        let shown = problem.body.iter().chain(&problem.diff).flat_map(|text| text.lines().take(LINES_SHOWN));
        let lines = problem.to_string().lines().map(str::to_owned).collect::<Vec<_>>();
        parts.push(("problem", lines.into_iter().chain(shown.map(|line| format!("  {line:.300}"))).collect()));
    }
    parts.extend([
        ("rule", vec![verdict.rule.into()]),
        ("the hub", vec![if verdict.script.is_empty() { "ok".into() } else { verdict.script.clone() }]),
        ("expected", verdict.expected.clone()),
        ("observed", verdict.observed.clone()),
        ("client", verdict.output.clone()),
    ]);
    let labelled = parts.iter().flat_map(|(label, lines)| [*label].into_iter().chain(std::iter::repeat("")).zip(lines));
    Vec::from_iter(labelled.map(|(label, line)| format!("      {label:9} {}", printable(line)))).join("\n")
}
