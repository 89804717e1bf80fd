//! Holds a render to its limits of size and depth, also for what it keeps and does not print.

use std::collections::HashMap;

use edsn_schemas::MAX_DOCUMENT_BYTES;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, State, Value, tests};

use super::program::Hook;
use super::refusal;
use crate::profiles::tree;

/// Values are printed and dropped by recursion, so this protects the stack.
pub const MAX_DEPTH: usize = 100;
/// A macro's text is written again by each caller.
const MAX_WRITTEN_BYTES: usize = MAX_DOCUMENT_BYTES * 4;
/// These filters make text of whatever they get.
const WRITE_OUT: [&str; 14] = [
    "string",
    "pprint",
    "join",
    "format",
    "replace",
    "upper",
    "lower",
    "title",
    "capitalize",
    "trim",
    "indent",
    "safe",
    "escape",
    "e",
];
const ITEMS_PER_STEP: usize = 16;

#[derive(Default)]
struct Ledger {
    written: usize,
    /// Each variable's latest value, with its size.
    kept: HashMap<Value, (Value, usize)>,
    kept_bytes: usize,
    /// The two lists that `+` last joined.
    joined: Option<[Value; 2]>,
}

pub fn install(environment: &mut Environment) {
    environment.add_filter(Hook::Keep.name(), |state: &mut State, given: &Value| {
        let [value, name, is_sum] = [0, 1, 2].map(|index| given.get_item_by_index(index).unwrap_or_default());
        keep(state, value, name, is_sum.is_true()).map(|value| vec![value])
    });
    environment.add_test(Hook::Fits.name(), |text: &Value| require_room(bytes_of(text)).map(|()| true));
}

pub fn require_room(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_DOCUMENT_BYTES { Err(ErrorKind::WriteFailure.into()) } else { Ok(()) }
}

/// For a value that Jinja is about to write out, which it does without a limit.
pub fn require_text(value: &Value) -> Result<(), Error> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map | ValueKind::Bytes => super::json::text(value).map(drop),
        _ => super::json::require_valid(value),
    }
}

/// For the filters whose result can be far larger than their input.
pub fn require_room_for(filter: &str, given: &[Value]) -> Result<(), Error> {
    let text = |index: usize| given.get(index).and_then(Value::as_str).unwrap_or_default();
    if WRITE_OUT.contains(&filter) {
        given.iter().filter(|value| !value.is_kwargs()).try_for_each(require_text)?;
    }
    require_room(match (filter, given) {
        ("replace", _) if text(2).len() > text(1).len() => {
            text(0).len() + text(0).matches(text(1)).count().saturating_mul(text(2).len() - text(1).len())
        }
        ("indent", [_, width, ..]) => text(0).lines().count().saturating_mul(width.as_usize().unwrap_or(0)),
        ("join", [items, ..]) => {
            let mut sizes = items.try_iter().into_iter().flatten().map(|item| bytes_of(&item) + text(1).len());
            sizes.try_fold(0, |sum, size| require_room(sum + size).map(|()| sum + size))?
        }
        _ => 0,
    })
}

/// Collects what a filter makes of each item, within the limit.
pub fn collect(items: impl Iterator<Item = Result<Value, Error>>) -> Result<Value, Error> {
    let mut size = Size::default();
    items
        .map(|item| item.and_then(|item| size.add(&item, 0).map(|()| item)))
        .collect::<Result<Vec<_>, _>>()
        .map(Value::from)
}

pub fn note_written(state: &mut State, bytes: usize) -> Result<(), Error> {
    let ledger = ledger(state);
    ledger.written += bytes;
    if ledger.written > MAX_WRITTEN_BYTES { Err(ErrorKind::WriteFailure.into()) } else { Ok(()) }
}

pub fn note_join(state: &mut State, left: &Value, right: &Value) -> Result<(), Error> {
    ledger(state).joined = is_list(left).then(|| [left.clone(), right.clone()]);
    require_room(bytes_of(left) + bytes_of(right))
}

fn ledger<'a>(state: &'a mut State) -> &'a mut Ledger {
    state.get_or_insert_extension_with(Ledger::default)
}

/// Returns the value that the variable gets.
fn keep(state: &mut State, mut value: Value, name: Value, is_sum: bool) -> Result<Value, Error> {
    let (earlier, earlier_bytes) = ledger(state).kept.remove(&name).unwrap_or_default();
    let mut size = Size::default();
    match ledger(state).joined.take().filter(|[start, _]| is_sum && tests::is_sameas(start, &earlier)) {
        // A list that grows in a loop is not measured again each time.
        Some([_, addition]) => {
            size.bytes = earlier_bytes;
            size.add(&addition, 1)?;
        }
        None => {
            // A namespace's field counts as inside it.
            size.add(&value, usize::from(name.as_str().is_some_and(|name| name.contains('.'))))?;
            // A lazy list holds the one that it was made from, and so nests unseen.
            if is_list(&value) && !value.is_tuple() {
                value = value.try_iter()?.collect();
            }
        }
    }
    state.consume_fuel((size.items / ITEMS_PER_STEP) as u64)?;
    let ledger = ledger(state);
    ledger.kept_bytes = ledger.kept_bytes - earlier_bytes + size.bytes;
    ledger.kept.insert(name, (value.clone(), size.bytes));
    require_room(ledger.kept_bytes).map(|()| value)
}

#[derive(Default)]
struct Size {
    bytes: usize,
    items: usize,
}

impl Size {
    fn add(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        self.items += 1;
        self.bytes += bytes_of(value) + 1;
        require_room(self.bytes)?;
        let Some(object) = value.as_object().filter(|_| !tree::is_input(value)) else { return Ok(()) };
        if depth >= MAX_DEPTH {
            return Err(too_deep());
        }
        // These can change after they have been measured.
        if depth > 0 && ["::Namespace", "::Loop"].iter().any(|name| object.type_name().ends_with(name)) {
            return Err(refusal("a namespace or loop cannot be kept inside another value; keep its fields"));
        }
        match object.try_iter_pairs().filter(|_| value.kind() == ValueKind::Map) {
            Some(mut pairs) => {
                pairs.try_for_each(|(key, item)| self.add(&key, depth + 1).and(self.add(&item, depth + 1)))
            }
            None => object.try_iter().into_iter().flatten().try_for_each(|item| self.add(&item, depth + 1)),
        }
    }
}

pub fn too_deep() -> Error {
    refusal(format!("a value nests deeper than the limit of {MAX_DEPTH}; add to a list with `+` instead"))
}

fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

fn bytes_of(value: &Value) -> usize {
    value.as_bytes().map_or(0, <[u8]>::len)
}
