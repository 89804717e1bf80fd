//! `/_sim/`: what the Rust API offers, as JSON.

use edsn_schemas::{Element, PartyId, decode_text};
use http::StatusCode;
use http::request::Parts;
use jiff::{Span, Timestamp, civil};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::response::{self, Refusal, Response};
use super::{Server, ledger_query, page, register};
use crate::hub::{Hub, Orders};
use crate::market::AMSTERDAM;
use crate::{Chaos, Scenario};

pub(super) const PREFIX: &str = "/_sim";
const ROUTES: &str = "under /_sim/, GET health, ledger, script, queues, register, clock or sessions; POST to script, \
                      scenario, chaos, queues, register, clock, sessions or reset; or DELETE sessions/ID";
const YEARS: std::ops::RangeInclusive<i16> = 2000..=2200;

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"now": "2027-03-01T09:00:00Z"} or {"advance": "2d"}"#)]
struct NewTime {
    now: Option<String>,
    advance: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "nothing, or an object with a script")]
struct NewSession {
    script: String,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "nothing")]
struct Nothing {}

pub(super) async fn answer(server: &Server, head: &Parts, body: &[u8]) -> Response {
    if let Some(file) = page::file(head) {
        return file;
    }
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
    let (hub, query) = (&server.hub, head.uri.query().unwrap_or_default());
    let done = json!({ "status": "ok" });
    match (head.method.as_str(), head.uri.path()[PREFIX.len()..].trim_matches('/')) {
        ("GET", "ledger") => ledger_query::answer(hub, query).await,
        ("GET", "register") => register::answer(hub.market(), query),
        // Passing over a parameter would act on more than was meant.
        (_, name) if !query.is_empty() => Err(bad(format!(
            "{name:.40} takes no parameter, so not {query:.100}; give values in a JSON body, and POST to sessions for a hub of your own"
        ))),
        ("GET", "health") => Ok(done),
        ("GET", "script") => Ok(json!({ "script": hub.script().to_string() })),
        ("GET", "queues") => Ok(json!({ "queues": hub.market().queued() })),
        ("GET", "clock") => Ok(clock(hub)),
        ("POST", "clock") => {
            hub.set_clock(read::<NewTime>(body)?.from(hub.market().now()).map_err(bad)?);
            Ok(clock(hub))
        }
        ("POST", "register") => {
            hub.set_facts(&read(body)?).map_err(bad)?;
            Ok(done)
        }
        ("POST", "queues") => {
            let NewItem { party, operation, receiver, item } = read(body)?;
            hub.queue_item(&party, receiver.as_ref(), &operation, element(&item)?).map_err(bad)?;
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
            read_optional::<Nothing>(body)?;
            server.reset().await;
            Ok(done)
        }
        (_, path) if path.starts_with("sessions") => sessions(server, head, path, body).await,
        _ => Err((StatusCode::NOT_FOUND, ROUTES.into())),
    }
}

async fn sessions(server: &Server, head: &Parts, path: &str, body: &[u8]) -> Result<Value, Refusal> {
    let sessions =
        server.sessions.upgrade().ok_or((StatusCode::SERVICE_UNAVAILABLE, "the simulator is stopping".into()))?;
    let describe = |(id, port): (String, u16)| json!({ "id": id, "url": server.url_for(head, port) });
    match (head.method.as_str(), path, path.strip_prefix("sessions/")) {
        ("GET", "sessions", _) => Ok(json!({ "sessions": Vec::from_iter(sessions.list().into_iter().map(describe)) })),
        ("POST", "sessions", _) => {
            let orders =
                Orders { script: read_optional::<NewSession>(body)?.script.parse().map_err(bad)?, ..Orders::default() };
            sessions.start(&orders).map(describe).map_err(|cause| (StatusCode::SERVICE_UNAVAILABLE, cause))
        }
        ("DELETE", _, Some(id)) => match sessions.end(id).await {
            true => Ok(json!({ "status": "ok" })),
            false => Err((
                StatusCode::NOT_FOUND,
                format!("there is no session {id:.40}; it may have idled, and GET sessions lists the others"),
            )),
        },
        _ => Err((StatusCode::NOT_FOUND, ROUTES.into())),
    }
}

fn clock(hub: &Hub) -> Value {
    let clock = hub.market().clock();
    json!({ "now": clock.now(), "today": AMSTERDAM.to_datetime(clock.now()).date(), "set": clock.set_to.is_some() })
}

impl NewTime {
    /// Without an offset, a time is Dutch. So are the days that pass.
    fn from(self, present: Timestamp) -> Result<Timestamp, &'static str> {
        let time = match (self.now, self.advance) {
            (Some(text), None) => {
                let local = || AMSTERDAM.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
                text.parse().ok().or_else(local).ok_or("`now` is a time such as 2027-03-01T09:00:00Z, or a date")?
            }
            (None, Some(text)) => {
                let span = text.parse::<Span>().ok().filter(|span| !span.is_negative());
                let later = span.and_then(|span| present.to_zoned_datetime(AMSTERDAM.clone()).checked_add(span).ok());
                later.ok_or("`advance` is a time ahead, such as 90m, 2d or 1mo")?.timestamp()
            }
            _ => return Err("give either `now` or `advance`"),
        };
        YEARS
            .contains(&AMSTERDAM.to_datetime(time).year())
            .then_some(time)
            .ok_or("the clock goes from the year 2000 to 2200")
    }
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_str(&decode_text(body).map_err(bad)?).map_err(|error| bad(format!("the JSON is wrong: {error}")))
}

fn read_optional<T: DeserializeOwned + Default>(body: &[u8]) -> Result<T, Refusal> {
    if body.trim_ascii().is_empty() { Ok(T::default()) } else { read(body) }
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

pub(super) fn bad(reason: impl ToString) -> Refusal {
    (StatusCode::BAD_REQUEST, reason.to_string())
}
