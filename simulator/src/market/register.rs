//! The register of connections.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt;
use std::path::{Path, PathBuf};

use edsn_schemas::{MAX_DOCUMENT_BYTES, PartyId, decode_text};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::Refusal;
use super::changes::Reason;

const MAX_MADE_UP: usize = 500_000;

/// The connections that a market starts with. It rejects all others.
///
/// ```toml
/// [[connection]]
/// ean = "871999900000000011"
/// grid_operator = "8719999000039"
/// supplier = "8719999000022"
/// ```
#[derive(Clone, Debug)]
pub struct Register {
    connections: HashMap<Ean, Connection>,
    suppliers: Option<HashSet<PartyId>>,
}

/// Why a register cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{}{cause}", file.as_ref().map(|file| format!("{}: ", file.display())).unwrap_or_default())]
pub struct RegisterError {
    file: Option<PathBuf>,
    cause: String,
}

/// The register as requests have changed it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Connections {
    used: HashMap<Ean, Connection>,
    made_up: VecDeque<Ean>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Ean(pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Connection {
    /// `None` until a request names one.
    pub grid_operator: Option<PartyId>,
    pub supply: Supply,
    pub balance_responsible: Option<PartyId>,
    pub product: Product,
    pub smart_meter: bool,
    pub last_change: Option<(Reason, Date)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Supply {
    /// No request has implied anything yet.
    Undecided,
    By(PartyId),
    EndedBy(PartyId),
    Vacant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, strum::Display, strum::EnumString, Serialize)]
pub(super) enum Product {
    #[default]
    #[serde(rename = "ELK", alias = "elk")]
    #[strum(serialize = "ELK")]
    Electricity,
    #[serde(rename = "GAS", alias = "gas")]
    #[strum(serialize = "GAS")]
    Gas,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    suppliers: Option<HashSet<PartyId>>,
    connection: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    ean: Spanned<Ean>,
    grid_operator: PartyId,
    supplier: Option<PartyId>,
    balance_responsible: Option<PartyId>,
    #[serde(default)]
    product: Product,
    smart_meter: Option<bool>,
}

impl Register {
    /// Reads a TOML file of at most 16 MiB.
    pub fn load(file: &Path) -> Result<Self, RegisterError> {
        let read = || -> Result<Self, Box<dyn std::error::Error>> {
            use std::io::Read;
            let mut bytes = Vec::new();
            std::fs::File::open(file)?.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            if bytes.len() > MAX_DOCUMENT_BYTES {
                return Err("it is larger than 16 MiB; list fewer connections".into());
            }
            Ok(decode_text(&bytes)?.parse()?)
        };
        read().map_err(|cause| RegisterError { file: Some(file.to_owned()), cause: cause.to_string() })
    }

    pub(super) fn admits_supplier(&self, supplier: &PartyId) -> bool {
        self.suppliers.as_ref().is_none_or(|known| known.contains(supplier))
    }
}

impl std::str::FromStr for Register {
    type Err = RegisterError;

    fn from_str(text: &str) -> Result<Self, RegisterError> {
        let at = |offset: usize, cause: &dyn fmt::Display| {
            let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            RegisterError { file: None, cause: format!("line {line}: {cause}") }
        };
        let file: File =
            toml::from_str(text).map_err(|error| at(error.span().unwrap_or(0..0).start, &error.message()))?;
        let mut connections = HashMap::new();
        for Row { ean, grid_operator, supplier, balance_responsible, product, smart_meter } in file.connection {
            let connection = Connection {
                grid_operator: Some(grid_operator),
                supply: supplier.map_or(Supply::Vacant, Supply::By),
                balance_responsible,
                product,
                smart_meter: smart_meter.unwrap_or(true),
                last_change: None,
            };
            if connections.insert(*ean.get_ref(), connection).is_some() {
                return Err(at(ean.span().start, &format!("{} is listed twice; remove one", ean.get_ref())));
            }
        }
        Ok(Self { connections, suppliers: file.suppliers })
    }
}

impl Connections {
    /// Without a register, a connection is made up when it is first named.
    pub(super) fn find(
        &mut self,
        register: Option<&Register>,
        ean: Ean,
        product: Product,
    ) -> Result<&mut Connection, Refusal> {
        if let Some(register) = register {
            let listed = register.connections.get(&ean).ok_or(Refusal::UnknownConnection)?;
            return Ok(self.used.entry(ean).or_insert_with(|| listed.clone()));
        }
        if !self.used.contains_key(&ean) {
            self.made_up.push_back(ean);
            if self.made_up.len() > MAX_MADE_UP
                && let Some(oldest) = self.made_up.pop_front()
            {
                self.used.remove(&oldest);
            }
        }
        Ok(self.used.entry(ean).or_insert(Connection {
            grid_operator: None,
            supply: Supply::Undecided,
            balance_responsible: None,
            product,
            smart_meter: true,
            last_change: None,
        }))
    }
}

impl Connection {
    /// The first grid operator that a request names for a made-up connection is the right one.
    pub(super) fn check_grid_operator(&mut self, named: &PartyId) -> Result<(), Refusal> {
        let actual = self.grid_operator.get_or_insert_with(|| named.clone());
        if actual == named { Ok(()) } else { Err(Refusal::UnknownGridOperator) }
    }

    /// The last supplier still counts, so that an end of supply can be sent again and its readings fetched.
    pub(super) fn check_supplier(&mut self, named: &PartyId) -> Result<(), Refusal> {
        match &self.supply {
            Supply::Undecided => self.supply = Supply::By(named.clone()),
            Supply::By(supplier) | Supply::EndedBy(supplier) if supplier == named => {}
            _ => return Err(Refusal::NotTheSupplier),
        }
        Ok(())
    }

    pub(super) fn supplier(&self) -> Option<&PartyId> {
        if let Supply::By(supplier) = &self.supply { Some(supplier) } else { None }
    }
}

impl TryFrom<String> for Ean {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_ean = text.len() == 18 && text.bytes().all(|byte| byte.is_ascii_digit());
        let number = text.parse().ok().filter(|_| is_ean);
        number.map(Self).ok_or_else(|| format!("\"{text:.40}\" is not a connection's EAN; that has 18 digits"))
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
