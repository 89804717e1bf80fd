//! What some cases look for in the ledger, beyond the MessageIDs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use edsn_schemas::{Element, HEADER, Header, Party};
use edsn_simulator::{Effect, Entry, Step};
use jiff::Timestamp;

use super::client::{RETRY, TIMEOUT};

/// The error says what is wrong.
pub type Check = fn(&[Arc<Entry>]) -> Result<(), String>;

pub fn header(entries: &[Arc<Entry>]) -> Result<(), String> {
    let (sender, hub) = (Party::example(), Party::hub());
    for entry in entries {
        let request = Element::parse(&entry.request).unwrap_or_default();
        let field = |path: &[&str]| request.find(HEADER).and_then(|header| header.text_at(path)).unwrap_or_default();
        let (id, time) = (field(&["MessageID"]), field(&["CreationTimestamp"]));
        let canonical = id.parse::<uuid::Uuid>().is_ok_and(|uuid| uuid.to_string() == id);
        require(canonical, || format!("the MessageID {id:?} is not a lower-case UUID with hyphens"))?;
        let whole_seconds = time.parse::<Timestamp>().is_ok() && !time.contains('.');
        require(whole_seconds, || format!("the CreationTimestamp {time:?} is not in whole seconds with a zone"))?;
        for (path, expected) in [
            (&["Source", "SenderID"][..], sender.id.as_str()),
            (&["Source", "Authority"], "EAN.UCC"),
            (&["Destination", "Receiver", "ReceiverID"], hub.id.as_str()),
            (&["Destination", "Receiver", "Authority"], "EAN.UCC"),
        ] {
            require(field(path) == expected, || format!("{} is {:?}, not {expected}", path.join("/"), field(path)))?;
        }
    }
    Ok(())
}

pub fn addressing(entries: &[Arc<Entry>]) -> Result<(), String> {
    entries.iter().try_for_each(|entry| {
        entry.violations.first().map_or(Ok(()), |violation| Err(violation.to_string()))?;
        let action = entry.soap_action.as_deref().unwrap_or_default();
        require(action.starts_with('"') && action.ends_with('"'), || format!("the SOAPAction {action} has no quotes"))
    })
}

/// In this suite, each process has a connection of its own.
pub fn correlation(entries: &[Arc<Entry>]) -> Result<(), String> {
    let mut issued: HashMap<String, Option<String>> = HashMap::new();
    for (entry, number) in entries.iter().zip(1..) {
        let request = Element::parse(&entry.request).unwrap_or_default();
        let connection = request.find("EANID").map(|ean| ean.text.clone()).unwrap_or_default();
        let opens = entry.operation.as_deref() == Some("MoveIn");
        require(opens || issued.contains_key(&connection), || format!("request {number} overtook its move-in"))?;
        let expected = issued.entry(connection).or_default();
        require(entry.correlation_id == *expected, || {
            let [sent, expected] = [&entry.correlation_id, &*expected].map(|id| id.as_deref().unwrap_or("none"));
            format!("request {number} has the CorrelationID {sent}, and should have {expected}")
        })?;
        let reply = entry.reply.as_ref().and_then(|reply| Element::parse(reply).ok()).unwrap_or_default();
        let message = reply.child("Body").and_then(|body| body.children.first());
        if let Some(newest) = message.and_then(|message| Header::of(message).correlation_id) {
            *expected = Some(newest.to_owned());
        }
    }
    Ok(())
}

pub fn same_bytes(entries: &[Arc<Entry>]) -> Result<(), String> {
    let differs = entries.windows(2).any(|pair| pair[0].request != pair[1].request);
    require(!differs, || "the resend differs from the first request; keep the bytes, with their timestamp".into())
}

/// Half the given wait is allowed, for jitter.
pub fn backoff(entries: &[Arc<Entry>]) -> Result<(), String> {
    let shortest = entries.windows(2).map(gap).min().unwrap_or(RETRY);
    require(shortest >= RETRY / 2, || format!("a retry came after {shortest:?}; EDSN_RETRY_MS asks for {RETRY:?}"))
}

pub fn fresh_connections(entries: &[Arc<Entry>]) -> Result<(), String> {
    let connections: HashSet<_> = entries.iter().map(|entry| entry.connection).collect();
    require(connections.len() == entries.len(), || "attempts shared a connection".into())
}

/// While the probe gets no answer, nothing else may come.
pub fn single_probe(entries: &[Arc<Entry>]) -> Result<(), String> {
    let crowded = entries.windows(2).any(|pair| pair[0].step == Step::TimeoutBefore && gap(pair) < TIMEOUT / 2);
    require(!crowded, || "another request came while the probe was waiting for its answer".into())?;
    let effects = entries.iter().filter(|entry| entry.effect == Effect::TookEffect).count();
    require(effects == 3, || format!("{effects} requests took effect after the outage, not 3"))
}

pub fn nothing_arrived(entries: &[Arc<Entry>]) -> Result<(), String> {
    require(entries.is_empty(), || "a request arrived; verify the hub's certificate against EDSN_CA".into())
}

fn gap(pair: &[Arc<Entry>]) -> Duration {
    pair[1].time.duration_since(pair[0].time).unsigned_abs()
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise()) }
}
