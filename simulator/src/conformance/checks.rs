//! What some cases look for in the ledger, beyond the MessageIDs and the content.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use edsn_schemas::Header;

use super::content::diff;
use super::evidence::{Arrival, Evidence, readable};
use super::verdict::Problem;
use crate::{Effect, Step, Violation};

pub(super) type Check = fn(&Evidence) -> Vec<Problem>;

pub(super) fn addressing(evidence: &Evidence) -> Vec<Problem> {
    let mut problems = Vec::new();
    for arrival in &evidence.arrivals {
        for violation in &arrival.entry.violations {
            if matches!(violation, Violation::WrongPath { .. } | Violation::WrongSoapAction { .. }) {
                problems.push(Problem::at(arrival, violation.to_string()));
            }
        }
        let is_bare = |action: &&str| !(action.starts_with('"') && action.ends_with('"'));
        let bare = arrival.entry.soap_action.as_deref().filter(is_bare);
        problems.extend(bare.map(|action| Problem::at(arrival, format!("the SOAPAction {action} has no quotes"))));
    }
    problems
}

pub(super) fn correlation(evidence: &Evidence) -> Vec<Problem> {
    let (mut issued, mut problems) = (HashMap::<_, Option<String>>::new(), Vec::new());
    for arrival in &evidence.arrivals {
        let expected = issued.entry(arrival.given.map(|given| evidence.given[given].process())).or_default();
        if arrival.entry.correlation_id != *expected {
            let [sent, wanted] = [&arrival.entry.correlation_id, &*expected].map(|id| id.as_deref().unwrap_or("none"));
            problems.push(Problem::at(arrival, format!("it has the CorrelationID {sent}, and should have {wanted}")));
        }
        if let Some(newest) = arrival.reply().as_ref().and_then(|reply| Header::of(reply).correlation_id) {
            *expected = Some(newest.to_owned());
        }
    }
    problems
}

pub(super) fn same_bytes(evidence: &Evidence) -> Vec<Problem> {
    between(evidence, |first, resend| {
        let bodies = [first, resend].map(|arrival| &arrival.entry.request);
        (bodies[0] != bodies[1]).then(|| {
            let [mut old, mut new] = bodies.map(|body| readable(body));
            if old == new {
                [old, new] = bodies.map(|body| format!("{:.20000}", String::from_utf8_lossy(body)));
            }
            Problem::at(resend, "the resend differs from the first request; keep the bytes, with their timestamp")
                .with_diff(diff(("first", &old), ("resend", &new)))
        })
    })
}

/// Half the given wait is allowed, for jitter.
pub(super) fn backoff(evidence: &Evidence) -> Vec<Problem> {
    let wait = evidence.timing.retry;
    between(evidence, |before, after| {
        let gap = gap(before, after);
        (gap < wait / 2).then(|| Problem::at(after, format!("it came after {gap:.0?}; the wait is {wait:?}")))
    })
}

pub(super) fn retry_after(evidence: &Evidence) -> Vec<Problem> {
    between(evidence, |before, after| {
        let (Step::RetryAfter(wait), gap) = (&before.entry.step, gap(before, after)) else { return None };
        (gap < wait.mul_f64(0.95))
            .then(|| Problem::at(after, format!("it came after {gap:.0?}; Retry-After asked for {wait:?}")))
    })
}

pub(super) fn fresh_connections(evidence: &Evidence) -> Vec<Problem> {
    let mut used = HashSet::new();
    let reusing = evidence.arrivals.iter().filter(|arrival| !used.insert(arrival.entry.connection));
    reusing.map(|arrival| Problem::at(arrival, "it came over the connection of an earlier attempt")).collect()
}

/// While the probe gets no answer, nothing else may come.
pub(super) fn single_probe(evidence: &Evidence) -> Vec<Problem> {
    let mut problems = between(evidence, |probe, next| {
        (probe.entry.step == Step::TimeoutBefore && gap(probe, next) < evidence.timing.timeout / 2)
            .then(|| Problem::at(next, "it came while the probe was waiting for its answer"))
    });
    for (index, given) in evidence.given.iter().enumerate() {
        let effects = evidence.arrivals_of(index).filter(|arrival| arrival.entry.effect == Effect::TookEffect).count();
        if effects != 1 {
            problems.push(Problem::new(format!("{} took effect {effects} times, not once", given.file)));
        }
    }
    problems
}

/// Looks at each arrival with the one before it.
fn between(evidence: &Evidence, find: impl Fn(&Arrival, &Arrival) -> Option<Problem>) -> Vec<Problem> {
    evidence.arrivals.windows(2).filter_map(|pair| find(&pair[0], &pair[1])).collect()
}

fn gap(before: &Arrival, after: &Arrival) -> Duration {
    after.entry.time.duration_since(before.entry.time).unsigned_abs()
}
