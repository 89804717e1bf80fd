//! The ledger as JSON, a page at a time.

use edsn_schemas::{Catalogue, LookupError, MAX_DOCUMENT_BYTES};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::hub::Hub;
use crate::{Effect, Entry};

const DEFAULT_ENTRIES: usize = 100;
const MAX_ENTRIES: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    #[serde(default)]
    after: u64,
    limit: Option<usize>,
    #[serde(default)]
    bodies: bool,
    service: Option<String>,
    operation: Option<String>,
    sender: Option<String>,
    message_id: Option<String>,
    correlation_id: Option<String>,
    effect: Option<Effect>,
}

pub(super) fn page(hub: &Hub, query: &str) -> Result<Value, String> {
    let query: Query = serde_urlencoded::from_str(query).map_err(|error| format!("the query is wrong: {error}"))?;
    query.refuse_unknown_names(hub.catalogue()).map_err(|error| error.to_string())?;
    let limit = query.limit.unwrap_or(DEFAULT_ENTRIES);
    if !(1..=MAX_ENTRIES).contains(&limit) {
        return Err(format!("the limit is from 1 to {MAX_ENTRIES}; pass a page's `next` as `after` for more"));
    }
    let ledger = hub.ledger_after(query.after);
    let mut wanted = ledger.entries().filter(|(entry, _)| query.matches(entry));
    let (mut entries, mut bytes, mut last) = (Vec::new(), 0, None);
    while entries.len() < limit
        && bytes < MAX_DOCUMENT_BYTES
        && let Some((entry, number)) = wanted.next()
    {
        let mut described = describe(&entry, number);
        if query.bodies {
            bytes += entry.size();
            described["request"] = json!(String::from_utf8_lossy(&entry.request));
            described["reply"] = json!(entry.reply.as_deref().map(String::from_utf8_lossy));
        }
        entries.push(described);
        last = Some(number);
    }
    Ok(
        json!({ "totals": ledger.totals, "evicted": ledger.evicted, "next": wanted.next().and(last), "entries": entries }),
    )
}

impl Query {
    /// A misspelt name would give an empty page, which a test would take for "nothing was sent".
    fn refuse_unknown_names(&self, catalogue: &Catalogue) -> Result<(), LookupError> {
        self.service.iter().try_for_each(|name| catalogue.service(name).map(drop))?;
        let operations = || catalogue.services().flatten().flat_map(|service| service.operations());
        let is_unknown = |name: &&String| operations().all(|operation| !operation.name().eq_ignore_ascii_case(name));
        self.operation.iter().filter(is_unknown).try_for_each(|name| catalogue.operation(name, None).map(drop))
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
        texts.into_iter().all(agrees) && self.effect.is_none_or(|effect| effect == entry.effect)
    }
}

fn describe(entry: &Entry, number: u64) -> Value {
    json!({
        "number": number,
        "time": entry.time,
        "connection": entry.connection,
        "service": entry.service,
        "operation": entry.operation,
        "sender": entry.sender,
        "message_id": entry.message_id,
        "correlation_id": entry.correlation_id,
        "path": entry.path,
        "soap_action": entry.soap_action,
        "step": entry.step.to_string(),
        "rule": entry.rule,
        "by_chaos": entry.by_chaos,
        "effect": entry.effect,
        "refusal": entry.refusal,
        "violations": entry.violations.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "note": entry.note,
    })
}
