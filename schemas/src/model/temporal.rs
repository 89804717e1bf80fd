//! Compares dates, times and durations by value. Their spelling has been checked.

use std::cmp::Ordering;

use super::lexical::{Primitive, without_zone};

/// In nanoseconds, like every amount of time here.
const SECOND: i128 = 1_000_000_000;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
const DAY: i128 = 24 * HOUR;

/// As in libxml2, a value without a zone is ordered as if in UTC, but never equals one with a zone.
pub(super) fn compare_moments(primitive: Primitive, a: &str, b: &str) -> Option<Ordering> {
    let is_zoned = |value| without_zone(value) != value;
    let order = moment(primitive, a)?.cmp(&moment(primitive, b)?);
    (order.is_ne() || is_zoned(a) == is_zoned(b)).then_some(order)
}

/// XSD orders two durations only if they end in the same order from each of four months.
pub(super) fn compare_durations(a: &str, b: &str) -> Option<Ordering> {
    let (a, b) = (duration(a)?, duration(b)?);
    let orders = [(1696, 9), (1697, 2), (1903, 3), (1903, 7)].map(|(year, month)| {
        let end = |(months, time): (i128, i128)| Some(start_of(year, month + months)? + time);
        Some(end(a)?.cmp(&end(b)?))
    });
    orders[0].filter(|_| orders.iter().all(|order| *order == orders[0]))
}

fn moment(primitive: Primitive, value: &str) -> Option<i128> {
    let local = without_zone(value);
    let whole = match primitive {
        Primitive::DateTime => local.to_owned(),
        Primitive::Time => format!("2000-01-01T{local}"),
        Primitive::Year => format!("{local}-01-01"),
        Primitive::YearMonth => format!("{local}-01"),
        Primitive::Month => format!("2000{}-01", &local[1..]),
        Primitive::MonthDay => format!("2000{}", &local[1..]),
        Primitive::Day => format!("2000-01{}", &local[2..]),
        _ => local.to_owned(),
    };
    let (date, time) = whole.split_once('T').unwrap_or((&whole, "0"));
    let mut parts = date.rsplitn(3, '-').map(|part| part.parse::<i128>().ok());
    let (day, month, year) = (parts.next()??, parts.next()??, parts.next()??);
    let offset = match value[local.len()..].split_at_checked(1) {
        Some(("+", offset)) => clock(offset)?,
        Some(("-", offset)) => -clock(offset)?,
        _ => 0,
    };
    Some(start_of(year, month)? + (day - 1) * DAY + clock(time)? - offset)
}

fn clock(time: &str) -> Option<i128> {
    time.split(':').zip([HOUR, MINUTE, SECOND]).map(|(number, unit)| amount(number, unit)).sum()
}

/// Its months, and the rest of it.
fn duration(value: &str) -> Option<(i128, i128)> {
    let (sign, unsigned) = value.split_once('P')?;
    let (mut months, mut time, mut in_time) = (0, 0, false);
    for part in unsigned.split_inclusive(char::is_alphabetic) {
        match part.split_at(part.len() - 1) {
            (_, "T") => in_time = true,
            (number, "Y") => months += amount(number, 12)?,
            (number, "M") if !in_time => months += amount(number, 1)?,
            (number, "D") => time += amount(number, DAY)?,
            (number, "H") => time += amount(number, HOUR)?,
            (number, "M") => time += amount(number, MINUTE)?,
            (number, _) => time += amount(number, SECOND)?,
        }
    }
    Some(if sign.is_empty() { (months, time) } else { (-months, -time) })
}

/// Only seconds have a fraction.
fn amount(number: &str, unit: i128) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    Some(i128::from(whole.parse::<u64>().ok()?) * unit + format!("{fraction:0<9.9}").parse::<i128>().ok()?)
}

/// `month` may run past either end of the year.
fn start_of(year: i128, month: i128) -> Option<i128> {
    const DAYS_IN_400_YEARS: i128 = 146_097;
    let (year, month) = (year + (month - 1).div_euclid(12), (month - 1).rem_euclid(12) + 1);
    let first = jiff::civil::Date::new(year.rem_euclid(400) as i16, month as i8, 1).ok()?;
    let within_cycle = first.duration_since(jiff::civil::Date::ZERO).as_nanos();
    Some(year.div_euclid(400) * DAYS_IN_400_YEARS * DAY + within_cycle)
}
