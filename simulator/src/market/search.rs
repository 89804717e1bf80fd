//! Finding connections by their address.

use std::collections::BTreeSet;

use edsn_schemas::{Element, with_check_digit};

use super::connection::Product;
use super::connections::Connections;
use super::fields::{self, put};
use super::ids::Ean;
use super::postal::{PostalAddress, Wanted};
use super::{Market, Refusal};
use crate::tally::digest;

const MAX_RESULTS: usize = 100;

impl Market {
    pub(super) fn search(&self, query: &Element) -> Result<Element, Refusal> {
        let (wanted, named) = (Wanted::of(query), fields::ean(query).ok());
        let product = fields::text(query, "ProductType").and_then(|product| product.parse::<Product>().ok());
        let mut connections = self.connections.lock();
        if self.register.is_none() {
            make_up(&mut connections, named.map(|ean| (ean, product.unwrap_or_default())), &wanted)?;
        }
        let candidates = match named {
            Some(ean) => BTreeSet::from([ean]),
            None => connections.near(self.register(), &wanted.key().ok_or(Refusal::Incomplete)?),
        };
        let mut found = candidates.into_iter().filter_map(|ean| {
            let connection = connections.get(self.register(), ean)?;
            let is_there = connection.address().map_or(wanted.key().is_none(), |address| wanted.matches(address));
            (is_there && product.is_none_or(|product| product == connection.product)).then_some((ean, connection))
        });
        let mut result = Element::new("", "Result");
        result
            .children
            .extend(found.by_ref().take(MAX_RESULTS).map(|(ean, connection)| self.describe(ean, connection)));
        put(&mut result, &["ReachedMaxResult"], Some(u8::from(found.next().is_some())));
        Ok(result)
    }
}

/// What a search implies is true: the connection that it names is at its address, or else one of each product is.
fn make_up(connections: &mut Connections, named: Option<(Ean, Product)>, wanted: &Wanted) -> Result<(), Refusal> {
    let address = wanted.whole().filter(|_| !connections.has_given_addresses);
    let is_vacant = |address: &&PostalAddress| {
        let mut near = connections.near(None, &address.postcode).into_iter();
        !near.any(|ean| connections.get(None, ean).and_then(|one| one.address()).is_some_and(|own| wanted.matches(own)))
    };
    let mut implied = Vec::from_iter(named);
    if let Some(address) = address.as_ref().filter(|_| named.is_none()).filter(is_vacant) {
        implied.extend([Product::Electricity, Product::Gas].map(|product| (ean_at(address, product), product)));
    }
    for (ean, product) in implied {
        connections.find(None, ean, product)?;
        address.iter().for_each(|address| connections.presume_address(ean, address));
    }
    Ok(())
}

fn ean_at(address: &PostalAddress, product: Product) -> Ean {
    let number = digest((&address.postcode, address.house_number, &address.addition, product.to_string()));
    with_check_digit(&format!("8719999{:010}", number % 10_u64.pow(10))).parse().expect("it has 18 digits")
}
