//! A simulator in the test's own process.

use std::sync::Arc;

use edsn_schemas::{Element, Header};
use edsn_simulator::{Builder, Entry, Simulator, Totals};

use super::{block_on, documents, poll};

pub struct Hub(Simulator);

impl Hub {
    pub fn start(script: &str) -> Self {
        Self::with(Simulator::builder().script(script.parse().unwrap()))
    }

    pub fn with(builder: Builder) -> Self {
        Self(block_on(builder.start()).unwrap())
    }

    pub fn url(&self) -> &str {
        self.0.url()
    }

    /// Also ends a running `down`.
    pub fn set_script(&self, script: &str) {
        block_on(self.0.set_script(script.parse().unwrap()));
    }

    /// Queues an item about each of these connections for the workspace's party.
    pub fn queue(&self, poll: &str, eans: impl IntoIterator<Item = String>) {
        for ean in eans {
            let mut item =
                Element::new("", if poll.starts_with("P4") { "P4MeteringPoint" } else { "Portaal_MeteringPoint" });
            item.ensure(&["EANID"]).text = ean.clone();
            if !poll.starts_with("P4") {
                item.ensure(&["Portaal_Mutation", "Dossier", "ID"]).text = ean[8..].to_owned();
            }
            self.0.queue_item(&super::PARTY.parse().unwrap(), poll, item).unwrap();
        }
    }

    pub fn queue_item(&self, poll: &str, xml: &str) {
        self.0.queue_item(&super::PARTY.parse().unwrap(), poll, Element::parse(xml.as_bytes()).unwrap()).unwrap();
    }

    /// How many items wait to be polled.
    pub fn queued(&self) -> usize {
        self.0.queued().iter().map(|queue| queue.items).sum()
    }

    pub fn requests(&self) -> Vec<Arc<Entry>> {
        self.0.ledger().entries
    }

    /// Those after the first `count`, of which none may have been evicted.
    pub fn requests_after(&self, count: u64) -> Vec<Arc<Entry>> {
        let ledger = self.0.ledger_after(count);
        assert_eq!(ledger.evicted, count);
        ledger.entries
    }

    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        let arrived = poll(|| (self.totals().requests >= count as u64).then_some(()));
        assert!(arrived.is_some(), "expected {count} requests, got {:#?}", self.requests());
    }

    pub fn totals(&self) -> Totals {
        self.0.totals()
    }

    /// How many requests took effect.
    pub fn effects(&self) -> usize {
        self.totals().effects as usize
    }

    /// The ExternalReference of each request, in order of arrival.
    pub fn references(&self) -> Vec<String> {
        let reference = |entry: &Arc<Entry>| documents::body_element(&entry.request).find("ExternalReference").cloned();
        self.requests().iter().filter_map(reference).map(|reference| reference.text).collect()
    }

    pub fn message_ids(&self) -> Vec<String> {
        self.requests().iter().map(|entry| entry.message_id.clone().unwrap()).collect()
    }

    /// See [`id_pattern`]. This also checks that every request was valid and rightly addressed.
    #[track_caller]
    pub fn id_pattern(&self) -> String {
        let requests = self.requests();
        for entry in &requests {
            assert!(entry.refusal.is_none() && entry.violations.is_empty(), "{entry}");
        }
        id_pattern(requests.iter().map(|entry| &*entry.request))
    }
}

/// A letter for each request's MessageID: `AAB` is a resend and then a new ID.
/// It fails when two requests share an ID but not their bytes.
#[track_caller]
pub(super) fn id_pattern<'a>(requests: impl Iterator<Item = &'a [u8]>) -> String {
    let mut seen: Vec<(String, &[u8])> = Vec::new();
    let mut pattern = String::new();
    for request in requests {
        let id = Header::of(&documents::body_element(request)).message_id.unwrap().to_owned();
        let index = seen.iter().position(|(known, _)| *known == id).unwrap_or_else(|| {
            seen.push((id, request));
            seen.len() - 1
        });
        let (first, again) = (seen[index].1, request);
        assert!(first == again, "a resend differs:\n{}\n{}", first.escape_ascii(), again.escape_ascii());
        pattern.extend(('A'..).nth(index));
    }
    pattern
}
