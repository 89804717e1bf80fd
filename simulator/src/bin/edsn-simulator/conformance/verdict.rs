//! Judges a case from the hub's ledger and the client's exit status.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use edsn_simulator::Entry;
use serde::Serialize;

use super::cases::{Basis, Case, Ending};

#[derive(Serialize)]
pub struct Verdict {
    pub case: &'static str,
    pub basis: Basis,
    pub rule: &'static str,
    pub passed: bool,
    pub problem: Option<String>,
    pub script: &'static str,
    pub expected: Vec<String>,
    pub observed: Vec<String>,
    /// The end of what a failing client printed.
    pub output: Vec<String>,
    pub seconds: f64,
}

/// How the client's run ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Exit(i32),
    Signal,
    StillRunning(Duration),
    /// By the suite, at a number of requests.
    Stopped,
}

impl Verdict {
    pub fn of(case: &Case, entries: &[Arc<Entry>], end: End, output: Vec<String>, took: Duration) -> Self {
        let ids = letters(entries);
        let problem = judge(case, entries, &ids, end).err();
        let mut expected: Vec<_> = case.ids.chars().zip(1..).map(|(id, n)| format!("{n}. MessageID {id}")).collect();
        expected.extend(case.kill_at.map(|number| format!("(killed during request {number}, and run again)")));
        if let Ending::Exit(status) = case.ending {
            expected.push(End::Exit(status).to_string());
        }
        let observed = entries.iter().zip(ids.chars()).zip(1..).map(|((entry, id), n)| format!("{n}. {id}: {entry}"));
        Self {
            case: case.name,
            basis: case.basis,
            rule: case.rule,
            passed: problem.is_none(),
            script: case.script,
            expected,
            observed: observed.chain([end.to_string()]).collect(),
            output: if problem.is_some() { output } else { Vec::new() },
            problem,
            seconds: took.as_secs_f64(),
        }
    }
}

fn judge(case: &Case, entries: &[Arc<Entry>], ids: &str, end: End) -> Result<(), String> {
    if let Some(refusal) = entries.iter().find_map(|entry| entry.refusal.as_ref()) {
        return Err(format!("the hub refused a request with {refusal}"));
    }
    if !case.ids.is_empty() {
        compare(case.ids, ids)?;
    }
    case.check.map_or(Ok(()), |check| check(entries))?;
    match case.ending {
        Ending::Exit(status) if end != End::Exit(status) => Err(format!("expected exit status {status}; got: {end}")),
        _ => Ok(()),
    }
}

fn compare(expected: &str, observed: &str) -> Result<(), String> {
    let agreed = expected.chars().zip(observed.chars()).take_while(|(one, other)| one == other).count();
    let (number, earlier) = (agreed + 1, &expected[..agreed]);
    Err(match (expected[agreed..].chars().next(), observed.chars().nth(agreed)) {
        (None, None) => return Ok(()),
        (None, Some(_)) => format!("request {number} should not have been sent"),
        (Some(_), None) => format!("request {number} never came"),
        (Some(id), Some(_)) => match earlier.rfind(id) {
            Some(index) => format!("request {number} should have the MessageID of request {}", index + 1),
            None => format!("request {number} should have a new MessageID"),
        },
    })
}

/// A letter for each entry's MessageID, in order of first use.
fn letters(entries: &[Arc<Entry>]) -> String {
    let mut seen = Vec::new();
    let letter = |entry: &Arc<Entry>| {
        if !seen.contains(&entry.message_id) {
            seen.push(entry.message_id.clone());
        }
        ('A'..='Z').zip(&seen).find(|(_, id)| **id == entry.message_id).map_or('?', |(letter, _)| letter)
    };
    entries.iter().map(letter).collect()
}

impl fmt::Display for End {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(formatter, "exit status {status}"),
            Self::Signal => formatter.write_str("ended by a signal"),
            Self::StillRunning(time) => write!(formatter, "still running after {time:?}"),
            Self::Stopped => formatter.write_str("stopped for sending too many requests"),
        }
    }
}
