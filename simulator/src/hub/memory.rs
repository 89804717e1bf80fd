//! The MessageIDs that the hub knows. One is known for as long as the ledger mentions it.

use std::collections::{HashMap, hash_map};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use super::Answer;
use crate::Entry;

#[derive(Default)]
pub(super) struct Memory {
    known: HashMap<Key, Known>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    sender: String,
    message_id: String,
}

pub(super) struct Remembered {
    /// The fingerprint of the first request with this MessageID.
    pub content: u64,
    /// Set once the hub has made a reply or a rejection.
    pub reply: OnceLock<Answer>,
    /// Set under the hub's lock, so it also holds while that reply is being made.
    pub is_processed: AtomicBool,
}

struct Known {
    remembered: Arc<Remembered>,
    mentions: usize,
}

impl Key {
    pub(super) fn new(sender: Option<&str>, message_id: Option<&str>) -> Option<Self> {
        Some(Self { sender: sender.unwrap_or_default().to_owned(), message_id: message_id?.to_owned() })
    }
}

impl Memory {
    /// Call this once for each request that is not refused.
    pub(super) fn recall(&mut self, key: Key, content: u64) -> Arc<Remembered> {
        let first = || Known {
            remembered: Arc::new(Remembered { content, reply: OnceLock::new(), is_processed: false.into() }),
            mentions: 0,
        };
        let known = self.known.entry(key).or_insert_with(first);
        known.mentions += 1;
        known.remembered.clone()
    }

    /// Undoes the `recall` of an entry that has left the ledger.
    pub(super) fn release(&mut self, entry: &Entry) {
        if entry.refusal.is_none()
            && let Some(key) = Key::new(entry.sender.as_deref(), entry.message_id.as_deref())
            && let hash_map::Entry::Occupied(mut known) = self.known.entry(key)
        {
            known.get_mut().mentions -= 1;
            if known.get().mentions == 0 {
                known.remove();
            }
        }
    }
}
