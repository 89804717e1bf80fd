//! Whether a lane is in an outage, and when its next probe may go. No clock is read here.

use jiff::Timestamp;

use super::attempt_result::AttemptResult;
use super::id::TaskId;
use super::policy::Backoff;
use super::task::{Cause, Trouble};
use super::time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outage {
    pub detail: String,
    pub next_probe: Timestamp,
    failed_probes: u32,
    last_failed: Option<TaskId>,
}

/// A call that has ended.
pub struct EndedCall<'a> {
    pub task: TaskId,
    pub result: &'a AttemptResult,
    /// Whether it started during the outage.
    pub was_probe: bool,
}

impl Outage {
    /// The first probe goes at once: one failure may be that task's alone.
    pub fn new(detail: String, now: Timestamp) -> Self {
        Self { detail, next_probe: now, failed_probes: 0, last_failed: None }
    }

    pub fn after(
        current: Option<Self>,
        call: EndedCall,
        backoff: Backoff,
        now: Timestamp,
        jitter: f64,
    ) -> Option<Self> {
        let result = call.result;
        let Some(Trouble { cause: Cause::Connection | Cause::Tls | Cause::Unavailable, detail, .. }) = &result.trouble
        else {
            return current.filter(|_| result.http_status.is_none());
        };
        let mut outage = current.unwrap_or_else(|| Self::new(String::new(), now));
        outage.detail.clone_from(detail);
        // A task that keeps getting 502 by itself says nothing about the others.
        let tells_more = result.is_unreachable() || outage.last_failed != Some(call.task);
        if call.was_probe && tells_more {
            outage.failed_probes += 1;
            outage.next_probe = time::after(now, backoff.delay(outage.failed_probes, jitter));
        }
        outage.next_probe = outage.next_probe.max(time::after(now, result.retry_after.unwrap_or_default()));
        outage.last_failed = Some(call.task);
        Some(outage)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::Outcome;

    fn after(current: Option<Outage>, task: TaskId, status: Option<u16>) -> Option<Outage> {
        let cause = if status == Some(502) { Cause::Unavailable } else { Cause::Timeout };
        let trouble = Some(Trouble { cause, detail: String::new(), fault: None });
        let result = &AttemptResult { trouble, http_status: status, ..AttemptResult::bare(Outcome::Timeout) };
        let backoff = Backoff { first: Duration::from_secs(10), max: Duration::from_secs(60) };
        let call = EndedCall { task, result, was_probe: current.is_some() };
        Outage::after(current, call, backoff, Timestamp::UNIX_EPOCH, 0.0)
    }

    #[test]
    fn only_failures_of_different_tasks_slow_the_lane_and_only_an_answer_opens_it() {
        let (one, other) = (TaskId::generate(), TaskId::generate());
        let alone = after(after(None, one, Some(502)), one, Some(502));
        assert_eq!(alone.as_ref().unwrap().next_probe.as_second(), 0);
        let both = after(alone, other, Some(502));
        assert_eq!(both.as_ref().unwrap().next_probe.as_second(), 10);
        assert_eq!(after(both.clone(), one, None), both);
        assert_eq!(after(both, one, Some(500)), None);
    }
}
