//! Puts a fixed word in the place of what differs in each run.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::bytes::{Captures, Regex};

pub struct Masks {
    run: RangeInclusive<Timestamp>,
    input: Vec<u8>,
}

impl Masks {
    pub fn since(started: Timestamp, input: &[u8]) -> Self {
        // Most times are in whole seconds.
        Self { run: started - SignedDuration::from_secs(1)..=Timestamp::now(), input: input.to_vec() }
    }

    /// Our IDs, the UUIDs that are not from the input, and the real times during the run.
    pub fn apply(&self, content: &[u8]) -> Vec<u8> {
        static VARYING: LazyLock<Regex> = LazyLock::new(|| {
            let id = "(?<kind>task|job|batch|process)_[0-9a-f]{32}";
            let uuid = "(?<uuid>[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})";
            let time = "[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]{8,18}(Z|[+-][0-9]{2}:[0-9]{2})";
            Regex::new(&format!("{id}|{uuid}|{time}")).expect("it is valid")
        });
        let mask = |found: &Captures| {
            let time = || str::from_utf8(&found[0]).ok()?.parse().ok();
            match (found.name("kind"), found.name("uuid")) {
                (Some(kind), _) => [kind.as_bytes(), b"_ID"].concat(),
                (_, Some(_)) if memchr::memmem::find(&self.input, &found[0]).is_none() => b"UUID".into(),
                _ if time().is_some_and(|time| self.run.contains(&time)) => b"TIME".into(),
                _ => found[0].into(),
            }
        };
        VARYING.replace_all(content, mask).into_owned()
    }
}
