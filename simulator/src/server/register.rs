//! `GET /_sim/register`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::control::bad;
use super::response::Refusal;
use crate::Ean;
use crate::market::Market;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    ean: Option<Ean>,
    after: Option<Ean>,
    limit: Option<usize>,
}

pub(super) fn answer(market: &Market, query: &str) -> Result<Value, Refusal> {
    let Query { ean, after, limit } =
        serde_urlencoded::from_str(query).map_err(|error| bad(format!("the query is wrong: {error}")))?;
    let limit = limit.unwrap_or(DEFAULT_LIMIT);
    if !(1..=MAX_LIMIT).contains(&limit) {
        return Err(bad(format!("`limit` is from 1 to {MAX_LIMIT}; pass `next` as `after` for more")));
    }
    let mut connections = match ean {
        Some(ean) => Vec::from_iter(market.registered(ean).filter(|_| Some(ean) > after)),
        None => market.registered_after(after, limit + 1),
    };
    let next = (connections.len() > limit).then(|| connections[limit - 1].ean);
    connections.truncate(limit);
    Ok(json!({ "connections": connections, "next": next }))
}
