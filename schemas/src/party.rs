//! Market parties and their roles.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::spelling::quoted;

/// A sender or receiver of messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Party {
    pub id: PartyId,
    pub role: Role,
}

/// A party's 13-digit EAN.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PartyId(String);

/// A role as the business header spells it, such as `DDQ_O`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Role(String);

const ROLES: [&str; 9] = ["DDQ_O", "DDQ_M", "DDK_O", "DDK_M", "DDM_O", "DDM_M", "MDR_O", "MDR_M", "EDSN"];

impl Party {
    /// EDSN itself.
    pub fn hub() -> Self {
        Self { id: PartyId("8712423010208".into()), role: Role("EDSN".into()) }
    }

    /// The made-up supplier of samples and simulations.
    pub fn example() -> Self {
        Self { id: PartyId("8719999000015".into()), role: Role("DDQ_O".into()) }
    }

    /// A receiver known only by its EAN: the hub, or else a grid operator.
    pub fn receiver(id: PartyId) -> Self {
        if id == Self::hub().id { Self::hub() } else { Self { id, role: Role("DDM_O".into()) } }
    }
}

impl PartyId {
    /// The thirteen digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A warning when the last digit does not check out.
    pub fn check_digit_warning(&self) -> Option<String> {
        crate::ean::check_digit_warning(&self.0)
    }
}

impl TryFrom<String> for PartyId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() == 13 && text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self(text));
        }
        Err(format!("{} is not a party's EAN; that has 13 digits", quoted(&text)))
    }
}

impl FromStr for PartyId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for PartyId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl TryFrom<String> for Role {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let role = ROLES.into_iter().find(|role| role.eq_ignore_ascii_case(&text));
        role.map(|role| Self(role.into()))
            .ok_or_else(|| format!("{} is not a role; use one of: {}", quoted(&text), ROLES.join(", ")))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
