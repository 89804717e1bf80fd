//! What a case found, and the rules that every case has.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::cases::{Basis, Case, Ending, Transport};
use super::client::last_lines;
use super::content;
use super::evidence::{Arrival, End, Evidence, readable};
use super::impostor::Contact;

const MAX_PROBLEMS: usize = 30;
const MAX_BODIES: usize = 12;

/// The result of one case.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    pub case: &'static str,
    pub basis: Basis,
    pub rule: &'static str,
    pub passed: bool,
    /// All `problems` in one line.
    pub problem: Option<String>,
    pub problems: Vec<Problem>,
    pub script: String,
    pub expected: Vec<String>,
    pub observed: Vec<String>,
    /// The end of what a failing client printed.
    pub output: Vec<String>,
    pub seconds: f64,
    /// A failing case's requests, each with the hub's answer.
    #[serde(skip)]
    pub(super) bodies: Vec<(String, Option<String>)>,
    #[serde(skip)]
    pub(super) connected: bool,
}

/// One mistake.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The numbers of the requests that have it, in order of arrival from 1.
    pub requests: Vec<usize>,
    pub text: String,
    /// The XML that it is about.
    pub body: Option<String>,
    /// A unified diff, from what should have come to what came.
    pub diff: Option<String>,
}

impl Verdict {
    /// `ending` is `None` where the exit status says nothing.
    pub(super) fn of(
        case: &Case,
        ending: Option<Ending>,
        evidence: &Evidence,
        problems: Vec<Problem>,
        took: Duration,
    ) -> Self {
        let problems = merged(problems);
        let passed = problems.is_empty();
        let bodies = evidence.arrivals.iter().take(if passed { 0 } else { MAX_BODIES }).map(|arrival| &arrival.entry);
        Self {
            case: case.name,
            basis: case.basis,
            rule: case.rule,
            passed,
            problem: (!passed).then(|| Vec::from_iter(problems.iter().map(Problem::to_string)).join("; ")),
            problems,
            script: evidence.timing.scale(case.script),
            expected: expected(case, ending),
            observed: observed(evidence),
            output: if passed { Vec::new() } else { last_lines(&evidence.output) },
            seconds: took.as_secs_f64(),
            bodies: bodies.map(|entry| (readable(&entry.request), entry.reply.as_deref().map(readable))).collect(),
            connected: evidence.connected(),
        }
    }
}

impl Problem {
    pub(super) fn new(text: impl AsRef<str>) -> Self {
        Self { requests: Vec::new(), text: format!("{:.600}", text.as_ref()), body: None, diff: None }
    }

    pub(super) fn at(arrival: &Arrival, text: impl AsRef<str>) -> Self {
        Self { requests: vec![arrival.number], ..Self::new(text) }
    }

    pub(super) fn showing(self, body: String) -> Self {
        Self { body: Some(format!("{body:.20000}")), ..self }
    }

    pub(super) fn with_diff(self, diff: String) -> Self {
        Self { diff: Some(diff), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let numbers = Vec::from_iter(self.requests.iter().map(usize::to_string)).join(", ");
        match self.requests.len() {
            0 => formatter.write_str(&self.text),
            1 => write!(formatter, "request {numbers}: {}", self.text),
            _ => write!(formatter, "requests {numbers}: {}", self.text),
        }
    }
}

/// Every mistake that the hub saw.
pub(super) fn on_the_wire(case: &Case, evidence: &Evidence) -> Vec<Problem> {
    if case.transport == Transport::UntrustedHub {
        return Vec::from_iter(match evidence.contact {
            Contact::None => Some(Problem::new("the client never began a TLS handshake with the hub")),
            Contact::Handshake => None,
            Contact::Sent => Some(Problem::new("the client trusted the hub; verify its certificate against EDSN_CA")),
        });
    }
    if evidence.arrivals.is_empty() {
        return vec![Problem::new("request 1 never came")];
    }
    let mut problems = Vec::new();
    for arrival in &evidence.arrivals {
        let Some(refusal) = &arrival.entry.refusal else { continue };
        let refused = Problem::at(arrival, format!("the hub refused it with {refusal}"));
        problems.push(refused.showing(readable(&arrival.entry.request)));
    }
    // A refusal takes the place of the step, so the exchange is no longer the case's.
    if problems.is_empty() && !case.ids.is_empty() {
        problems.extend(compare(case.ids, &evidence.letters()).map(Problem::new));
    }
    problems.extend(content::check(evidence));
    problems.extend(case.check.iter().flat_map(|check| check(evidence)));
    problems
}

fn compare(expected: &str, observed: &str) -> Option<String> {
    let agreed = expected.chars().zip(observed.chars()).take_while(|(one, other)| one == other).count();
    let (number, earlier) = (agreed + 1, &expected[..agreed]);
    Some(match (expected[agreed..].chars().next(), observed.chars().nth(agreed)) {
        (None, None) => return None,
        (None, Some(_)) => format!("request {number} should not have been sent"),
        (Some(_), None) => format!("request {number} never came"),
        (Some(id), Some(_)) => match earlier.rfind(id) {
            Some(index) => format!("request {number} should have the MessageID of request {}", index + 1),
            None => format!("request {number} should have a new MessageID"),
        },
    })
}

/// A mistake that several requests have is told once, and a body is shown under the last mistake in it.
fn merged(problems: Vec<Problem>) -> Vec<Problem> {
    let mut merged = Vec::<Problem>::new();
    for problem in problems {
        if let Some(known) = merged.iter_mut().find(|known| known.text == problem.text) {
            known.requests.extend(problem.requests);
        } else if merged.len() < MAX_PROBLEMS {
            merged.iter_mut().filter(|known| known.body == problem.body).for_each(|known| known.body = None);
            merged.push(problem);
        }
    }
    merged
}

fn expected(case: &Case, ending: Option<Ending>) -> Vec<String> {
    let mut lines = Vec::from_iter(case.ids.chars().zip(1..).map(|(id, number)| format!("{number}. MessageID {id}")));
    if case.transport == Transport::UntrustedHub {
        lines.push("a TLS handshake that the client breaks off".into());
    }
    lines.extend(case.kill_at.map(|number| format!("(killed during request {number}, and started again)")));
    if let Some(Ending::Exit(status)) = ending {
        lines.push(End::Exit(status).to_string());
    }
    lines
}

fn observed(evidence: &Evidence) -> Vec<String> {
    let letters = evidence.letters();
    let arrivals = evidence.arrivals.iter().zip(letters.chars());
    let mut lines = Vec::from_iter(arrivals.map(|(one, id)| format!("{}. {id}: {}", one.number, one.entry)));
    match evidence.contact {
        Contact::None => {}
        Contact::Handshake => lines.push("a TLS handshake, and nothing after it".into()),
        Contact::Sent => lines.push("a TLS handshake, and then a request".into()),
    }
    lines.extend(evidence.reported().take(MAX_PROBLEMS).map(|line| format!("reported: {line:.200}")));
    lines.push(evidence.end.to_string());
    lines
}
