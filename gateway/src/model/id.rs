//! A type for each kind of ID and name.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::seed::Seed;

pub trait Dated {
    fn made_at(self) -> Timestamp;
}

/// IDs are version 7 UUIDs behind a prefix, so they sort by age and say what they identify.
/// The last eight digits are their short form. Those count up, which keeps an index of them compact.
macro_rules! id_type {
    ($name:ident, $prefix:literal) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, ToSchema)]
        #[serde(try_from = "String")]
        #[schema(value_type = String)]
        pub struct $name(Uuid);

        impl $name {
            pub fn generate() -> Self {
                static COUNT: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(..).into());
                Self(Uuid::from_u128(
                    Uuid::now_v7().as_u128() >> 32 << 32 | u128::from(COUNT.fetch_add(1, Ordering::Relaxed)),
                ))
            }
        }

        impl Dated for $name {
            fn made_at(self) -> Timestamp {
                Timestamp::from_millisecond((self.0.as_u128() >> 80) as i64).unwrap_or(Timestamp::MAX)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                // In one piece, so that `to_string` allocates once.
                let mut text = [b'_'; $prefix.len() + 33];
                text[..$prefix.len()].copy_from_slice($prefix.as_bytes());
                self.0.simple().encode_lower(&mut text[$prefix.len() + 1..]);
                formatter.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
            }
        }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let uuid = text.trim().strip_prefix(concat!($prefix, "_")).and_then(|hex| hex.parse().ok());
                uuid.map(Self)
                    .ok_or_else(|| format!("{text:.60} is not such an ID; one is {}_ and 32 hex digits", $prefix))
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    };
}

id_type!(TaskId, "task");
id_type!(BatchId, "batch");
id_type!(ProcessId, "process");
id_type!(NodeId, "node");
id_type!(JobId, "job");
id_type!(IntakeId, "intake");
id_type!(AuditId, "audit");
id_type!(ConfirmationId, "confirmation");

impl JobId {
    pub(super) fn seed(self) -> Seed {
        Seed(self.0)
    }
}

impl TaskId {
    /// For a process that it starts. The same digits pack smaller.
    pub(super) fn own_process(self) -> ProcessId {
        ProcessId(self.0)
    }

    pub(super) fn seed(self) -> Seed {
        Seed(self.0)
    }

    /// The ID of an attempt, item or connection of this task. Those sort by their number.
    pub fn part(self, number: u32) -> String {
        format!("{self}/{number:08}")
    }
}

/// What the hex digits of IDs made at or after `time` sort from.
pub fn earliest_digits(time: Timestamp) -> String {
    format!("{:012x}", time.as_millisecond().max(0))
}

/// A name that a user chose: for a party, a profile, a process or a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct Name(String);

const MAX_NAME_BYTES: usize = 255;

impl Name {
    /// The name of `[party]`.
    pub fn default_party() -> Self {
        Self("default".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() || text.len() > MAX_NAME_BYTES || text.contains(char::is_control) {
            return Err(format!("a name has 1 to {MAX_NAME_BYTES} bytes and no control characters"));
        }
        Ok(Self(text))
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
