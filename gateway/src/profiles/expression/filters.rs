//! Jinja's filters and tests, where they must know about exact decimals, escaped text or the size limit.

use std::cmp::Ordering;
use std::sync::LazyLock;

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, State, Value, filters, tests};
use regex::Regex;
use rust_decimal::{Decimal, RoundingStrategy};

use super::escape::Escape;
use super::number::{self, Exact, exact, is_number, is_numeric, number_in, value_of};
use super::operators::{Arithmetic, with_scale};
use super::program::Hook;
use super::{dates, json, ledger, refusal};

/// These hand on their input as it is.
const TRANSPARENT: [&str; 7] = ["default", "d", "safe", "escape", "e", "trim", "indent"];
const DECIMAL_AWARE: [&str; 7] = ["default", "d", "tojson", "round", "abs", "decimal", "records"];
/// These keep the author's markup in a captured text.
const KEEP_MARKUP: [&str; 6] = ["upper", "lower", "title", "capitalize", "replace", "string"];

type Holds = fn(Ordering) -> bool;

pub fn install(environment: &mut Environment, escape: Escape) {
    environment.add_filter(Hook::Filter.name(), move |state: &mut State, given: Rest<ValueOrKwargs>| {
        apply(state, given.into_values(), escape)
    });
    environment.add_filter("decimal", decimal);
    environment.add_filter("round", round);
    environment.add_filter("sum", sum);
    environment.add_filter("abs", |state: &State, value: Value| match value.kind() {
        ValueKind::Number => filters::abs(value),
        _ => Ok(value_of(number_in(state, &value)?.abs())),
    });
    environment.add_filter("sort", |state: &State, items: Value, options: Kwargs| {
        let descends = options.get::<Option<bool>>("reverse")?.unwrap_or(false);
        ranked(state, &items, &options, descends)?
            .map_or_else(|| filters::sort(state, items, options), |all| Ok(all.into()))
    });
    for (name, descends) in [("min", false), ("max", true)] {
        environment.add_filter(name, move |state: &State, items: Value, options: Kwargs| {
            match ranked(state, &items, &options, descends)? {
                Some(all) => Ok(all.into_iter().next().unwrap_or_default()),
                None if descends => filters::max(state, items, options),
                None => filters::min(state, items, options),
            }
        });
    }
    environment.add_filter("tojson", move |value: &Value, indent: Option<Value>, options: Kwargs| {
        let text = json::for_filter(value, indent, options)?;
        // Jinja takes JSON to be escaped already, which it is not for other targets.
        let is_escaped = matches!(escape, Escape::Json | Escape::Html);
        Ok::<_, Error>(if is_escaped { Value::from_safe_string(text) } else { text.into() })
    });
    install_tests(environment);
}

fn install_tests(environment: &mut Environment) {
    let comparisons: [(&[&str], bool, Holds); 6] = [
        (&["eq", "equalto", "=="], false, Ordering::is_eq),
        (&["ne", "!="], false, Ordering::is_ne),
        (&["lt", "lessthan", "<"], true, Ordering::is_lt),
        (&["le", "<="], true, Ordering::is_le),
        (&["gt", "greaterthan", ">"], true, Ordering::is_gt),
        (&["ge", ">="], true, Ordering::is_ge),
    ];
    for (names, orders, holds) in comparisons {
        for name in names {
            environment.add_test(*name, move |state: &State, left: &Value, right: &Value| {
                if orders && (left.is_undefined() || right.is_undefined()) {
                    return Err(number::not_a_number(&Value::UNDEFINED));
                }
                Ok(holds(number::compare(state, left, right, orders)?.unwrap_or_else(|| left.cmp(right))))
            });
        }
    }
    environment.add_test("in", |state: &State, wanted: &Value, items: &Value| {
        Ok::<_, Error>(number::contains(state, items, wanted)? || tests::is_in(state, wanted, items)?)
    });
    environment.add_test("number", |value: &Value| tests::is_number(value) || is_number(value));
    let rest =
        |state: &State, value: &Value, divisor| Arithmetic::Remainder.calculate(number_in(state, value)?, divisor);
    for (name, wanted) in [("even", Decimal::ZERO), ("odd", Decimal::ONE)] {
        environment.add_test(name, move |state: &State, value: &Value| {
            rest(state, value, Decimal::TWO).map(|rest| rest == wanted)
        });
    }
    environment.add_test("divisibleby", move |state: &State, value: &Value, divisor: &Value| {
        rest(state, value, number_in(state, divisor)?).map(|rest| rest.is_zero())
    });
}

/// Applies the filter that the last argument names.
fn apply(state: &mut State, mut given: Vec<Value>, escape: Escape) -> Result<Value, Error> {
    let name = given.pop().unwrap_or_default();
    let name = name.as_str().unwrap_or_default();
    let Some(input) = given.first_mut() else { return state.apply_filter(name, &given) };
    let keeps_markup = input.is_safe() && KEEP_MARKUP.contains(&name) && escape.has_markup(input);
    if exact(input).is_some() && !DECIMAL_AWARE.contains(&name) {
        *input = input.to_string().into();
    } else if !keeps_markup && !TRANSPARENT.contains(&name) {
        *input = escape.plain(input.clone());
    }
    ledger::require_room_for(name, &given)?;
    match (name, &mut given[..]) {
        ("format", [_, values @ ..]) => {
            values.iter_mut().for_each(|value| *value = escape.plain(value.clone()));
            numbers_for_format(state, &mut given)?;
        }
        ("int" | "float", [input, ..]) if is_numeric(input) && !is_number(input) => {
            *input = number_in(state, input).map_or_else(|_| input.clone(), |number| number.to_string().into());
        }
        ("map", [items, filter, rest @ ..]) if filter.as_str().is_some() => {
            let each = |item| apply(state, [&[item], &*rest, std::slice::from_ref(filter)].concat(), escape);
            return ledger::collect(items.try_iter()?.map(each));
        }
        _ => {}
    }
    let result = state.apply_filter(name, &given)?;
    // These give pairs, which Jinja has put in the order of their texts.
    let option = |key| given.last().filter(|last| last.is_kwargs()).and_then(|last| last.get_attr(key).ok());
    let (by_value, descends) = (option("by") == Some("value".into()), option("reverse").is_some_and(|is| is.is_true()));
    if name == "groupby" || (name == "dictsort" && by_value) {
        let options = Kwargs::from_iter([("attribute", Value::from(if by_value { "1" } else { "0" }))]);
        return Ok(ranked(state, &result, &options, descends)?.map_or(result, Value::from));
    }
    Ok(if keeps_markup { escape.after_change_of_case(&result.to_string()) } else { result })
}

/// `decimal(',')` names the decimal mark, and `default` stands in for what is empty or absent.
fn decimal(state: &State, value: &Value, mark: Option<char>, options: Kwargs) -> Result<Value, Error> {
    let default = options.get::<Option<Value>>("default")?;
    options.assert_all_used()?;
    let is_empty = value.is_undefined() || value.is_none() || value.as_str().is_some_and(|text| text.trim().is_empty());
    let value = default.as_ref().filter(|_| is_empty).unwrap_or(value);
    let number = match (value.as_str().filter(|_| is_numeric(value)), mark) {
        (Some(text), Some(mark @ ('.' | ','))) => {
            let (whole, fraction) = text.trim().split_once(mark).unwrap_or((text.trim(), ""));
            let groups = whole.split(['.', ',']);
            if groups.clone().skip(1).any(|group| group.len() != 3) {
                return Err(refusal(format!("{text:.60} has another decimal mark than {mark}")));
            }
            number::parse(format!("{}.{fraction}", groups.collect::<String>()).trim_end_matches('.'))?
        }
        (_, Some(mark)) if !matches!(mark, '.' | ',') => return Err(refusal("a decimal mark is '.' or ','")),
        _ => number_in(state, value)?,
    };
    Ok(value_of(number))
}

/// Half a cent goes up, as on an invoice.
fn rounded(number: Decimal, places: u32) -> Decimal {
    with_scale(number.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero), places)
}

fn round(
    state: &State,
    value: Value,
    places: Option<i32>,
    method: Option<&str>,
    options: Kwargs,
) -> Result<Value, Error> {
    if value.kind() == ValueKind::Number {
        return filters::round(value, places, method, options);
    }
    let places = places.or(options.get("precision")?).unwrap_or(0);
    let places = u32::try_from(places).map_err(|_| refusal("to round to tens, divide by 10 first"))?;
    let number = number_in(state, &value)?;
    let strategy = match method.or(options.get("method")?) {
        None | Some("common") => RoundingStrategy::MidpointAwayFromZero,
        Some("floor") => RoundingStrategy::ToNegativeInfinity,
        Some("ceil") => RoundingStrategy::ToPositiveInfinity,
        Some(_) => return Err(refusal("the method of rounding is common, floor or ceil")),
    };
    options.assert_all_used()?;
    Ok(value_of(with_scale(number.round_dp_with_strategy(places, strategy), places)))
}

fn sum(state: &State, items: Value, path: Option<&str>, start: Option<Value>, options: Kwargs) -> Result<Value, Error> {
    let path = path.map(str::to_owned).or(options.get("attribute")?);
    let (path, start) = (path.as_deref(), start.or(options.get("start")?));
    let terms = items.try_iter()?.map(|item| at(item, path.unwrap_or_default())).collect::<Result<Vec<_>, _>>()?;
    let is_open = |term: &Value| !matches!(term.kind(), ValueKind::Bool | ValueKind::Number);
    if !terms.iter().chain(&start).any(is_open) {
        return filters::sum(state, items, path, start, options);
    }
    options.assert_all_used()?;
    state.consume_fuel(terms.len() as u64)?;
    let mut terms = terms.iter().chain(&start);
    terms.try_fold(Decimal::ZERO, |sum, term| Arithmetic::Add.calculate(sum, number_in(state, term)?)).map(value_of)
}

/// The items in order, if any of their keys is a number or a date. Otherwise Jinja's own order is right.
fn ranked(state: &State, items: &Value, options: &Kwargs, descends: bool) -> Result<Option<Vec<Value>>, Error> {
    let Ok(items) = items.try_iter() else { return Ok(None) };
    let (mut keyed, mut has_numbers): (Vec<_>, _) = (items.map(|item| (Vec::new(), item)).collect(), false);
    let folds_case = options.get::<Option<bool>>("case_sensitive")? != Some(true);
    for path in options.get::<Option<&str>>("attribute")?.unwrap_or_default().split(',') {
        let column = keyed.iter().map(|(_, item)| at(item.clone(), path.trim())).collect::<Result<Vec<_>, _>>()?;
        if !column.is_empty() && column.iter().all(Value::is_undefined) {
            return Err(minijinja::ErrorKind::UndefinedError.into());
        }
        let is_blank = |key: &Value| key.is_undefined() || key.is_none() || key.as_str() == Some("");
        let filled = || column.iter().filter(|key| !is_blank(key));
        let is_open = filled().any(|key| key.kind() != ValueKind::Number);
        let are_numbers = is_open && (filled().all(is_numeric) || filled().any(is_number));
        let dates = dates::sort_keys(&column)?;
        has_numbers |= are_numbers || dates.is_some();
        for ((keys, _), key) in keyed.iter_mut().zip(dates.as_ref().unwrap_or(&column)) {
            keys.push(match key.as_str() {
                _ if are_numbers && is_blank(key) => Value::UNDEFINED,
                _ if are_numbers => Value::from_object(Exact(number_in(state, key)?)),
                Some(text) if folds_case => text.to_lowercase().into(),
                _ => key.clone(),
            });
        }
    }
    if !has_numbers {
        return Ok(None);
    }
    options.assert_all_used()?;
    state.consume_fuel(keyed.len() as u64 * u64::from(keyed.len().ilog2()))?;
    keyed.sort_by(|(one, _), (other, _)| if descends { other.cmp(one) } else { one.cmp(other) });
    Ok(Some(keyed.into_iter().map(|(_, item)| item).collect()))
}

/// What a dotted path leads to, which may be undefined.
fn at(item: Value, path: &str) -> Result<Value, Error> {
    let step = |value: Value, part: &str| {
        part.parse().map_or_else(|_| value.get_attr(part), |index| value.get_item_by_index(index)).unwrap_or_default()
    };
    let found = path.split('.').filter(|part| !part.is_empty()).fold(item, step);
    json::require_valid(&found).map(|()| found)
}

/// Rounds exactly first, since the nearest float may lie on the other side of a half.
fn numbers_for_format(state: &State, given: &mut [Value]) -> Result<(), Error> {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%[-+ #0]*[0-9]*(?:\.([0-9]+))?([a-zA-Z%])").expect("it is valid"));
    let [pattern, values @ ..] = given else { return Ok(()) };
    let fields = FIELD.captures_iter(pattern.as_str().unwrap_or_default()).filter(|field| &field[2] != "%");
    for (field, value) in fields.zip(values).filter(|(_, value)| value.kind() != ValueKind::Number && is_numeric(value))
    {
        let places = field.get(1).and_then(|places| places.as_str().parse().ok()).unwrap_or(6);
        *value = match &field[2] {
            "d" | "i" => value_of(number_in(state, value)?.trunc()),
            "f" | "F" => {
                rounded(number_in(state, value)?, places).to_string().parse::<f64>().unwrap_or(f64::NAN).into()
            }
            _ => value.to_string().into(),
        };
    }
    Ok(())
}
