//! Counts how often each key came, in bounded memory.

use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A key is remembered until at least this many others have come after it.
const KEYS: usize = 400_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    recent: HashMap<u64, u64>,
    older: HashMap<u64, u64>,
}

impl Tally {
    /// Counts `key`, and returns how often it came before.
    pub(crate) fn count(&mut self, key: impl Hash) -> u64 {
        let before = self.get(&key);
        self.recent.insert(digest(key), before + 1);
        if self.recent.len() >= KEYS {
            self.older = std::mem::take(&mut self.recent);
        }
        before
    }

    pub(crate) fn get(&self, key: impl Hash) -> u64 {
        let key = digest(key);
        self.recent.get(&key).or(self.older.get(&key)).copied().unwrap_or(0)
    }
}

/// The same in every run of one build.
pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keys_that_stay_away_are_forgotten() {
        let mut tally = Tally::default();
        tally.count("once");
        for round in 0..4 {
            assert_eq!(tally.count("regular"), round);
            (0..KEYS / 2).for_each(|key| _ = tally.count((round, key)));
        }
        assert_eq!(tally.count("once"), 0);
        assert!(tally.recent.len() + tally.older.len() < 2 * KEYS);
    }
}
