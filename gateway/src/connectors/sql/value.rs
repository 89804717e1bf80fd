//! Values for a statement. They are bound as text, which the server reads by the type of their place, so that no
//! digit is lost and every type works. Values come from the server as JSON, for the same reasons.

use std::error::Error;
use std::fmt;

use bytes::BytesMut;
use indexmap::IndexMap;
use serde_json::value::RawValue;
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

/// A row's columns.
pub type Members<'a> = IndexMap<String, &'a RawValue>;

pub enum Parameter {
    /// As the server gave it, so text in a `json` place is a JSON string.
    Column(Box<RawValue>),
    /// From an expression, so text in a `json` place is the JSON itself.
    Value(Box<RawValue>),
    Bytes(Vec<u8>),
}

impl ToSql for Parameter {
    fn to_sql(&self, place: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        match self {
            Self::Bytes(bytes) => out.extend_from_slice(bytes),
            Self::Column(json) | Self::Value(json) if json.get() == "null" => return Ok(IsNull::Yes),
            Self::Column(json) if is_json(place) => out.extend_from_slice(json.get().as_bytes()),
            Self::Column(json) | Self::Value(json) => out.extend_from_slice(literal(json, place)?.as_bytes()),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, place: &Type) -> Format {
        if matches!(self, Self::Bytes(_)) && *base(place) == Type::BYTEA { Format::Binary } else { Format::Text }
    }

    to_sql_checked!();
}

/// The library logs this.
impl fmt::Debug for Parameter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("(a value)")
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Column(json) | Self::Value(json) => formatter.write_str(json.get()),
            Self::Bytes(bytes) => write!(formatter, "({} bytes, {})", bytes.len(), crate::model::digest(bytes)),
        }
    }
}

fn literal(json: &RawValue, place: &Type) -> serde_json::Result<String> {
    let text = json.get();
    Ok(match (text.as_bytes().first(), base(place).kind()) {
        (Some(b'"'), _) => serde_json::from_str(text)?,
        (Some(b'['), Kind::Array(element)) => {
            let item = |item: &RawValue| match item.get() {
                "null" => Ok("NULL".into()),
                text if is_json(element) => Ok(quoted(text)),
                text if text.starts_with('[') => literal(item, place),
                _ => literal(item, element).map(|text| quoted(&text)),
            };
            let items: Result<Vec<_>, _> =
                serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(item).collect();
            format!("{{{}}}", items?.join(","))
        }
        _ => text.to_owned(),
    })
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

fn is_json(place: &Type) -> bool {
    [Type::JSON, Type::JSONB].contains(base(place))
}

fn base(place: &Type) -> &Type {
    if let Kind::Domain(inner) = place.kind() { base(inner) } else { place }
}
