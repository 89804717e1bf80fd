//! Times as users write them, and arithmetic that cannot overflow.

use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ToSpan, civil};
use serde::{Deserialize, Deserializer, de};

pub const MARKET_ZONE: &str = "Europe/Amsterdam";

/// A wait that began further in the future than this began before the clock was set back, and so is over.
pub const CLOCK_SLACK: Duration = Duration::from_secs(10);

static ZONE: OnceLock<TimeZone> = OnceLock::new();

/// Sets the zone in which this process shows and reads every time.
pub fn use_zone(zone: TimeZone) {
    _ = ZONE.set(zone);
}

pub fn own_zone() -> TimeZone {
    ZONE.get().cloned().or_else(|| zone(MARKET_ZONE)).unwrap_or(TimeZone::UTC)
}

pub fn zone_name() -> String {
    own_zone().iana_name().unwrap_or("UTC").to_owned()
}

pub fn local(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(own_zone()).strftime(format).to_string()
}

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
    parse_after(text, Timestamp::now())
}

/// A duration counts from `start`, and a time of day is the first after it.
pub fn parse_after(text: &str, start: Timestamp) -> Result<Timestamp, String> {
    let absolute = || parse_time(text, |hour| nearest(hour, start, 1));
    humantime::parse_duration(text.trim()).map_or_else(|_| absolute(), |ahead| Ok(after(start, ahead)))
}

/// A duration counts back from now, and a time of day is the last before it.
pub fn parse_past(text: &str) -> Result<Timestamp, String> {
    let now = Timestamp::now();
    let back = |ago: Duration| Ok(now.checked_sub(ago).unwrap_or(Timestamp::MIN));
    humantime::parse_duration(text.trim()).map_or_else(|_| parse_time(text, |hour| nearest(hour, now, -1)), back)
}

/// [`parse_future`] for serde.
pub fn future<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    parse_future(&String::deserialize(deserializer)?).map(Some).map_err(de::Error::custom)
}

/// [`parse_past`] for serde.
pub fn past<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    parse_past(&String::deserialize(deserializer)?).map(Some).map_err(de::Error::custom)
}

/// In whole seconds, for people. It can be typed back in.
pub fn display(time: Timestamp) -> String {
    local(time, "%FT%T%:z")
}

/// Without an offset, a time is in our zone; a date alone is its midnight.
fn parse_time(text: &str, place: impl Fn(civil::Time) -> Option<Timestamp>) -> Result<Timestamp, String> {
    let text = text.trim();
    let hour =
        |text: &str| civil::Time::strptime("%H:%M:%S", text).or_else(|_| civil::Time::strptime("%H:%M", text)).ok();
    let spelt = || match text.split_once(' ') {
        Some((day, time)) => Some(parse_day(day)?.to_datetime(hour(time.trim())?)),
        None => Some(parse_day(text)?.to_datetime(civil::Time::midnight())),
    };
    let own = || own_zone().to_timestamp(text.parse().ok().or_else(spelt)?).ok();
    text.parse().ok().or_else(own).or_else(|| place(hour(text)?)).ok_or_else(|| {
        format!("{text:.60} is not a time; write it like today, 29-12-2026 22:00, 2026-12-29T22:00+01:00, or a duration like 2h")
    })
}

fn parse_day(text: &str) -> Option<civil::Date> {
    let today = own_zone().to_datetime(Timestamp::now()).date();
    match text.to_lowercase().as_str() {
        "today" => Some(today),
        "yesterday" => today.yesterday().ok(),
        "tomorrow" => today.tomorrow().ok(),
        day => day.parse().or_else(|_| civil::Date::strptime("%d-%m-%Y", day)).ok().filter(|day| day.year() > 999),
    }
}

/// `direction` is 1 for the first such time after `from`, and -1 for the last before it.
fn nearest(hour: civil::Time, from: Timestamp, direction: i8) -> Option<Timestamp> {
    let zone = own_zone();
    let on = |days: i8| {
        zone.to_timestamp(zone.to_datetime(from).date().checked_add(days.days()).ok()?.to_datetime(hour)).ok()
    };
    on(0).filter(|time| (*time > from) == (direction > 0)).or_else(|| on(direction))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_on_the_markets_clock() {
        let start = "2026-12-29T21:00:00Z".parse().unwrap();
        for (text, meant) in [
            ("29-12-2026", "2026-12-29T00:00:00+01:00"),
            (" 1-7-2027  9:30 ", "2027-07-01T09:30:00+02:00"),
            ("2026-12-29 22:00", "2026-12-29T22:00:00+01:00"),
            ("2026-12-29T22:00Z", "2026-12-29T23:00:00+01:00"),
            ("8h", "2026-12-30T06:00:00+01:00"),
            ("06:00", "2026-12-30T06:00:00+01:00"),
            ("23:15", "2026-12-29T23:15:00+01:00"),
        ] {
            assert_eq!(parse_after(text, start).map(display), Ok(meant.into()), "{text}");
        }
        assert!(["29-12-26", "31-2-2027", "soon", "25:00"].iter().all(|text| parse_after(text, start).is_err()));
        assert_eq!(local(parse_past("Today").unwrap(), "%T"), "00:00:00");
    }
}
