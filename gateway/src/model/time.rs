//! Times as users write them, and arithmetic that cannot overflow.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, civil};
use serde::{Deserialize, Deserializer, de};

pub const MARKET_ZONE: &str = "Europe/Amsterdam";

/// A wait that began further in the future than this began before the clock was set back, and so is over.
pub const CLOCK_SLACK: Duration = Duration::from_secs(10);

/// A clock that never jumps, for waits that are kept in memory.
pub fn steady() -> Timestamp {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    after(Timestamp::UNIX_EPOCH, START.elapsed())
}

/// From the bundled database, so that all nodes agree whatever their machines have.
pub fn zone(name: &str) -> Option<TimeZone> {
    TimeZoneDatabase::bundled().get(name).ok()
}

pub fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// Zero for a time that has passed.
pub fn until(time: Timestamp) -> Duration {
    time.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}

/// A time, or a duration that counts from now.
pub fn parse_future(text: &str) -> Result<Timestamp, String> {
    humantime::parse_duration(text).map_or_else(|_| parse_time(text), |ahead| Ok(after(Timestamp::now(), ahead)))
}

/// A time, or a duration that counts back from now.
pub fn parse_past(text: &str) -> Result<Timestamp, String> {
    let back = |ago: Duration| Ok(Timestamp::now().checked_sub(ago).unwrap_or(Timestamp::MIN));
    humantime::parse_duration(text).map_or_else(|_| parse_time(text), back)
}

/// [`parse_future`] for serde.
pub fn future<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    parse_future(&String::deserialize(deserializer)?).map(Some).map_err(de::Error::custom)
}

/// [`parse_past`] for serde.
pub fn past<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    parse_past(&String::deserialize(deserializer)?).map(Some).map_err(de::Error::custom)
}

/// In whole seconds, for people.
pub fn display(time: Timestamp) -> String {
    time.strftime("%FT%TZ").to_string()
}

/// Without a zone, a time is local; a date alone is its midnight.
fn parse_time(text: &str) -> Result<Timestamp, String> {
    let local = || TimeZone::system().to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    text.parse().ok().or_else(local).ok_or_else(|| {
        format!("{text:.60} is not a time; write it like 2026-03-01T09:30:00Z, 2026-03-01, or a duration like 2h")
    })
}
