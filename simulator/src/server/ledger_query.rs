//! `GET /_sim/ledger`: entries as JSON, filtered, a page at a time.

use std::cell::LazyCell;
use std::time::Duration;

use bytes::Bytes;
use edsn_schemas::{Catalogue, Element, MAX_DOCUMENT_BYTES, Package, Shape, soap};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::control::bad;
use super::response::Refusal;
use crate::hub::Hub;
use crate::scenario::{has_value_at, values_at};
use crate::{Effect, Entry, Violation};

const DEFAULT_ENTRIES: usize = 100;
const MAX_ENTRIES: usize = 10_000;
const DEFAULT_WAIT: Duration = Duration::from_secs(10);
const MAX_WAIT: Duration = Duration::from_secs(600);
const EANS_SHOWN: usize = 10;
const EAN_FIELDS: [&str; 2] = ["EANID", "MarketEvaluationPoint/mRID"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    #[serde(default)]
    after: u64,
    limit: Option<usize>,
    #[serde(default)]
    bodies: Bodies,
    service: Option<String>,
    operation: Option<String>,
    sender: Option<String>,
    message_id: Option<String>,
    correlation_id: Option<String>,
    effect: Option<Effect>,
    ean: Option<String>,
    /// It may be given several times, so it is read apart.
    #[serde(skip)]
    fields: Vec<(String, String)>,
    #[serde(rename = "field")]
    _field: Option<String>,
    violation: Option<String>,
    count: Option<usize>,
    wait: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Bodies {
    #[default]
    False,
    True,
    Tree,
}

pub(super) async fn answer(hub: &Hub, query: &str) -> Result<Value, Refusal> {
    let query = Query::read(query, hub.catalogue()).map_err(bad)?;
    let limit = query.limit.unwrap_or(DEFAULT_ENTRIES.max(query.count.unwrap_or(0)).min(MAX_ENTRIES));
    if !(1..=MAX_ENTRIES).contains(&limit) {
        return Err(bad(format!("the limit is from 1 to {MAX_ENTRIES}; pass a page's `next` as `after` for more")));
    }
    if query.count.is_some() || query.wait.is_some() {
        wait(hub, &query).await?;
    }
    let ledger = hub.ledger_after(query.after);
    let mut wanted = ledger.entries().filter(|(entry, _)| query.matches(entry));
    let (mut entries, mut bytes, mut last) = (Vec::new(), 0, None);
    while entries.len() < limit
        && bytes < MAX_DOCUMENT_BYTES
        && let Some((entry, number)) = wanted.next()
    {
        bytes += if query.bodies == Bodies::False { 0 } else { entry.size() };
        entries.push(describe(&entry, number, query.bodies, hub.catalogue()));
        last = Some(number);
    }
    Ok(
        json!({ "totals": ledger.totals, "evicted": ledger.evicted, "next": wanted.next().and(last), "entries": entries }),
    )
}

/// Each entry is looked at once.
async fn wait(hub: &Hub, query: &Query) -> Result<(), Refusal> {
    let patience = query.wait.as_deref().map_or(Ok(DEFAULT_WAIT), humantime::parse_duration).ok();
    let patience =
        patience.filter(|time| *time <= MAX_WAIT).ok_or_else(|| bad("`wait` is a time such as 10s, of at most 10m"))?;
    let (count, mut found, mut seen) = (query.count.unwrap_or(1), 0, query.after);
    let counting = async {
        loop {
            let ledger = hub.ledger_after(seen);
            found += ledger.entries().filter(|(entry, _)| query.matches(entry)).take(count - found).count();
            if found == count {
                return;
            }
            seen = seen.max(ledger.totals.requests);
            hub.wait_for_requests(seen + 1).await;
        }
    };
    tokio::time::timeout(patience, counting).await.map_err(|_| {
        let (waited, all) = (humantime::format_duration(patience), hub.totals().requests);
        (
            StatusCode::REQUEST_TIMEOUT,
            format!("after {waited}, {found} of the {count} wanted requests have come, among {all} in all"),
        )
    })
}

impl Query {
    /// A misspelt name would give an empty page, which a test would take for "nothing was sent".
    fn read(text: &str, catalogue: &Catalogue) -> Result<Self, String> {
        let (fields, mut others): (Vec<_>, Vec<_>) =
            form_urlencoded::parse(text.as_bytes()).partition(|(key, _)| key == "field");
        others.extend(fields.first().cloned());
        let others = form_urlencoded::Serializer::new(String::new()).extend_pairs(others).finish();
        let mut query: Self =
            serde_urlencoded::from_str(&others).map_err(|error| format!("the query is wrong: {error}"))?;
        let operations = || catalogue.services().flatten().flat_map(|service| service.operations());
        for (_, field) in &fields {
            let is_known = |path: &str| operations().any(|operation| has_value_at(operation.request(), path));
            let (path, value) = field.split_once(['=', ':']).filter(|(path, _)| is_known(path)).ok_or_else(|| {
                format!(
                    "field={field:.100} names no known element with a value; write an element's name and its value, as in field=Dossier/ID:123"
                )
            })?;
            query.fields.push((path.into(), value.into()));
        }
        let is_unknown = |name: &&String| operations().all(|operation| !operation.name().eq_ignore_ascii_case(name));
        let service = query.service.iter().try_for_each(|name| catalogue.service(name).map(drop));
        let operation =
            query.operation.iter().filter(is_unknown).try_for_each(|name| catalogue.operation(name, None).map(drop));
        service.and(operation).map_err(|error| error.to_string())?;
        let kinds = [&["true", "false"], <Violation as strum::VariantNames>::VARIANTS].concat();
        match (&query.violation, &query.ean) {
            (Some(kind), _) if !kinds.contains(&&**kind) => Err(format!("`violation` is one of: {}", kinds.join(", "))),
            (_, Some(ean)) if ean.len() != 18 => {
                Err("`ean` is that of a connection, with 18 digits; for a party, use `sender`".into())
            }
            _ => Ok(query),
        }
    }

    fn matches(&self, entry: &Entry) -> bool {
        let texts = [
            (&self.service, &entry.service),
            (&self.operation, &entry.operation),
            (&self.sender, &entry.sender),
            (&self.message_id, &entry.message_id),
            (&self.correlation_id, &entry.correlation_id),
        ];
        let agrees = |(wanted, own): (&Option<String>, &Option<String>)| {
            wanted.as_ref().is_none_or(|wanted| own.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(wanted)))
        };
        let has_violation = |kind: &str| match kind {
            "true" | "false" => entry.violations.is_empty() == (kind == "false"),
            _ => entry.violations.iter().any(|violation| <&str>::from(violation) == kind),
        };
        let [request, reply] = [Some(&entry.request), entry.reply.as_ref()]
            .map(|body| LazyCell::new(move || body.and_then(message).unwrap_or_default()));
        texts.into_iter().all(agrees)
            && self.effect.is_none_or(|effect| effect == entry.effect)
            && self.violation.as_deref().is_none_or(has_violation)
            && self.fields.iter().all(|(path, value)| values_at(&request, path).contains(&&**value))
            && self.ean.as_deref().is_none_or(|ean| eans(&request).contains(&ean) || eans(&reply).contains(&ean))
    }
}

fn describe(entry: &Entry, number: u64, bodies: Bodies, catalogue: &Catalogue) -> Value {
    let request = message(&entry.request);
    let mut described = json!({
        "number": number,
        "time": entry.time,
        "connection": entry.connection,
        "service": entry.service,
        "operation": entry.operation,
        "sender": entry.sender,
        "message_id": entry.message_id,
        "correlation_id": entry.correlation_id,
        "eans": Vec::from_iter(request.iter().flat_map(eans).take(EANS_SHOWN)),
        "path": entry.path,
        "soap_action": entry.soap_action,
        "step": entry.step.to_string(),
        "rule": entry.rule,
        "by_chaos": entry.by_chaos,
        "effect": entry.effect,
        "refusal": entry.refusal,
        "violations": entry.violations.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "note": entry.note,
    });
    let operation = || catalogue.operation(entry.operation.as_deref()?, entry.service.as_deref()).ok();
    (described["request"], described["reply"]) = match bodies {
        Bodies::False => return described,
        Bodies::True => {
            (json!(String::from_utf8_lossy(&entry.request)), json!(entry.reply.as_deref().map(String::from_utf8_lossy)))
        }
        Bodies::Tree => {
            let (operation, reply) = (operation(), entry.reply.as_ref().and_then(message));
            let shapes = operation.as_ref().map(|operation| (operation.request(), operation.reply())).unzip();
            (tree(request, shapes.0), tree(reply, shapes.1))
        }
    };
    described
}

/// `null` for what is not SOAP.
fn tree(message: Option<Element>, shape: Option<Shape>) -> Value {
    let Some(message) = message else { return Value::Null };
    let content =
        shape.filter(|shape| shape.names(&message)).map_or_else(|| message.to_tree(), |shape| shape.to_tree(&message));
    Value::from_iter([(message.name, content)])
}

/// The body element or the fault. A body in parts starts with its boundary.
fn message(body: &Bytes) -> Option<Element> {
    let boundary =
        body.trim_ascii_start().strip_prefix(b"--").and_then(|rest| rest.split(|byte| *byte == b'\r').next());
    let kind =
        boundary.map(|boundary| format!("multipart/related; boundary=\"{}\"", String::from_utf8_lossy(boundary)));
    let package = Package::read(kind.as_deref().unwrap_or("text/xml"), body.clone()).ok()?;
    let mut envelope = Element::parse(&package.envelope).ok().filter(|root| *root.namespace == *soap::NAMESPACE)?;
    envelope.remove("Body")?.children.into_iter().next()
}

fn eans(message: &Element) -> Vec<&str> {
    EAN_FIELDS.iter().flat_map(|path| values_at(message, path)).collect()
}
