//! Dates. One is text such as `2027-03-01`, so it prints, sorts and is stored as the hub writes it.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::LazyLock;

use edsn_schemas::read_moment;
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::{Span, Timestamp};
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, State, Value};
use regex::Regex;

use super::number::{number_in, own_text};
use super::{json, records, refusal};
use crate::model::{calendar, time};
use crate::profiles::tree;

pub fn install(environment: &mut Environment) {
    environment.add_filter("date", date);
    environment.add_filter("add_days", |state: &State, day: &Value, count: &Value| {
        add(day, Span::new().try_days(whole(state, count)?))
    });
    environment.add_filter("add_months", |state: &State, day: &Value, count: &Value| {
        add(day, Span::new().try_months(whole(state, count)?))
    });
    environment.add_filter("days_since", |day: &Value, earlier: &Value| {
        Ok::<_, Error>(day_in(day)?.duration_since(day_in(earlier)?).as_hours() / 24)
    });
    environment.add_filter("workday", workday);
    environment.add_filter("format_date", format_date);
}

/// What a sheet's cell may hold, or a time, which counts in our zone.
pub fn read_day(text: &str) -> Result<Date, String> {
    static WITH_ZONE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\A[0-9-]{10}(Z|[+-][0-9]{2}:[0-9]{2})\z").expect("it is valid"));
    let text = text.trim();
    let plain = if WITH_ZONE.is_match(text) { &text[..10] } else { text };
    let exact = plain.parse().map(|time| time::own_zone().to_datetime(time).date()).or_else(|_| plain.parse());
    match exact {
        Ok(day) => Ok(day),
        Err(_) => read_moment(text)?.map(|(day, _)| day).ok_or_else(|| {
            format!(
                "{:.60} is no date; write it like 2026-03-01, with a day that exists",
                if text.is_empty() { "an empty text" } else { text }
            )
        }),
    }
}

/// How two values compare if one is a date or a time. A date is its midnight.
pub fn compare(left: &Value, right: &Value, orders: bool) -> Result<Option<Ordering>, Error> {
    let texts = [left, right].map(|value| value.as_str().or(value.is_none().then_some("none")));
    let [Some(left), Some(right)] = texts else { return Ok(None) };
    match [left, right].map(spelt) {
        [Some(Ok(one)), Some(Ok(other))] => Ok(Some(one.cmp(&other))),
        [None, None] => Ok(None),
        // A year or a month is rightly compared by its letters.
        _ if !orders || (is_iso(left) && is_iso(right)) => Ok(None),
        [Some(Err(cause)), _] | [_, Some(Err(cause))] => Err(refusal(cause + ", or read it with `| date(FORMAT)`")),
        _ => Err(refusal(format!("of \"{left:.60}\" and \"{right:.60}\" only one is a date; read both with `| date`"))),
    }
}

/// Keys that sort these texts, if they are all dates or times.
pub fn sort_keys(texts: &[Value]) -> Result<Option<Vec<Value>>, Error> {
    let mut filled = texts.iter().filter(|text| text.is_true()).peekable();
    if filled.peek().is_none() || !filled.all(is_date) {
        return Ok(None);
    }
    let key = |text: &Value| match text.as_str().and_then(spelt) {
        Some(time) => time.map(|time| time.as_nanosecond().into()).map_err(refusal),
        None => Ok(Value::UNDEFINED),
    };
    texts.iter().map(key).collect::<Result<_, _>>().map(Some)
}

/// The same for all texts that are equal.
pub fn canonical(text: &str) -> String {
    spelt(text).and_then(Result::ok).map_or_else(|| text.to_owned(), |time| time.to_string())
}

pub fn is_date(value: &Value) -> bool {
    value.as_str().and_then(spelt).is_some()
}

/// Also a year, or a year and a month.
fn is_iso(text: &str) -> bool {
    let bytes = text.as_bytes();
    let has_digits = |range| bytes.get(range).is_some_and(|part: &[u8]| part.iter().all(u8::is_ascii_digit));
    let goes_on = |at: usize| bytes.get(at).is_none_or(|mark| *mark == b'-' && has_digits(at + 1..at + 3));
    has_digits(0..4) && goes_on(4) && goes_on(7)
}

/// `None` for text that is no date with a full year.
fn spelt(text: &str) -> Option<Result<Timestamp, String>> {
    let has_year = text.len() <= 40 && text.split(|one: char| !one.is_ascii_digit()).any(|digits| digits.len() == 4);
    let exact = |text: &str| text.parse().ok().or_else(|| time::own_zone().to_timestamp(text.parse().ok()?).ok());
    match text.trim() {
        _ if !has_year => None,
        text if is_iso(text) => exact(text).map(Ok),
        text => {
            read_moment(text).map(|moment| moment.and_then(|(day, time)| exact(&format!("{day}T{time}")))).transpose()
        }
    }
}

fn date(state: &State, value: &Value, format: Option<&str>, options: Kwargs) -> Result<Value, Error> {
    let default = options.get::<Option<Value>>("default")?;
    let format = format.or(options.get("format")?);
    options.assert_all_used()?;
    let is_empty = value.is_undefined() || value.is_none() || value.as_str().is_some_and(|text| text.trim().is_empty());
    let day = match (default.filter(|_| is_empty), format) {
        (Some(default), _) => day_in(&default)?,
        (None, None) => day_in(value).or_else(|error| {
            let settled = || tree::settled_date(&state.lookup("input")?, value.as_str()?);
            read_day(&settled().ok_or(error)?).map_err(refusal)
        })?,
        (None, Some(format)) => {
            let text = text_in(value)?;
            let day = strtime::parse(format, text.trim()).and_then(|parsed| parsed.to_date());
            // `%Y` would take 27 for the year 27.
            day.ok().filter(|day| day.year() > 999).ok_or_else(|| {
                refusal(format!(
                    "\"{text:.60}\" is no date in the format {format:.60}; check both, and that the day exists"
                ))
            })?
        }
    };
    Ok(day.to_string().into())
}

/// A month that is too short for the day gives its last.
fn add(day: &Value, span: Result<Span, jiff::Error>) -> Result<String, Error> {
    let day = day_in(day)?;
    let later = span.and_then(|span| day.checked_add(span)).ok().filter(|later| later.year() > 999);
    later.map(|later| later.to_string()).ok_or_else(out_of_range)
}

/// `holidays` replaces the Dutch ones, and `also` adds to them.
fn workday(state: &State, value: &Value, options: Kwargs) -> Result<String, Error> {
    let days = |name| {
        let Some(given) = options.has(name).then(|| options.get::<Value>(name)).transpose()? else { return Ok(None) };
        if given.is_undefined() {
            return Err(Error::from(ErrorKind::UndefinedError));
        }
        state.consume_fuel(given.len().unwrap_or(1) as u64)?;
        records(&given).iter().map(day_in).collect::<Result<HashSet<_>, _>>().map(Some)
    };
    let (own, also) = (days("holidays")?, days("also")?.unwrap_or_default());
    options.assert_all_used()?;
    let is_holiday =
        |day| also.contains(&day) || own.as_ref().map_or_else(|| calendar::is_holiday(day), |own| own.contains(&day));
    calendar::workday(day_in(value)?, is_holiday).map(|day| day.to_string()).ok_or_else(out_of_range)
}

fn format_date(value: &Value, format: &str) -> Result<String, Error> {
    let text = text_in(value)?;
    let written = match (text.parse::<Timestamp>(), text.parse::<DateTime>()) {
        (Ok(time), _) => strtime::format(format, &time.to_zoned_datetime(time::own_zone())),
        (_, Ok(time)) => strtime::format(format, time),
        _ => strtime::format(format, day_in(value)?),
    };
    written.map_err(|error| refusal(format!("{format:.60} is no format for it ({error}); write one like %d-%m-%Y")))
}

fn day_in(value: &Value) -> Result<Date, Error> {
    read_day(&text_in(value)?).map_err(refusal)
}

fn text_in(value: &Value) -> Result<String, Error> {
    json::require_valid(value)?;
    if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(super::text_of(&own_text(value))) }
}

fn whole(state: &State, count: &Value) -> Result<i64, Error> {
    let count = number_in(state, count)?;
    let whole = i64::try_from(count).ok().filter(|_| count.is_integer());
    whole.ok_or_else(|| refusal(format!("{count} is no whole number; round it first")))
}

fn out_of_range() -> Error {
    refusal("the date would lie outside the years 1000 to 9999")
}
