//! What makes content go into a shared file exactly once.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// It is stored before a file is written to, and until that is known to have ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Appending {
    /// Stands for the file.
    pub file: String,
    /// The [`Appended`] that it leads to.
    pub mark: String,
    /// The file's size before.
    pub offset: u64,
    #[serde(with = "super::as_base64")]
    pub bytes: Bytes,
}

/// Its ID starts with its job's, and names the route and the item.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Appended {
    pub mark: String,
}

impl Appending {
    /// What it has yet to write, given all that the file holds after its offset. `None` if none of that is its own.
    pub fn rest(&self, tail: &[u8]) -> Option<Bytes> {
        let shared = tail.len().min(self.bytes.len());
        (shared > 0 && tail[..shared] == self.bytes[..shared]).then(|| self.bytes.slice(shared..))
    }
}
