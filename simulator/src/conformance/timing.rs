//! The client's time-out and wait, and all that the suite derives from them.

use std::time::Duration;

/// The client's own settings, by which all waits scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// For a whole exchange.
    pub timeout: Duration,
    /// The first wait between attempts.
    pub retry: Duration,
}

impl Timing {
    /// What a client is told unless the suite is told otherwise.
    pub const DEFAULT: Self = Self { timeout: Duration::from_secs(2), retry: Duration::from_millis(100) };

    /// For one run of the command.
    pub(super) fn deadline(self) -> Duration {
        (self.timeout * 10 + self.retry * 100).max(Duration::from_secs(30))
    }

    /// For the first sign of life, which no time-out of the client delays.
    pub(super) fn first_contact(self) -> Duration {
        (self.retry * 10).max(Duration::from_secs(30))
    }

    /// For a service's next attempt. It allows for a wait that doubles.
    pub(super) fn next_attempt(self) -> Duration {
        (self.timeout * 3 + self.retry * 40).max(Duration::from_secs(10))
    }

    /// A service that sends nothing for this long has finished. It outlasts a slow reply and the wait after it.
    pub(super) fn quiet(self) -> Duration {
        self.timeout * 2 / 5 + self.retry * 4
    }

    /// Scales a script that was written for [`Timing::DEFAULT`].
    pub(super) fn scale(self, script: &str) -> String {
        let by_timeout = self.timeout.div_duration_f64(Self::DEFAULT.timeout);
        // A busy client could miss a shorter outage altogether.
        let by_retry = self.retry.div_duration_f64(Self::DEFAULT.retry).max(1.0);
        let scale = |step: &str| {
            let (name, time) = step.split_once(':')?;
            let seconds = humantime::parse_duration(time).ok()?.as_secs_f64();
            let seconds = match name {
                "delay" | "drip" => seconds * by_timeout,
                "down" => seconds * by_retry,
                "retry-after" => (seconds * by_retry).ceil(),
                _ => return None,
            };
            let time = Duration::from_millis((seconds * 1000.0).round() as u64);
            Some(format!("{name}:{}", humantime::format_duration(time)))
        };
        Vec::from_iter(script.split(", ").map(|step| scale(step).unwrap_or_else(|| step.into()))).join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Script;
    use crate::conformance::CASES;

    #[test]
    fn replies_scale_with_the_timeout_and_outages_with_the_wait() {
        let script = "fault:3*2, delay:700ms, down:1s, retry-after:1s";
        let slow = Timing { timeout: Duration::from_secs(20), retry: Duration::from_millis(250) };
        assert_eq!(Timing::DEFAULT.scale(script), script);
        assert_eq!(slow.scale(script), "fault:3*2, delay:7s, down:2s 500ms, retry-after:3s");
        CASES.iter().for_each(|case| _ = slow.scale(case.script).parse::<Script>().unwrap());
    }
}
