//! The register as a test reads and changes it.

use edsn_schemas::PartyId;
use jiff::civil::Date;
use serde::{Deserialize, Deserializer, Serialize};

use super::connection::{Connection, Product, Supply, Terms};
use super::ids::{Company, Ean};
use super::postal::PostalAddress;
use super::{Market, RegisterError};

/// A connection on the market's present day.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Registered {
    pub ean: Ean,
    pub product: Product,
    pub supplier: Option<PartyId>,
    /// `None` until a request names one.
    pub grid_operator: Option<PartyId>,
    pub balance_responsible: Option<PartyId>,
    pub smart_meter: bool,
    pub address: Option<PostalAddress>,
    /// The parties that subscribe to its readings.
    pub subscribers: Vec<PartyId>,
    /// The earliest first.
    pub pending: Vec<Pending>,
}

/// A change that waits for its date.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pending {
    /// Its `MutationReason`, such as `SWITCHLV`.
    pub reason: String,
    pub date: Date,
    pub dossier: String,
    /// From that day.
    pub supplier: Option<PartyId>,
    pub balance_responsible: Option<PartyId>,
}

/// New facts about a connection. `None` leaves one as it is, and `Some(None)` clears it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a connection, such as {"ean": "871999900000000011", "product": "GAS"}"#)]
pub struct Facts {
    pub ean: Ean,
    pub product: Option<Product>,
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub supplier: Option<Option<PartyId>>,
    pub grid_operator: Option<PartyId>,
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub balance_responsible: Option<Option<PartyId>>,
    pub smart_meter: Option<bool>,
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub address: Option<Option<PostalAddress>>,
}

impl Facts {
    /// Nothing new about this connection.
    pub fn about(ean: Ean) -> Self {
        let (product, supplier, grid_operator, balance_responsible, smart_meter, address) = Default::default();
        Self { ean, product, supplier, grid_operator, balance_responsible, smart_meter, address }
    }

    fn apply(self, connection: &mut Connection, today: Date) -> Result<(), String> {
        if let Some(address) = self.address {
            connection.set_address(address.map(PostalAddress::checked).transpose()?);
        }
        connection.product = self.product.unwrap_or(connection.product);
        connection.grid_operator = self.grid_operator.map(Company::from).or(connection.grid_operator);
        connection.smart_meter = self.smart_meter.unwrap_or(connection.smart_meter);
        let mut terms = connection.terms_on(today);
        if let Some(supplier) = self.supplier {
            terms.supply = supplier.map_or(Supply::Vacant, |supplier| Supply::By(supplier.into()));
        }
        if let Some(party) = self.balance_responsible {
            terms.balance_responsible = party.map(Company::from);
        }
        connection.correct(today, terms);
        Ok(())
    }
}

impl Market {
    pub(crate) fn registered(&self, ean: Ean) -> Option<Registered> {
        let connections = self.connections.lock();
        let subscribers = connections.subscriptions.parties(ean).map(PartyId::from).collect();
        Some(Registered { subscribers, ..Registered::of(ean, connections.get(self.register(), ean)?, self.today()) })
    }

    pub(crate) fn registered_after(&self, after: Option<Ean>, limit: usize) -> Vec<Registered> {
        let eans = self.connections.lock().after(self.register(), after, limit);
        eans.into_iter().filter_map(|ean| self.registered(ean)).collect()
    }

    /// Adds a connection, or changes one and tells its supplier.
    pub(crate) fn set_facts(&self, facts: Facts) -> Result<(), RegisterError> {
        let mut connections = self.connections.lock();
        let (ean, today) = (facts.ean, self.today());
        let gives_address = matches!(facts.address, Some(Some(_)));
        let known = connections.get(self.register(), ean).cloned();
        let supply = if self.register.is_some() { Supply::Vacant } else { Supply::Undecided };
        let new = || Connection::new(Product::default(), Terms { supply, balance_responsible: None });
        let mut connection = known.clone().unwrap_or_else(new);
        facts.apply(&mut connection, today).map_err(RegisterError::new)?;
        connections.keep(ean, connection.clone()).map_err(RegisterError::new)?;
        connections.has_given_addresses |= gives_address;
        if let Some(known) = known
            && Registered::of(ean, &known, today) != Registered::of(ean, &connection, today)
            && let Some(supplier) = connection.terms_on(today).supplier().or(known.terms_on(today).supplier())
        {
            self.queue_update(&supplier.into(), self.describe(ean, &connection), "CONNUPD");
        }
        Ok(())
    }
}

impl Registered {
    fn of(ean: Ean, connection: &Connection, today: Date) -> Self {
        let terms = connection.terms_on(today);
        let pending = connection.after(today).iter().map(|change| Pending {
            reason: change.reason.to_string(),
            date: change.date,
            dossier: change.dossier.to_string(),
            supplier: change.terms.supplier().map(PartyId::from),
            balance_responsible: change.terms.balance_responsible.map(PartyId::from),
        });
        Self {
            ean,
            product: connection.product,
            supplier: terms.supplier().map(PartyId::from),
            grid_operator: connection.grid_operator.map(PartyId::from),
            balance_responsible: terms.balance_responsible.map(PartyId::from),
            smart_meter: connection.smart_meter,
            address: connection.address().cloned(),
            subscribers: Vec::new(),
            pending: pending.collect(),
        }
    }
}

/// Tells `null` from a value that is left out.
fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}
