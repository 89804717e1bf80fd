//! Verdicts for people, and as JUnit XML.

use edsn_schemas::{Attribute, Element};

use super::cases::Basis;
use super::verdict::Verdict;

pub fn text(verdict: &Verdict) -> String {
    let Verdict { case, basis, .. } = verdict;
    match &verdict.problem {
        None => format!("pass  {case:22} {basis}"),
        Some(problem) => format!("FAIL  {case:22} {basis}: {}\n{}\n", printable(problem), details(verdict)),
    }
}

pub fn summary(verdicts: &[Verdict]) -> String {
    let score = |basis| {
        let of_basis = || verdicts.iter().filter(move |verdict| verdict.basis == basis);
        format!("{basis}: {} of {} passed", of_basis().filter(|verdict| verdict.passed).count(), of_basis().count())
    };
    format!("{}; {}", score(Basis::Required), score(Basis::Hardening))
}

pub fn junit(verdicts: &[Verdict]) -> String {
    let failures = verdicts.iter().filter(|verdict| !verdict.passed).count();
    let counts = [("tests", verdicts.len().to_string()), ("failures", failures.to_string())];
    let mut suite = element("testsuite", [("name", "edsn-conformance".into())].into_iter().chain(counts));
    for verdict in verdicts {
        let (class, time) = (format!("edsn.{}", verdict.basis), format!("{:.3}", verdict.seconds));
        let mut case = element("testcase", [("name", verdict.case.into()), ("classname", class), ("time", time)]);
        if let Some(problem) = &verdict.problem {
            case.children.push(element("failure", [("message", printable(problem))]));
            case.children[0].text = details(verdict);
        }
        suite.children.push(case);
    }
    let mut suites = element("testsuites", []);
    suites.children.push(suite);
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}", suites.to_indented_xml())
}

fn details(verdict: &Verdict) -> String {
    let script = if verdict.script.is_empty() { "ok" } else { verdict.script };
    let parts: [(_, &[String]); 5] = [
        ("rule", &[verdict.rule.into()]),
        ("the hub", &[script.into()]),
        ("expected", &verdict.expected),
        ("observed", &verdict.observed),
        ("client", &verdict.output),
    ];
    let labelled =
        parts.iter().flat_map(|(label, lines)| [*label].into_iter().chain(std::iter::repeat("")).zip(*lines));
    labelled.map(|(label, line)| format!("      {label:9} {}", printable(line))).collect::<Vec<_>>().join("\n")
}

/// A client's output may hold colour codes, which XML cannot carry.
fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'), " ")
}

fn element(name: &str, attributes: impl IntoIterator<Item = (&'static str, String)>) -> Element {
    let mut element = Element::new("", name);
    let attribute = |(name, value): (&str, String)| Attribute { namespace: "".into(), name: name.into(), value };
    element.attributes.extend(attributes.into_iter().map(attribute));
    element
}
