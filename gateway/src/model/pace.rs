//! How fast calls may start. Each gets a start time from a record that all nodes share.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::id::BatchId;
use super::lane::Lane;
use super::opening_hours::ClosedHours;
use super::time;

/// A start time is given out this long ahead, so that a slow commit does not move the call.
const LEAD: Duration = Duration::from_millis(60);
/// A lane that has been passed over gets it sooner still, by up to this much. So the services of a party take turns.
const PRECEDENCE: Duration = Duration::from_millis(40);
const TURNS_FOR_PRECEDENCE: f64 = 4.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pace {
    /// For all of a party's calls together.
    pub party: Option<Rate>,
    pub service: Option<Rate>,
    pub closed: ClosedHours,
}

/// Such as `10/s`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    calls: u32,
    period: Duration,
}

/// The last call that a party, or one of its lanes, was given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LastCall {
    pub key: String,
    pub start: Timestamp,
    /// In a lane, the oldest task and each batch in rotation take turns.
    pub was_oldest: bool,
    pub batch: Option<BatchId>,
}

impl Pace {
    pub fn is_limited(&self) -> bool {
        self.party.or(self.service).is_some()
    }

    /// When the lane's next call may start, or else how long it is until that can be said.
    pub fn next_start(&self, party: &LastCall, lane: &LastCall, now: Timestamp) -> Result<Timestamp, Duration> {
        let slowest = self.slowest().map(Rate::interval).unwrap_or_default();
        // A start further ahead was given before the clock was set back.
        let last = |call: &LastCall| Some(call.start).filter(|start| *start < time::after(now, time::CLOCK_SLACK));
        let after = |rate: Option<Rate>, call| Some(time::after(last(call)?, rate?.interval()));
        let start = after(self.party, party).max(after(self.service, lane)).unwrap_or(now).max(now);
        let turns = start.duration_since(last(lane).unwrap_or_default()).as_secs_f64() / slowest.as_secs_f64();
        let lead = LEAD + PRECEDENCE.mul_f64(((turns - 1.0) / TURNS_FOR_PRECEDENCE).clamp(0.0, 1.0));
        let wait = start.duration_since(now).unsigned_abs().saturating_sub(lead);
        if wait.is_zero() { Ok(start) } else { Err(wait) }
    }

    /// Why a task that is due does not go at once.
    pub fn why_waiting(&self, now: Timestamp) -> Option<String> {
        let closed = self.closed.until(now).map(|end| format!("the hub is closed until {}", time::display(end)));
        closed.or(self.slowest().map(|rate| format!("calls are limited to {rate}")))
    }

    /// How long `own` waiting tasks take, while the party's other lanes have `others`.
    pub fn time_for(&self, own: u64, others: impl Iterator<Item = u64>) -> Option<Duration> {
        let together = own + others.map(|count| count.min(own)).sum::<u64>();
        let time = |rate: Option<Rate>, count: u64| rate.map(|rate| rate.interval().mul_f64(count as f64));
        time(self.party, together).max(time(self.service, own))
    }

    fn slowest(&self) -> Option<Rate> {
        self.party.into_iter().chain(self.service).max_by_key(|rate| rate.interval())
    }
}

impl LastCall {
    /// The party's, and the lane's own.
    pub fn keys(lane: &Lane) -> [String; 2] {
        [format!("{}\t{}", lane.target, lane.party), lane.key()]
    }
}

impl Rate {
    fn interval(self) -> Duration {
        self.period / self.calls
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let read = || {
            let (calls, period) = text.split_once('/').map(|(calls, period)| (calls.trim(), period.trim()))?;
            let period =
                humantime::parse_duration(period).or_else(|_| humantime::parse_duration(&format!("1{period}")));
            let rate = Self { calls: calls.parse().ok().filter(|calls| *calls > 0)?, period: period.ok()? };
            (Duration::from_micros(1)..=Duration::from_secs(86_400)).contains(&rate.interval()).then_some(rate)
        };
        read().ok_or_else(|| format!("{text:?} is not a rate; write it like \"10/s\", \"600/m\" or \"1/5s\""))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let period = humantime::format_duration(self.period).to_string();
        write!(
            formatter,
            "{}/{}",
            self.calls,
            period.strip_prefix('1').filter(|unit| unit.len() == 1).unwrap_or(&period)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(text: &str) -> Option<Rate> {
        Rate::try_from(text.to_owned()).ok()
    }

    fn call(millisecond: i64) -> LastCall {
        LastCall { start: Timestamp::from_millisecond(1_000_000 + millisecond).unwrap(), ..LastCall::default() }
    }

    #[test]
    fn a_rate_is_a_whole_number_for_a_period() {
        let read = ["10/s", " 600 / min", "1/5s", "2/h"].map(|text| rate(text).unwrap().to_string());
        assert_eq!(read, ["10/s", "600/m", "1/5s", "2/h"]);
        assert_eq!(["0/s", "10", "-1/s", "0.5/s", "1/0s", "1/year", "1/x"].map(rate), [None; 7]);
    }

    #[test]
    fn the_stricter_rate_sets_the_start_and_a_lane_that_was_passed_over_learns_it_first() {
        let (pace, now) = (Pace { party: rate("20/s"), service: rate("5/s"), ..Pace::default() }, call(0).start);
        assert_eq!(pace.next_start(&call(0), &call(-1000), now), Ok(call(50).start));
        assert_eq!(pace.next_start(&call(0), &call(0), now), Err(Duration::from_millis(140)));
        assert_eq!(pace.next_start(&call(-5000), &call(-5000), now), Ok(now));
        assert_eq!(pace.next_start(&call(3_600_000), &call(3_600_000), now), Ok(now));

        let shared = Pace { party: rate("1/s"), ..Pace::default() };
        let wait = |own| shared.next_start(&call(0), &call(own), now).unwrap_err();
        assert!(wait(-2000) < wait(-1000) && wait(-1000) < wait(0));
    }
}
