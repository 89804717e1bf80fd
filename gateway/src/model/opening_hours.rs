//! The hours of each week in which the hub is closed, by the clock in the Netherlands.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use super::time::{self, MARKET_ZONE};

const DAY: u32 = 24 * 60;
const WEEK: u32 = 7 * DAY;
const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const HOUR: Duration = Duration::from_secs(3600);

/// Each has its start, in minutes since Monday began, and its length.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct ClosedHours(Vec<(u32, u32)>);

impl ClosedHours {
    /// When it opens again, if it is closed.
    pub fn until(&self, now: Timestamp) -> Option<Timestamp> {
        let mut end = None;
        while let Some(left) = self.step(end.unwrap_or(now), true) {
            end = Some(time::after(end.unwrap_or(now), left));
        }
        end
    }

    /// When it has been open for `needed` since `start`. `None` if that is over a year away.
    pub fn after_open_time(&self, start: Timestamp, mut needed: Duration) -> Option<Timestamp> {
        let (mut now, horizon) = (start, time::after(start, HOUR * 24 * 366));
        while !needed.is_zero() && now < horizon {
            now = self.until(now).unwrap_or(now);
            let open = self.step(now, false).unwrap_or(needed).min(needed);
            (now, needed) = (time::after(now, open), needed - open);
        }
        needed.is_zero().then_some(now)
    }

    /// A time for which it stays closed, or open. It ends on the hour at the latest, when the clocks may change.
    fn step(&self, now: Timestamp, closed: bool) -> Option<Duration> {
        let clock = time::zone(MARKET_ZONE).filter(|_| !self.0.is_empty())?.to_datetime(now);
        let minute =
            clock.weekday().to_monday_zero_offset() as u32 * DAY + clock.hour() as u32 * 60 + clock.minute() as u32;
        let minutes = (0..60 - minute % 60).take_while(|ahead| self.covers(minute + ahead) == closed).count() as u64;
        let passed = Duration::new(clock.second() as u64, clock.subsec_nanosecond() as u32);
        (minutes > 0).then(|| Duration::from_secs(minutes * 60) - passed)
    }

    fn covers(&self, minute: u32) -> bool {
        self.0.iter().any(|(start, length)| (minute + WEEK - start) % WEEK < *length)
    }
}

impl TryFrom<Vec<String>> for ClosedHours {
    type Error = String;

    fn try_from(texts: Vec<String>) -> Result<Self, String> {
        let read = |text: &String| {
            windows(&text.to_lowercase().replace(['-', '–'], " - ")).ok_or_else(|| {
                format!(
                    "{text:?} is not a time of the week; write it like \"Sun 22:00-06:00\", \"Mon-Fri 02:00-03:00\", \
                     \"Fri 22:00-Mon 06:00\", \"02:00-03:00\" or \"Sat\""
                )
            })
        };
        let hours = Self(texts.iter().map(read).collect::<Result<Vec<_>, _>>()?.concat());
        let is_ever_open = (0..WEEK).any(|minute| !hours.covers(minute));
        is_ever_open.then_some(hours).ok_or("the hub would never be open; to stop sending, use `services pause`".into())
    }
}

fn windows(text: &str) -> Option<Vec<(u32, u32)>> {
    let (first, last, from, to) = match text.split_whitespace().collect::<Vec<_>>()[..] {
        [first, from, "-", last, to] => {
            let start = day(first)? * DAY + minute(from)?;
            let length = (day(last)? * DAY + minute(to)? + WEEK - start) % WEEK;
            return (length > 0).then(|| vec![(start % WEEK, length)]);
        }
        [first, "-", last, from, "-", to] => (first, last, from, to),
        [only, from, "-", to] => (only, only, from, to),
        [from, "-", to] if from.contains(':') => ("mon", "sun", from, to),
        [first, "-", last] => (first, last, "0:00", "24:00"),
        [only] => (only, only, "0:00", "24:00"),
        _ => return None,
    };
    let (first, last, from, to) = (day(first)?, day(last)?, minute(from)?, minute(to)?);
    let length = if to < from { to + DAY - from } else { to - from };
    (length > 0)
        .then(|| (first..=first + (last + 7 - first) % 7).map(|day| ((day * DAY + from) % WEEK, length)).collect())
}

fn day(text: &str) -> Option<u32> {
    DAYS.iter().position(|name| text.len() >= 3 && name.starts_with(text)).map(|index| index as u32)
}

fn minute(text: &str) -> Option<u32> {
    let (hour, minute) = text.split_once(':').filter(|(_, minute)| minute.len() == 2)?;
    let (hour, minute) = (u32::from(hour.parse::<u8>().ok()?), u32::from(minute.parse::<u8>().ok()?));
    (minute < 60).then_some(hour * 60 + minute).filter(|total| *total <= DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours(texts: &str) -> Result<ClosedHours, String> {
        Vec::from_iter(texts.split(',').map(str::to_owned)).try_into()
    }

    #[test]
    fn it_opens_at_the_end_of_all_that_adjoin() {
        // 3 January 2027 is a Sunday. The clocks change on 28 March and 31 October.
        for (texts, now, end) in [
            ("Sun 22:00-06:00", "2027-01-03T21:59:59+01", None),
            ("Sun 22:00-06:00", "2027-01-03T22:00+01", Some("2027-01-04T06:00+01")),
            ("sunday 22:00 - 6:15", "2027-01-04T05:59:30.5+01", Some("2027-01-04T06:15+01")),
            ("Sun 22:00-06:00", "2027-01-04T06:00+01", None),
            ("Sat-Sun,00:00-02:30", "2027-01-02T09:00+01", Some("2027-01-04T02:30+01")),
            ("Fri 22:00-Mon 06:00", "2027-03-27T09:00+01", Some("2027-03-29T06:00+02")),
            ("Mon-Fri 02:00-03:00", "2027-01-03T02:30+01", None),
            ("Sun 01:00-02:30", "2027-03-28T01:30+01", Some("2027-03-28T03:00+02")),
            ("Sun 01:00-04:00", "2027-10-31T01:30+02", Some("2027-10-31T04:00+01")),
        ] {
            assert_eq!(
                hours(texts).unwrap().until(now.parse().unwrap()),
                end.map(|end| end.parse().unwrap()),
                "{texts} {now}"
            );
        }
    }

    #[test]
    fn work_ends_later_by_the_closed_hours_in_between() {
        let end = hours("22:00-06:00").unwrap().after_open_time("2027-01-03T21:30+01".parse().unwrap(), HOUR);
        assert_eq!(end, "2027-01-04T06:30+01".parse().ok());
    }

    #[test]
    fn what_is_no_time_of_the_week_is_refused() {
        for text in
            ["", "Su", "Sun 22:00", "Sun 25:00-26:00", "Sun 10:00-10:00", "Sun 1:5-2:00", "Mon-Sun", "zo 1:00-2:00"]
        {
            assert!(hours(text).is_err(), "{text}");
        }
    }
}
