//! Finding a connection, and reading it.

use edsn_schemas::{Catalogue, Element};
use edsn_simulator::{Facts, PostalAddress, Simulator};

use crate::support::*;

with_both_catalogues!(a_connection_is_found_by_its_address, a_search_makes_up_connections_that_can_be_used);

async fn a_connection_is_found_by_its_address(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    for (criteria, expected) in [
        (&[("ZIPCode", "3811ab"), ("BuildingNr", "7")][..], &[HOME, GAS][..]),
        (&[("ZIPCode", "3811AB"), ("ProductType", "GAS")], &[GAS]),
        (&[("StreetName", "lange gracht"), ("CityName", "AMERSFOORT")], &[HOME, GAS]),
        (&[("EANID", OLD_METER)], &[OLD_METER]),
        (&[("EANID", UNLISTED)], &[]),
        (&[("ZIPCode", "3811AB"), ("BuildingNr", "8")], &[]),
        (&[("ZIPCode", "3811AB"), ("ExBuildingNr", "A")], &[]),
    ] {
        assert_eq!(eans(&search(&market, criteria).await), expected, "{criteria:?}");
    }
    assert_eq!(codes(&search(&market, &[("CityName", "Amersfoort")]).await), ["200"]);

    let read = |ean| market.request(US, "GetMeteringPoint").about([ean]);
    let names = ["EANID", "ProductType", "StreetName", "BalanceSupplier_Company"];
    assert_eq!(fields(&market.send(&read(GAS)).await, &names), format!("{GAS} GAS Lange Gracht {US}"));
    assert_eq!(fields(&market.send(&read(UNLISTED)).await, &["EANID", "RejectionCode"]), format!("{UNLISTED} 201"));
}

async fn a_search_makes_up_connections_that_can_be_used(catalogue: Catalogue) {
    let market = Market::start(Simulator::builder(), catalogue).await;
    let address = [("ZIPCode", "9711AA"), ("BuildingNr", "12")];
    let found = search(&market, &address).await;
    assert_eq!((eans(&found).len(), eans(&search(&market, &address).await)), (2, eans(&found)));

    let gas = search(&market, &[address[0], address[1], ("ProductType", "GAS")]).await;
    let move_in = market.request(US, "MoveIn").about(eans(&gas));
    market.send(&move_in.under("GridOperator_Company", field(&gas, "GridOperator_Company").unwrap())).await;

    assert_eq!(market.polled(US, "MasterDataGain", &["ProductType", "ProfileCategory"]).await, ["GAS G1A"]);
}

#[tokio::test]
async fn a_search_follows_the_register_and_says_when_there_is_more() {
    let market = Market::start(seeded(), Catalogue::bundled()).await;
    let address = PostalAddress { postcode: "1011AA".into(), house_number: 1, ..PostalAddress::default() };
    for ean in (0..100).map(|number| format!("{number:018}")).chain([HOME.into()]) {
        let facts = Facts { address: Some(Some(address.clone())), ..Facts::about(ean.parse().unwrap()) };
        market.simulator.set_connection(&facts).unwrap();
    }
    for (postcode, count, has_more) in [("1011AA", 100, "1"), ("3811AB", 1, "0")] {
        let found = search(&market, &[("ZIPCode", postcode)]).await;
        assert_eq!((eans(&found).len(), field(&found, "ReachedMaxResult")), (count, Some(has_more)));
    }
}

async fn search(market: &Market, criteria: &[(&str, &str)]) -> Element {
    let mut request = market.request(US, "SearchMeteringPoints");
    request.message.ensure(&["Portaal_Content", "Portaal_MeteringPoint"]).children.clear();
    let mut request = criteria.iter().fold(request, |request, (name, value)| request.with(name, value));
    request.operation.request().arrange(&mut request.message);
    market.send(&request).await
}

fn eans(reply: &Element) -> Vec<&str> {
    reply.descendants().filter(|one| one.name == "EANID").map(|one| &*one.text).collect()
}
