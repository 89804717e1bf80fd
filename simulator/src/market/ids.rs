//! Connections and parties by their EANs, as numbers, because a market holds very many.

use std::fmt;
use std::str::FromStr;

use edsn_schemas::PartyId;
use serde::{Deserialize, Serialize};

/// A connection's 18-digit EAN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Ean(pub(super) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(from = "PartyId", into = "PartyId")]
pub(super) struct Company(u64);

impl FromStr for Ean {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = number(text, 18).map(Self);
        number.ok_or_else(|| format!("\"{text:.40}\" is not a connection's EAN; that has 18 digits"))
    }
}

impl TryFrom<String> for Ean {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Ean> for String {
    fn from(ean: Ean) -> Self {
        ean.to_string()
    }
}

impl fmt::Display for Ean {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:018}", self.0)
    }
}

impl Company {
    /// The samples' old supplier, and then their new one.
    pub(super) const OF_SAMPLES: [Self; 2] = [Self(8_719_999_000_022), Self(8_719_999_000_015)];

    pub(super) fn read(text: &str) -> Option<Self> {
        number(text, 13).map(Self)
    }
}

impl From<PartyId> for Company {
    fn from(id: PartyId) -> Self {
        Self::read(id.as_str()).expect("a party has 13 digits")
    }
}

impl From<Company> for PartyId {
    fn from(company: Company) -> Self {
        company.to_string().parse().expect("a company has 13 digits")
    }
}

impl fmt::Display for Company {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:013}", self.0)
    }
}

fn number(text: &str, digits: usize) -> Option<u64> {
    text.parse().ok().filter(|_| text.len() == digits && text.bytes().all(|byte| byte.is_ascii_digit()))
}
