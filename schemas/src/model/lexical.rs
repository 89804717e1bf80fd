//! How XSD's built-in types are spelled and compared.

use std::cmp::Ordering;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;

use super::temporal::{compare_durations, compare_moments};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Primitive {
    Text,
    Boolean,
    Decimal,
    Integer,
    Float,
    Date,
    DateTime,
    Time,
    Duration,
    Year,
    YearMonth,
    Month,
    MonthDay,
    Day,
    Base64,
    Hex,
}

impl Primitive {
    pub(super) fn accepts(self, value: &str) -> bool {
        let zoneless = || without_zone(value);
        // A partial date is right when it can be completed to a day of a leap year.
        let completes = |before: &str, prefix: &str, after: &str| {
            zoneless().strip_prefix(prefix).is_some_and(|part| is_date(&format!("{before}{part}{after}")))
        };
        match self {
            Self::Text => true,
            Self::Boolean => matches!(value, "true" | "false" | "1" | "0"),
            Self::Decimal => Decimal::parse(value).is_some(),
            Self::Integer => Decimal::parse(value).is_some() && !value.contains('.'),
            Self::Float => {
                let numeric = !value.contains(|c: char| c.is_alphabetic() && !matches!(c, 'e' | 'E'));
                matches!(value, "INF" | "-INF" | "NaN") || (numeric && value.parse::<f64>().is_ok())
            }
            Self::Date => is_date(zoneless()),
            Self::DateTime => zoneless().split_once('T').is_some_and(|(date, time)| is_date(date) && is_time(time)),
            Self::Time => is_time(zoneless()),
            Self::Duration => DURATION.is_match(value) && !value.ends_with(['P', 'T']),
            Self::Year => completes("", "", "-01-01"),
            Self::YearMonth => completes("", "", "-01"),
            Self::Month => completes("2000-", "--", "-01"),
            Self::MonthDay => completes("2000-", "--", ""),
            Self::Day => completes("2000-01-", "---", ""),
            Self::Base64 | Self::Hex => self.length(value).is_some(),
        }
    }

    /// What a value must be, and an example of one.
    pub(super) fn description(self) -> (&'static str, &'static str) {
        match self {
            Self::Text => ("text", "text"),
            Self::Boolean => ("a Boolean", "false"),
            Self::Decimal | Self::Float => ("a number", "12.5"),
            Self::Integer => ("a whole number", "12"),
            Self::Date => ("a date", "2026-03-01"),
            Self::DateTime => ("a date and time", "2026-03-01T09:30:00Z"),
            Self::Time => ("a time", "09:30:00"),
            Self::Duration => ("a duration", "PT15M"),
            Self::Year => ("a year", "2026"),
            Self::YearMonth => ("a year and month", "2026-03"),
            Self::Month => ("a month", "--03"),
            Self::MonthDay => ("a month and day", "--03-01"),
            Self::Day => ("a day", "---01"),
            Self::Base64 => ("base64", "RURTTg=="),
            Self::Hex => ("hexadecimal", "0F"),
        }
    }

    /// The length that facets measure: bytes for binary types, characters for the rest.
    pub(super) fn length(self, value: &str) -> Option<usize> {
        match self {
            Self::Base64 => BASE64_STANDARD.decode(value.replace(' ', "")).ok().map(|bytes| bytes.len()),
            Self::Hex => {
                let valid = value.len().is_multiple_of(2) && value.bytes().all(|byte| byte.is_ascii_hexdigit());
                valid.then_some(value.len() / 2)
            }
            _ => Some(value.chars().count()),
        }
    }

    /// By value. `None` for values that have no order, such as a month and 30 days.
    pub(super) fn compare(self, a: &str, b: &str) -> Option<Ordering> {
        match self {
            Self::Decimal | Self::Integer => Some(Decimal::parse(a)?.compare(&Decimal::parse(b)?)),
            Self::Float if a == b => Some(Ordering::Equal),
            Self::Float => a.parse::<f64>().ok()?.partial_cmp(&b.parse().ok()?),
            Self::Text => Some(a.cmp(b)),
            Self::Boolean => Some(matches!(a, "true" | "1").cmp(&matches!(b, "true" | "1"))),
            Self::Base64 => Some(a.replace(' ', "").cmp(&b.replace(' ', ""))),
            Self::Hex => Some(a.to_ascii_lowercase().cmp(&b.to_ascii_lowercase())),
            _ if !self.accepts(a) || !self.accepts(b) => None,
            Self::Duration => compare_durations(a, b),
            _ => compare_moments(self, a, b),
        }
    }
}

/// A decimal of any size, without leading and trailing zeros.
pub(super) struct Decimal<'a> {
    negative: bool,
    pub(super) whole: &'a str,
    pub(super) fraction: &'a str,
}

impl<'a> Decimal<'a> {
    pub(super) fn parse(value: &'a str) -> Option<Self> {
        let unsigned = value.strip_prefix(['+', '-']).unwrap_or(value);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if whole.len() + fraction.len() == 0 || !all_digits(whole) || !all_digits(fraction) {
            return None;
        }
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        Some(Self { negative: value.starts_with('-') && whole.len() + fraction.len() > 0, whole, fraction })
    }

    fn compare(&self, other: &Self) -> Ordering {
        let size = |decimal: &Self| (decimal.whole.len(), decimal.whole, decimal.fraction);
        let by_size = size(self).cmp(&size(other));
        other.negative.cmp(&self.negative).then(if self.negative { by_size.reverse() } else { by_size })
    }
}

static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^-?P([0-9]+Y)?([0-9]+M)?([0-9]+D)?(T([0-9]+H)?([0-9]+M)?([0-9]+(\.[0-9]+)?S)?)?$")
        .expect("the pattern is valid")
});

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn two_digits(text: &str) -> Option<i8> {
    (text.len() == 2 && all_digits(text)).then(|| text.parse().ok())?
}

pub(super) fn without_zone(value: &str) -> &str {
    let offset = || {
        let (rest, zone) = value.split_at_checked(value.len().checked_sub(6)?)?;
        let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_once(':')?;
        matches!((two_digits(hours)?, two_digits(minutes)?), (0..14, 0..60) | (14, 0)).then_some(rest)
    };
    value.strip_suffix('Z').or_else(offset).unwrap_or(value)
}

fn is_date(value: &str) -> bool {
    let date = || {
        let (year, rest) = value.strip_prefix('-').unwrap_or(value).split_once('-')?;
        let (month, day) = rest.split_once('-')?;
        let spelled = all_digits(year) && (year.len() == 4 || (year.len() > 4 && !year.starts_with('0')));
        let year: u32 = year.parse().ok().filter(|year| spelled && *year != 0)?;
        // The calendar repeats every 400 years.
        jiff::civil::Date::new((year % 400) as i16, two_digits(month)?, two_digits(day)?).ok()
    };
    date().is_some()
}

fn is_time(value: &str) -> bool {
    let (clock, fraction) = value.split_once('.').unwrap_or((value, "0"));
    let mut parts = clock.split(':').map(two_digits);
    let parts = [parts.next(), parts.next(), parts.next(), parts.next()];
    !fraction.is_empty()
        && all_digits(fraction)
        && match parts {
            [Some(Some(0..24)), Some(Some(0..60)), Some(Some(0..60)), None] => true,
            [Some(Some(24)), Some(Some(0)), Some(Some(0)), None] => fraction.bytes().all(|digit| digit == b'0'),
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use super::Primitive::*;
    use super::*;

    #[test]
    fn spellings() {
        for (primitive, good, bad) in [
            (Date, "2024-02-29+01:00", "2026-02-29"),
            (Date, "2026-03-01Z", "1-3-2026"),
            (DateTime, "2024-06-05T09:22:37.43+02:00", "2024-06-05 09:22:37"),
            (DateTime, "2024-06-05T24:00:00", "2024-06-05T09:22:37+15:00"),
            (Decimal, "-.5", "1,5"),
            (Integer, "+007", "7.0"),
            (Float, "1e3", "inf"),
            (Duration, "P1DT2H", "P1DT"),
            (MonthDay, "--02-29", "--02-30"),
            (Base64, "RURT Tg==", "RUR"),
        ] {
            assert!(primitive.accepts(good), "{good}");
            assert!(!primitive.accepts(bad), "{bad}");
        }
    }

    #[test]
    fn decimals_compare_by_value() {
        assert_eq!(Decimal.compare("003.0", "3"), Some(Ordering::Equal));
        assert_eq!(Decimal.compare("-0", "0"), Some(Ordering::Equal));
        assert_eq!(Decimal.compare("-10", "-9.5"), Some(Ordering::Less));
        assert_eq!(Decimal.compare("100000", "99999.99"), Some(Ordering::Greater));
    }
}
