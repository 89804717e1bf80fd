//! Keeps the ledger's newest entries, packed, within a count and a size.

use std::collections::VecDeque;
use std::sync::Arc;

use edsn_schemas::Fault;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::packed::{Packed, Packer};
use crate::{Effect, Entry, Ledger, Step, Totals, Violation};

/// Old entries also go when the requests and replies together pass this size, unpacked.
const MAX_BYTES: usize = 512 << 20;

pub(crate) struct Book {
    entries: VecDeque<Arc<PackedEntry>>,
    capacity: usize,
    bytes: usize,
    evicted: u64,
    totals: Totals,
}

/// The book at one moment. An entry is unpacked when it is read.
pub(crate) struct Snapshot {
    entries: Vec<Arc<PackedEntry>>,
    /// How many came before those.
    skipped: u64,
    pub evicted: u64,
    pub totals: Totals,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedBook {
    entries: Vec<Entry>,
    totals: Totals,
}

pub(crate) struct PackedEntry {
    time: Timestamp,
    connection: u64,
    effect: Effect,
    by_chaos: bool,
    size: u32,
    /// A line of JSON with the entry's texts, and then the request.
    request: Packed,
    reply: Option<Packed>,
    unusual: Option<Box<Unusual>>,
}

#[derive(Clone)]
struct Unusual {
    step: Step,
    refusal: Option<Fault>,
    violations: Vec<Violation>,
}

impl Book {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { entries: VecDeque::new(), capacity, bytes: 0, evicted: 0, totals: Totals::default() }
    }

    pub(crate) fn clear(&mut self) {
        *self = Self::new(self.capacity);
    }

    /// Returns how many of the oldest have gone to make room.
    pub(crate) fn push(&mut self, entry: PackedEntry) -> usize {
        let unusual = entry.unusual.as_deref();
        self.totals.requests += 1;
        self.totals.effects += u64::from(entry.effect == Effect::TookEffect);
        self.totals.replays += u64::from(entry.effect == Effect::Replayed);
        self.totals.refusals += u64::from(unusual.is_some_and(|unusual| unusual.refusal.is_some()));
        self.totals.violations += u64::from(unusual.is_some_and(|unusual| !unusual.violations.is_empty()));
        self.bytes += entry.size as usize;
        self.entries.push_back(entry.into());
        std::iter::from_fn(|| self.evict()).count()
    }

    pub(crate) fn totals(&self) -> Totals {
        self.totals
    }

    /// Without the first `count` requests.
    pub(crate) fn after(&self, count: u64) -> Snapshot {
        let skipped = count.clamp(self.evicted, self.totals.requests);
        let entries = self.entries.range((skipped - self.evicted) as usize..).cloned().collect();
        Snapshot { entries, skipped, evicted: self.evicted, totals: self.totals }
    }

    pub(crate) fn save(&self) -> SavedBook {
        SavedBook { entries: self.entries.iter().map(|entry| entry.unpack()).collect(), totals: self.totals }
    }

    /// Returns how many of the oldest have found no room.
    pub(crate) fn restore(&mut self, SavedBook { entries, totals }: SavedBook, packer: &Packer) -> usize {
        self.evicted = totals.requests.saturating_sub(entries.len() as u64);
        let pack = |entry: Entry| {
            let reply = entry.reply.as_ref().map(|reply| packer.pack(("reply", &entry.operation), reply));
            PackedEntry::of(entry, reply, packer)
        };
        let evicted = entries.into_iter().map(|entry| self.push(pack(entry))).sum();
        self.totals = Totals { requests: self.evicted + self.entries.len() as u64, ..totals };
        evicted
    }

    fn evict(&mut self) -> Option<()> {
        if self.entries.len() <= self.capacity && self.bytes <= MAX_BYTES {
            return None;
        }
        self.bytes -= self.entries.pop_front()?.size as usize;
        self.evicted += 1;
        if self.evicted == 1 {
            let kept = self.entries.len();
            tracing::warn!("the ledger is full at {kept} entries: the oldest now go, and their MessageIDs with them");
        }
        Some(())
    }
}

impl Snapshot {
    /// Each with its number, from 1.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (Entry, u64)> {
        self.entries.iter().map(|entry| entry.unpack()).zip(self.skipped + 1..)
    }

    pub(crate) fn unpack(&self) -> Ledger {
        let entries = self.entries().map(|(entry, _)| entry.into()).collect();
        Ledger { entries, evicted: self.skipped, totals: self.totals }
    }
}

impl PackedEntry {
    /// `reply` is the entry's, which the hub's memory may share.
    pub(crate) fn of(entry: Entry, reply: Option<Packed>, packer: &Packer) -> Self {
        let Entry { service, operation, sender, message_id, correlation_id, path, soap_action, rule, note, .. } =
            &entry;
        let texts = (path, [service, operation, soap_action, rule, note, sender, message_id, correlation_id]);
        let texts = serde_json::to_vec(&texts).expect("they are texts");
        let request = packer.pack(operation, &[&texts[..], b"\n", &entry.request].concat());
        let (size, Entry { time, connection, effect, by_chaos, step, refusal, violations, .. }) =
            (entry.size() as u32, entry);
        let is_usual = step == Step::Ok && refusal.is_none() && violations.is_empty();
        let unusual = (!is_usual).then(|| Unusual { step, refusal, violations }.into());
        Self { time, connection, effect, by_chaos, size, request, reply, unusual }
    }

    fn unpack(&self) -> Entry {
        let whole = self.request.unpack();
        let end = whole.iter().position(|byte| *byte == b'\n').expect("it was packed here");
        let (path, [service, operation, soap_action, rule, note, sender, message_id, correlation_id]): (_, [_; 8]) =
            serde_json::from_slice(&whole[..end]).expect("it was packed here");
        let usual = Unusual { step: Step::Ok, refusal: None, violations: Vec::new() };
        let Unusual { step, refusal, violations } = self.unusual.as_deref().cloned().unwrap_or(usual);
        Entry {
            time: self.time,
            connection: self.connection,
            service,
            operation,
            sender,
            message_id,
            correlation_id,
            path,
            soap_action,
            step,
            rule,
            by_chaos: self.by_chaos,
            note,
            effect: self.effect,
            refusal,
            violations,
            request: whole.slice(end + 1..),
            reply: self.reply.as_ref().map(Packed::unpack),
        }
    }
}
