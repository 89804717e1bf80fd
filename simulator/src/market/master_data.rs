//! What the register says about one connection.

use edsn_schemas::{Element, PartyId};

use super::connection::{Connection, Product};
use super::fields::{self, BALANCE_RESPONSIBLE, GRID_OPERATOR, MUTATION, PARTIES, POINT, SUPPLIER, put};
use super::ids::Ean;
use super::queues::{Address, Item};
use super::{Market, Refusal};

pub(super) const DISTRIBUTION: &str = "DSTRMSTR";

impl Market {
    /// The connection that `query` names, under the grid operator that it names, if any.
    pub(super) fn look_up(&self, query: &Element) -> Result<Element, Refusal> {
        let ean = fields::ean(query)?;
        let connection = self.with_connection(query, |connection| {
            fields::company(query, GRID_OPERATOR).map_or(Ok(()), |named| connection.check_grid_operator(named))?;
            Ok(connection.clone())
        })?;
        Ok(self.describe(ean, &connection))
    }

    pub(super) fn master_data(&self, query: &Element) -> Result<Element, Refusal> {
        let mut point = self.look_up(query)?;
        self.date(&mut point, DISTRIBUTION);
        Ok(point)
    }

    pub(super) fn queue_update(&self, party: &PartyId, mut point: Element, reason: &str) {
        self.date(&mut point, reason);
        put(&mut point, &[MUTATION, "Dossier", "ID"], Some(self.dossiers.open()));
        self.queue(Address::new(party, "MasterDataUpdate"), Item::stored(point));
    }

    /// All that any service says about it today. A reply keeps what its schema has a place for.
    pub(super) fn describe(&self, ean: Ean, connection: &Connection) -> Element {
        let today = self.today();
        let terms = connection.terms_on(today);
        let mut point = Element::new("", POINT);
        put(&mut point, &["EANID"], Some(ean));
        put(&mut point, &["ProductType"], Some(connection.product));
        put(&mut point, &["AdministrativeStatusSmartMeter"], connection.smart_meter.then_some("AAN"));
        put(&mut point, &["ValidFromDate"], connection.until(today).last().map(|change| change.date));
        put(&mut point, &[GRID_OPERATOR, "ID"], connection.grid_operator);
        put(&mut point, &[PARTIES, SUPPLIER, "ID"], terms.supplier());
        put(&mut point, &[PARTIES, BALANCE_RESPONSIBLE, "ID"], terms.balance_responsible);
        put(&mut point, &["Portaal_EnergyMeter", "ID"], Some(connection.product.meter_id(ean)));
        put(&mut point, &["Portaal_EnergyMeter", "Type"], Some(if connection.smart_meter { "SLM" } else { "CVN" }));
        connection.product.write_profile(&mut point);
        if let Some(address) = connection.address() {
            address.write(point.ensure(&["EDSN_AddressSearch"]));
            address.write(point.ensure(&["EDSN_AddressExtended"]));
        }
        point
    }

    fn date(&self, point: &mut Element, reason: &str) {
        put(point, &[MUTATION, "MutationDate"], Some(self.today()));
        put(point, &[MUTATION, "MutationReason"], Some(reason));
    }
}

impl Product {
    pub(super) fn write_profile(self, point: &mut Element) {
        let profile = if self == Self::Gas { "G1A" } else { "E1A" };
        put(point, &["MPPhysicalCharacteristics", "ProfileCategory"], Some(profile));
    }
}
