//! What the register says about one connection.

use edsn_schemas::Element;

use super::fields::{self, BALANCE_RESPONSIBLE, GRID_OPERATOR, MUTATION, PARTIES, POINT, SUPPLIER, put};
use super::register::Product;
use super::{Market, Refusal};

impl Market {
    pub(super) fn master_data(&self, query: &Element) -> Result<Element, Refusal> {
        let ean = fields::ean(query)?;
        let grid_operator = fields::company(query, GRID_OPERATOR).ok_or(Refusal::UnknownGridOperator)?;
        let connection = self.with_connection(query, |connection| {
            connection.check_grid_operator(&grid_operator)?;
            Ok(connection.clone())
        })?;

        let mut point = Element::new("", POINT);
        put(&mut point, &["EANID"], Some(ean));
        put(&mut point, &["ProductType"], Some(connection.product));
        put(&mut point, &["AdministrativeStatusSmartMeter"], connection.smart_meter.then_some("AAN"));
        put(&mut point, &[GRID_OPERATOR, "ID"], Some(grid_operator));
        put(&mut point, &[PARTIES, SUPPLIER, "ID"], connection.supplier());
        put(&mut point, &[PARTIES, BALANCE_RESPONSIBLE, "ID"], connection.balance_responsible.as_ref());
        put(&mut point, &["Portaal_EnergyMeter", "ID"], Some(connection.product.meter_id(ean)));
        put(&mut point, &["Portaal_EnergyMeter", "Type"], Some(if connection.smart_meter { "SLM" } else { "CVN" }));
        let profile = if connection.product == Product::Gas { "G1A" } else { "E1A" };
        put(&mut point, &["MPPhysicalCharacteristics", "ProfileCategory"], Some(profile));
        put(&mut point, &[MUTATION, "MutationDate"], Some(self.today()));
        put(&mut point, &[MUTATION, "MutationReason"], Some("DSTRMSTR"));
        Ok(point)
    }
}
