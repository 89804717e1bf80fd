//! Judges what a client says of its requests: its outcomes and its exit status.

use std::collections::HashMap;
use std::fmt;

use edsn_schemas::{FaultCode, Rejection};

use super::cases::Ending;
use super::evidence::{Arrival, End, Evidence};
use super::verdict::Problem;
use crate::Step;

/// How a request ended, as a line of `EDSN_OUTCOMES` says it.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Outcome {
    Accepted,
    Rejected,
    Error,
}

struct Claim {
    outcome: Outcome,
    code: Option<String>,
}

/// How the client ends when all goes well.
#[derive(Clone, Copy)]
pub(super) struct Habit {
    pub end: End,
    pub reports: bool,
}

/// A client that reports nothing is judged by its exit status alone.
pub(super) fn outcomes(evidence: &Evidence) -> Vec<Problem> {
    let (mut claims, mut problems) = (HashMap::new(), Vec::new());
    for line in evidence.reported() {
        match parse(line).filter(|(file, _)| evidence.given.iter().any(|given| given.file == *file)) {
            Some((file, claim)) => _ = claims.insert(file, claim),
            None => problems.push(Problem::new(format!(
                "EDSN_OUTCOMES has the line {line:?}; write a request's file name, and accepted, rejected or error"
            ))),
        }
    }
    if claims.is_empty() {
        return problems;
    }
    for (index, given) in evidence.given.iter().enumerate() {
        let truth = Claim::deserved(evidence.arrivals_of(index).last());
        let said = match claims.get(given.file.as_str()) {
            Some(claim) if claim.agrees_with(&truth) => continue,
            Some(claim) => format!("as \"{claim}\""),
            None => "not at all".into(),
        };
        problems.push(Problem::new(format!("{} was reported {said}, and its outcome is \"{truth}\"", given.file)));
    }
    problems
}

pub(super) fn status(ending: Ending, end: End) -> Option<Problem> {
    match ending {
        Ending::Exit(status) if end != End::Exit(status) => {
            Some(Problem::new(format!("expected exit status {status}; got: {end}")))
        }
        Ending::Any if end == End::Exit(0) => Some(Problem::new("exit status 0 says that all was accepted")),
        _ => None,
    }
}

/// A crash can exit 1 too. `habit` is needed only for a client that has reported no outcomes.
pub(super) fn crash(output: &str, habit: Option<Habit>) -> Option<Problem> {
    let why = if has_uncaught_error(output) {
        "its output shows an uncaught exception".into()
    } else if let Some(end) = habit.map(|habit| habit.end).filter(|end| *end != End::Exit(0)) {
        format!("it also fails when the hub accepts all ({end})")
    } else if habit.is_some_and(|habit| habit.reports) {
        "it reports outcomes when the hub accepts all, and here it reported none".into()
    } else {
        return None;
    };
    Some(Problem::new(format!(
        "exit status 1 counts as a crash, since {why}; handle the answer, and write its outcome to EDSN_OUTCOMES"
    )))
}

impl Evidence {
    /// The lines of `EDSN_OUTCOMES`.
    pub(super) fn reported(&self) -> impl Iterator<Item = &str> {
        self.outcomes.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).filter(|line| !line.is_empty())
    }
}

impl Claim {
    fn deserved(last: Option<&Arrival>) -> Self {
        let rejection = |reply| Rejection::all_in(reply).into_iter().next().map(|rejection| rejection.code);
        let (outcome, code) = match (last.map(|last| &last.entry.step), &last.and_then(Arrival::reply)) {
            (Some(Step::Fault(code)), _) => (Outcome::Error, Some(code.to_string())),
            (Some(Step::Malformed), _) | (_, None) => (Outcome::Error, None),
            (_, Some(reply)) => {
                rejection(reply).map_or((Outcome::Accepted, None), |code| (Outcome::Rejected, Some(code)))
            }
        };
        Self { outcome, code }
    }

    /// A code is judged only where both have one. A fault's is a number, and a rejection's is text.
    fn agrees_with(&self, truth: &Self) -> bool {
        let same_code = |(said, code): (&String, &String)| match self.outcome {
            Outcome::Error => said.parse::<FaultCode>().ok() == code.parse().ok(),
            _ => said == code,
        };
        self.outcome == truth.outcome && self.code.as_ref().zip(truth.code.as_ref()).is_none_or(same_code)
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.outcome.fmt(formatter)?;
        self.code.iter().try_for_each(|code| write!(formatter, " {code}"))
    }
}

fn parse(line: &str) -> Option<(&str, Claim)> {
    let mut words = line.split_whitespace();
    let (file, outcome) = (words.next()?, words.next()?.parse().ok()?);
    Some((file, Claim { outcome, code: words.next().map(str::to_owned) }))
}

/// Python, Java and Node exit 1 when they crash. Other common runtimes have a status of their own for that.
fn has_uncaught_error(output: &str) -> bool {
    // The trace of an exception that Python caught starts in the function that caught it.
    let python = output.rsplit_once("Traceback (most recent call last):").and_then(|(_, trace)| trace.lines().nth(1));
    python.is_some_and(|frame| frame.ends_with("in <module>") || frame.ends_with("in _run_module_as_main"))
        || output.contains("Exception in thread \"main\"")
        || output.lines().any(|line| line.starts_with("Node.js v"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_uncaught_exception_is_told_from_a_logged_one() {
        let python = |frame| format!("Traceback (most recent call last):\n  File \"a.py\", line 9, in {frame}\nFault");
        let java = "Exception in thread \"main\" java.lang.NullPointerException\n\tat Mover.main(Mover.java:3)";
        for crash in [&python("<module>"), java, "TypeError: x\n    at a.js:1\n\nNode.js v22.1.0\n"] {
            assert!(has_uncaught_error(crash), "{crash}");
        }
        assert!(!has_uncaught_error(&python("send")) && !has_uncaught_error("rejected: 201"));
    }
}
