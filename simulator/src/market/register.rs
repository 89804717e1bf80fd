//! The file of connections.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use edsn_schemas::{MAX_DOCUMENT_BYTES, decode_text};
use serde::Deserialize;
use toml::Spanned;

use super::connection::{Connection, Product, Supply, Terms};
use super::ids::{Company, Ean};
use super::postal::{Index, PostalAddress};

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
    pub(super) connections: BTreeMap<Ean, Connection>,
    pub(super) addresses: Index,
    suppliers: Option<HashSet<Company>>,
}

/// Why a register cannot be read or changed.
#[derive(Debug, thiserror::Error)]
#[error("{}{cause}", file.as_ref().map(|file| format!("{}: ", file.display())).unwrap_or_default())]
pub struct RegisterError {
    file: Option<PathBuf>,
    cause: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    suppliers: Option<HashSet<Company>>,
    connection: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    ean: Spanned<Ean>,
    grid_operator: Company,
    supplier: Option<Company>,
    balance_responsible: Option<Company>,
    #[serde(default)]
    product: Product,
    smart_meter: Option<bool>,
    address: Option<Spanned<PostalAddress>>,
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

    pub(super) fn admits_supplier(&self, supplier: Company) -> bool {
        self.suppliers.as_ref().is_none_or(|known| known.contains(&supplier))
    }
}

impl std::str::FromStr for Register {
    type Err = RegisterError;

    fn from_str(text: &str) -> Result<Self, RegisterError> {
        let at = |offset: usize, cause: &dyn fmt::Display| {
            let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            RegisterError::new(format!("line {line}: {cause}"))
        };
        let file: File =
            toml::from_str(text).map_err(|error| at(error.span().unwrap_or(0..0).start, &error.message()))?;
        let (mut connections, mut addresses) = (BTreeMap::new(), Index::default());
        for Row { ean, grid_operator, supplier, balance_responsible, product, smart_meter, address } in file.connection
        {
            let supply = supplier.map_or(Supply::Vacant, Supply::By);
            let mut connection = Connection::new(product, Terms { supply, balance_responsible });
            (connection.grid_operator, connection.smart_meter) = (Some(grid_operator), smart_meter.unwrap_or(true));
            if let Some(address) = address {
                let start = address.span().start;
                connection.set_address(Some(address.into_inner().checked().map_err(|cause| at(start, &cause))?));
                addresses.add(*ean.get_ref(), connection.address());
            }
            if connections.insert(*ean.get_ref(), connection).is_some() {
                return Err(at(ean.span().start, &format!("{} is listed twice; remove one", ean.get_ref())));
            }
        }
        Ok(Self { connections, addresses, suppliers: file.suppliers })
    }
}

impl RegisterError {
    pub(super) fn new(cause: String) -> Self {
        Self { file: None, cause }
    }
}
