//! How a service's failures are retried.

use std::collections::BTreeMap;
use std::time::Duration;

use edsn_schemas::FaultCode;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq)]
pub struct RetryPolicy {
    /// Whether the hub answers a MessageID that it has processed with the stored reply.
    pub idempotent: bool,
    pub faults: BTreeMap<FaultCode, FaultAction>,
    pub backoff: Backoff,
    /// How long the hub is trusted to remember a MessageID.
    pub replay_window: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultAction {
    RetryNewId,
    RetrySameId,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    pub first: Duration,
    pub max: Duration,
}

impl Backoff {
    /// The wait after the `failures`-th failure: doubling, with `jitter` from 0 to 1, and always
    /// between `first` and `max`.
    pub fn delay(self, failures: u32, jitter: f64) -> Duration {
        let longest = self.first.mul_f64(1.5).saturating_mul(1 << failures.saturating_sub(1).min(31)).min(self.max);
        longest.mul_f64((2.0 + jitter) / 3.0).clamp(self.first, self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_with_jitter_up_to_its_cap() {
        let backoff = Backoff { first: Duration::from_secs(10), max: Duration::from_secs(300) };
        let range = |failures| [0.0, 1.0].map(|jitter| backoff.delay(failures, jitter).as_secs_f64().round());
        assert_eq!([range(1), range(2), range(3), range(u32::MAX)], [[10., 15.], [20., 30.], [40., 60.], [200., 300.]]);
    }
}
