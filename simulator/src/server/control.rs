//! `/_sim/`: what the Rust API offers, as JSON.

use edsn_schemas::{Element, PartyId, decode_text};
use http::StatusCode;
use http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::response::{self, Refusal, Response};
use super::{Server, ledger_page};
use crate::{Chaos, Scenario};

pub(super) const PREFIX: &str = "/_sim";
const ROUTES: &str = "under /_sim/, GET health, ledger or queues, or POST to script, scenario, chaos, queues or reset";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"script": "fault:3, ok"}"#)]
struct NewScript {
    script: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"rate": 0.3, "seed": 7}"#)]
struct NewChaos {
    rate: f64,
    seed: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with party, operation and item")]
struct NewItem {
    party: PartyId,
    operation: String,
    receiver: Option<PartyId>,
    /// Raw, so that long numbers keep their digits.
    item: Box<RawValue>,
}

pub(super) async fn answer(server: &Server, head: &Parts, body: &[u8]) -> Response {
    let (status, value) = match route(server, head, body).await {
        Ok(value) => (StatusCode::OK, value),
        Err(refusal) => {
            response::log(head, &refusal);
            (refusal.0, json!({ "error": refusal.1 }))
        }
    };
    response::whole(status, "application/json", format!("{value}\n"))
}

async fn route(server: &Server, head: &Parts, body: &[u8]) -> Result<Value, Refusal> {
    let hub = &server.hub;
    let done = json!({ "status": "ok" });
    match (head.method.as_str(), head.uri.path()[PREFIX.len()..].trim_matches('/')) {
        ("GET", "health") => Ok(done),
        ("GET", "ledger") => ledger_page::page(hub, head.uri.query().unwrap_or_default()).map_err(bad),
        ("GET", "queues") => Ok(json!({ "queues": hub.market().queued() })),
        ("POST", "queues") => {
            let NewItem { party, operation, receiver, item } = read(body)?;
            hub.market().queue_item(&party, receiver.as_ref(), &operation, element(&item)?).map_err(bad)?;
            Ok(done)
        }
        ("POST", "script") => {
            server.set_script(read::<NewScript>(body)?.script.parse().map_err(bad)?).await;
            Ok(done)
        }
        ("POST", "scenario") => {
            hub.set_scenario(Scenario::read("scenario", body).map_err(bad)?).map_err(bad)?;
            Ok(done)
        }
        ("POST", "chaos") => {
            let NewChaos { rate, seed } = read(body)?;
            let chaos = Chaos::new(rate, seed).map_err(bad)?;
            hub.set_chaos((rate > 0.0).then_some(chaos));
            Ok(json!({ "status": "ok", "seed": chaos.seed() }))
        }
        ("POST", "reset") => {
            server.reset().await;
            Ok(done)
        }
        _ => Err((StatusCode::NOT_FOUND, ROUTES.into())),
    }
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_str(&decode_text(body).map_err(bad)?).map_err(|error| bad(format!("the JSON is wrong: {error}")))
}

fn element(item: &RawValue) -> Result<Element, Refusal> {
    let unreadable = |error| bad(format!("the item cannot be read: {error}"));
    if let Ok(xml) = serde_json::from_str::<String>(item.get()) {
        return Element::parse(xml.as_bytes()).map_err(unreadable);
    }
    match Element::parse_json("item", item.get().as_bytes()).map_err(unreadable)?.children.try_into() {
        Ok::<[Element; 1], _>([element]) => Ok(element),
        Err(_) => Err(bad(r#"the item is XML in a string, or one element, such as {"Portaal_MeteringPoint": {}}"#)),
    }
}

fn bad(reason: impl ToString) -> Refusal {
    (StatusCode::BAD_REQUEST, reason.to_string())
}
