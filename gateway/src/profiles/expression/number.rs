//! Text that is a number, as an exact decimal.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, LazyLock};

use edsn_schemas::respell_number;
use minijinja::value::{DynObject, Object, ObjectRepr, ValueKind};
use minijinja::{Error, State, Value};
use regex::Regex;
use rust_decimal::Decimal;

use super::{dates, refusal};
use crate::profiles::tree;

/// A calculated number. Input stays text, so that it prints as it came.
#[derive(Debug)]
pub struct Exact(pub Decimal);

impl Object for Exact {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !self.0.is_zero()
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.0.cmp(&other.downcast_ref::<Self>()?.0))
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.0)
    }
}

/// Whole numbers are Jinja's own, so that they can count and index.
pub fn value_of(mut number: Decimal) -> Value {
    number.set_sign_positive(number.is_sign_positive() || number.is_zero());
    match i64::try_from(number.mantissa()) {
        Ok(whole) if number.scale() == 0 => whole.into(),
        _ => Value::from_object(Exact(number)),
    }
}

pub fn exact(value: &Value) -> Option<Decimal> {
    value.downcast_object_ref::<Exact>().map(|number| number.0)
}

/// A number, as against text that may be one.
pub fn is_number(value: &Value) -> bool {
    value.kind() == ValueKind::Number || exact(value).is_some()
}

/// Whether it is a number, or text that is written like one.
pub fn is_numeric(value: &Value) -> bool {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let grouped = r"[0-9]{1,3}((\.[0-9]{3})+(,[0-9]+)?|(,[0-9]{3})+(\.[0-9]+)?)";
        Regex::new(&format!(r"\A\s*[+-]?([0-9]+([.,][0-9]+)?([eE][+-]?[0-9]{{1,2}})?|\.[0-9]+|{grouped})\s*\z"))
            .expect("it is valid")
    });
    is_number(value) || own_text(value).as_str().is_some_and(|text| NUMBER.is_match(text))
}

/// An XML element with attributes stands for its text.
pub fn own_text(value: &Value) -> Value {
    let text = (value.kind() == ValueKind::Map).then(|| value.get_attr("#text").ok()).flatten();
    text.filter(|text| !text.is_undefined()).unwrap_or_else(|| value.clone())
}

/// A float counts with the digits that it prints, so `1.21` is exactly that.
pub fn number_in(state: &State, value: &Value) -> Result<Decimal, Error> {
    if let Some(number) = exact(value) {
        return Ok(number);
    }
    if !is_numeric(value) {
        return Err(not_a_number(value));
    }
    let value = &own_text(value);
    let text = value.to_string();
    let has_decimal_comma = || state.lookup("input").is_some_and(|input| tree::has_decimal_comma(&input));
    let respelled = match value.as_str().filter(|text| text.contains(['.', ','])) {
        Some(text) => respell_number(text.trim(), has_decimal_comma())
            .map_err(|cause| refusal(format!("{cause}, or name its decimal mark with `| decimal(',')`")))?,
        None => None,
    };
    parse(respelled.as_deref().unwrap_or(text.trim()))
}

pub fn parse(text: &str) -> Result<Decimal, Error> {
    let parsed = if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { Decimal::from_str_exact(text) };
    parsed.map_err(|_| {
        refusal(format!("{text:.60} is no number of up to 28 digits; use `| float` if it need not be exact"))
    })
}

pub fn not_a_number(value: &Value) -> Error {
    let what = match value.as_str() {
        _ if value.is_undefined() => return minijinja::ErrorKind::UndefinedError.into(),
        Some(text) => format!("the text \"{text:.60}\""),
        None => format!("a value of the kind {}", value.kind()),
    };
    refusal(format!(
        "{what} is no number; correct the input, join texts with `~`, or use `| decimal(default=0)` for what may be empty"
    ))
}

/// How two values compare as numbers or dates. `None` leaves it to Jinja.
pub fn compare(state: &State, left: &Value, right: &Value, orders: bool) -> Result<Option<Ordering>, Error> {
    if [left, right].iter().all(|list| list.kind() == ValueKind::Seq) {
        for (one, other) in left.try_iter()?.zip(right.try_iter()?) {
            state.consume_fuel(1)?;
            let order = compare(state, &one, &other, orders)?.unwrap_or_else(|| one.cmp(&other));
            if order.is_ne() {
                return Ok(Some(order));
            }
        }
        return Ok(Some(left.len().cmp(&right.len())));
    }
    if let Some(order) = dates::compare(left, right, orders)? {
        return Ok(Some(order));
    }
    let has_number = is_number(left) || is_number(right);
    let is_open = |value: &Value| !matches!(value.kind(), ValueKind::Number | ValueKind::Bool | ValueKind::Undefined);
    // Codes such as 01 and 1 are not the same text.
    if !(is_open(left) || is_open(right)) || !(has_number || orders) {
        return Ok(None);
    }
    if (is_numeric(left) && is_numeric(right)) || (has_number && orders) {
        return Ok(Some(number_in(state, left)?.cmp(&number_in(state, right)?)));
    }
    Ok(None)
}

pub fn contains(state: &State, items: &Value, wanted: &Value) -> Result<bool, Error> {
    if matches!(items.kind(), ValueKind::Seq | ValueKind::Iterable) && (is_numeric(wanted) || dates::is_date(wanted)) {
        for (item, count) in items.try_iter()?.zip(1..) {
            if compare(state, &item, wanted, false)? == Some(Ordering::Equal) {
                return state.consume_fuel(count).map(|()| true);
            }
        }
    }
    Ok(false)
}
