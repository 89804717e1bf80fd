//! Messages and files. They are written once, apart from the records that change.

use std::fmt::{self, Write};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Body {
    pub id: BodyId,
    pub bytes: Bytes,
}

/// It starts with the ID of what the body belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BodyId(pub String);

impl BodyId {
    pub fn new(owner: impl fmt::Display, part: impl fmt::Display) -> Self {
        let mut id = String::with_capacity(64);
        _ = write!(id, "{owner}/{part}");
        Self(id)
    }
}

impl fmt::Display for BodyId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
