//! Where MessageIDs come from. They are derived, so a store that has gone back in time sends IDs that the hub knows.
//!
//! How they are derived is part of the store's format.

use std::fmt::Display;

use edsn_schemas::MessageId;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::{Builder, Uuid};

/// A UUID's time, version and variant. IDs that rise with time keep their index compact.
const INHERITED_BITS: u128 = 0xffff_ffff_ffff_f000_c000 << 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seed(pub(super) Uuid);

impl Seed {
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }

    /// The same in every store.
    pub fn of_key(key: impl Display) -> Self {
        Self(Builder::from_random_bytes(hash(key).to_be_bytes()).into_uuid())
    }

    /// For one of the things that its owner makes.
    pub fn then(self, part: impl Display) -> Self {
        let own = hash(format_args!("{}\t{part}", self.0));
        Self(Uuid::from_u128(self.0.as_u128() & INHERITED_BITS | own & !INHERITED_BITS))
    }

    pub fn message_id(self, attempt: u32) -> MessageId {
        self.then(attempt).0.into()
    }
}

fn hash(text: impl Display) -> u128 {
    u128::from_be_bytes(*Sha256::digest(text.to_string()).first_chunk().expect("it has 32 bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_gives_the_same_ids_in_every_release() {
        let ids = [1, 2].map(|attempt| Seed::of_key("order-1").message_id(attempt).to_string());
        assert_eq!(ids, ["0bafe221-56d2-4038-83b3-c9855b066e60", "0bafe221-56d2-4559-b0bd-76ee60a89282"]);
    }
}
