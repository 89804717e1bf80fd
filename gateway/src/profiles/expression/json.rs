//! Values as JSON. What does not exist is an error there, and a calculated decimal is a number with all its digits.

use std::cell::Cell;
use std::collections::BTreeSet;

use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{Error, ErrorKind, Value, filters};
use serde::Serialize;
use serde_json::value::RawValue;

use super::ledger::{MAX_DEPTH, require_room, too_deep};
use super::number::{self, Exact, exact};
use super::refusal;

/// JSON pointers to the texts in a stored value that are calculated decimals.
pub type Decimals = BTreeSet<String>;

/// A value that has been found to have a JSON form.
#[derive(Serialize)]
#[serde(untagged)]
enum Node {
    Decimal(Box<RawValue>),
    Scalar(Value),
    List(Vec<Node>),
    Map(indexmap::IndexMap<String, Node>),
}

impl Node {
    fn of(value: &Value, depth: usize, bytes: &Cell<usize>) -> Result<Self, Error> {
        bytes.set(bytes.get() + value.as_bytes().map_or(0, <[u8]>::len) + 2);
        require_room(bytes.get())?;
        require_valid(value)?;
        if let Some(number) = exact(value) {
            return RawValue::from_string(number.to_string())
                .map(Self::Decimal)
                .map_err(|error| refusal(error.to_string()));
        }
        let inner = |item: Value| Self::of(&item, depth + 1, bytes);
        match value.kind() {
            _ if depth > MAX_DEPTH => Err(too_deep()),
            ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
            ValueKind::Bytes => Err(not_text()),
            ValueKind::Seq | ValueKind::Iterable => {
                value.try_iter()?.map(inner).collect::<Result<_, _>>().map(Self::List)
            }
            ValueKind::Map => {
                let member = |(key, item): (Value, Value)| {
                    let key = key.to_string();
                    bytes.set(bytes.get() + key.len());
                    Ok((key, inner(item)?))
                };
                let pairs = value.as_object().and_then(|object| object.try_iter_pairs()).into_iter().flatten();
                pairs.map(member).collect::<Result<_, _>>().map(Self::Map)
            }
            _ => Ok(Self::Scalar(value.clone())),
        }
    }

    fn has_decimal(&self) -> bool {
        match self {
            Self::Decimal(_) => true,
            Self::Scalar(_) => false,
            Self::List(items) => items.iter().any(Self::has_decimal),
            Self::Map(members) => members.values().any(Self::has_decimal),
        }
    }

    fn stored(self, pointer: &dyn Fn() -> String, decimals: &mut Decimals) -> serde_json::Value {
        match self {
            Self::Decimal(digits) => {
                decimals.insert(pointer());
                digits.get().into()
            }
            Self::Scalar(value) => serde_json::to_value(value).unwrap_or_default(),
            Self::List(items) => items
                .into_iter()
                .zip(0..)
                .map(|(item, index)| item.stored(&|| step(&pointer(), index), decimals))
                .collect(),
            Self::Map(members) => {
                let member =
                    |(key, item): (String, Self)| (key.clone(), item.stored(&|| step(&pointer(), &key), decimals));
                members.into_iter().map(member).collect::<serde_json::Map<_, _>>().into()
            }
        }
    }
}

pub fn text(value: &Value) -> Result<String, Error> {
    serde_json::to_string(&Node::of(value, 0, &Cell::new(0))?).map_err(|error| refusal(error.to_string()))
}

/// As Jinja's `tojson` writes it, which is also fit for HTML.
pub fn for_filter(value: &Value, indent: Option<Value>, options: Kwargs) -> Result<String, Error> {
    let node = Node::of(value, 0, &Cell::new(0))?;
    if !node.has_decimal() {
        return filters::tojson(value, indent, options).map(|json| json.to_string());
    }
    let is_indented = indent.or(options.get("indent")?).is_some_and(|indent| indent.is_true());
    let written = if is_indented { serde_json::to_string_pretty(&node) } else { serde_json::to_string(&node) };
    let escaped = |json: String, special: char| json.replace(special, &format!("\\u{:04x}", u32::from(special)));
    Ok("<>&'".chars().fold(written.map_err(|error| refusal(error.to_string()))?, escaped))
}

/// The form in which a job keeps the variable `name`. Decimals become text, and are listed in `decimals`.
pub fn stored(name: &str, value: &Value, decimals: &mut Decimals) -> Result<serde_json::Value, String> {
    let node = Node::of(value, 0, &Cell::new(0)).map_err(|error| format!("{name}: {}", super::explain(&error)))?;
    decimals.retain(|pointer| pointer.split('/').next() != Some(name));
    Ok(node.stored(&|| name.to_owned(), decimals))
}

/// The value that was `stored`.
pub fn restored(pointer: &str, json: &serde_json::Value, decimals: &Decimals) -> Value {
    if !decimals.range(pointer.to_owned()..).next().is_some_and(|next| next.starts_with(pointer)) {
        return Serde(json).into();
    }
    let inner = |key: &dyn std::fmt::Display, item| restored(&step(pointer, key), item, decimals);
    match json {
        serde_json::Value::String(digits) if decimals.contains(pointer) => {
            number::parse(digits).map_or_else(|_| digits.into(), |number| Value::from_object(Exact(number)))
        }
        serde_json::Value::Array(items) => items.iter().zip(0..).map(|(item, index)| inner(&index, item)).collect(),
        serde_json::Value::Object(members) => {
            Value::from_pairs(members.iter().map(|(key, item)| (key.as_str(), inner(key, item))))
        }
        _ => Serde(json).into(),
    }
}

fn step(pointer: &str, key: impl std::fmt::Display) -> String {
    format!("{pointer}/{}", key.to_string().replace('~', "~0").replace('/', "~1"))
}

/// A cell that cannot be read is a value that holds its error.
pub fn require_valid(value: &Value) -> Result<(), Error> {
    if value.kind() != ValueKind::Invalid {
        return Ok(());
    }
    Err(refusal(
        value
            .to_string()
            .trim_start_matches("<invalid value: ")
            .trim_start_matches("invalid operation: ")
            .trim_end_matches('>'),
    ))
}

pub fn not_text() -> Error {
    refusal("a value is bytes and no text; pass it on whole, with `content`")
}
