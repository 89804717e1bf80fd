use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::digest::digest;
use super::id::{JobId, Name};

/// A file that has its job. It is remembered until it has stayed quiet for long enough to be whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TakenFile {
    /// That of its name, until a newer file has that name.
    pub key: String,
    pub profile: Name,
    pub name: FileName,
    pub job: JobId,
    pub size: u64,
    pub modified: Option<Timestamp>,
    pub digest: String,
    /// Where it is kept, or is about to be.
    pub place: FileName,
    pub is_set_aside: bool,
    pub quiet_since: Timestamp,
}

/// A path from the watched folder. It is bytes, since servers and disks have names in any encoding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileName(pub Vec<u8>);

/// A database's row that has its job. It is remembered until `done` has taken it out of the query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TakenRow {
    pub key: String,
    pub profile: Name,
    pub job: JobId,
    pub digest: String,
    /// The database's transaction in which `done` has worked, while that may or may not have committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub done_in: Option<String>,
}

/// The last time of a schedule that has been seen to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastTick {
    pub key: String,
    /// The pattern and its zone. Times that another pattern had before it came are not missed.
    pub schedule: String,
    pub time: Timestamp,
}

impl TakenFile {
    pub fn key_of(profile: &Name, name: &FileName) -> String {
        format!("{profile} {}", digest(&name.0))
    }
}

impl std::fmt::Display for FileName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(formatter)
    }
}
