//! CorrelationIDs that the hub issues and expects back.

use edsn_schemas::{Catalogue, Header};
use edsn_simulator::{Simulator, Violation};

use crate::client::Request;
use crate::support::*;

const READING: &str = "MeterReadingExchangeNotification";

with_both_catalogues!(an_issued_id_is_expected_back, a_page_about_one_dossier_issues_its_id);

async fn an_issued_id_is_expected_back(catalogue: Catalogue) {
    let market = Market::start(Simulator::builder(), catalogue).await;
    let move_in = market.request(US, "MoveIn");
    let reply = market.send(&move_in).await;
    let (id, dossier) = (Header::of(&reply).correlation_id.unwrap(), field(&reply, "Dossier").unwrap());
    let by_reference = || market.request(US, READING);
    let elsewhere = || by_reference().with("ExternalReference", "other");
    let missing = [Violation::MissingCorrelationId { expected: id.into() }];

    assert_eq!(violations(&market, move_in, None).await, []);
    assert_eq!(violations(&market, by_reference(), None).await, missing);
    assert_eq!(violations(&market, elsewhere().under("Dossier", dossier), None).await, missing);
    let wrong = [Violation::WrongCorrelationId { expected: id.into() }];
    assert_eq!(violations(&market, by_reference(), Some("mine")).await, wrong);
    assert_eq!(violations(&market, by_reference(), Some(id)).await, []);
    for unrelated in [elsewhere(), by_reference().about([GAS]), by_reference().about([HOME, GAS])] {
        assert_eq!(violations(&market, unrelated, None).await, []);
    }

    let again = violations(&market, market.request(US, "MoveIn"), None).await;
    assert_eq!(again, [], "a retry with a new MessageID may never have seen the first reply");

    let move_out = market.send(&market.request(US, "MoveOut")).await;
    let newest = Header::of(&move_out).correlation_id;
    assert_ne!(newest, Some(id));
    assert_eq!(violations(&market, elsewhere().under("Dossier", dossier), newest).await, []);
}

async fn a_page_about_one_dossier_issues_its_id(catalogue: Catalogue) {
    let market = Market::start(Simulator::builder(), catalogue).await;
    let reply = market.send(&market.request(US, "ChangeOfSupplier")).await;
    let reading = || market.request(RIVAL, READING).under("Dossier", field(&reply, "Dossier").unwrap());
    assert_eq!(violations(&market, reading(), None).await, []);

    let losses = market.send(&market.request(RIVAL, "LossResult")).await;
    assert_eq!(Header::of(&losses).correlation_id, Header::of(&reply).correlation_id);
    assert!(matches!(violations(&market, reading(), None).await[..], [Violation::MissingCorrelationId { .. }]));

    market.send(&market.request(US, "MoveIn").about([GAS])).await;
    assert_eq!(Header::of(&market.send(&market.request(US, "GainResult")).await).correlation_id, None);
}

async fn violations(market: &Market, mut request: Request, correlation_id: Option<&str>) -> Vec<Violation> {
    if let Some(id) = correlation_id {
        request = request.with("CorrelationID", id);
        request.operation.request().arrange(&mut request.message);
    }
    market.send(&request).await;
    market.simulator.ledger().entries.pop().unwrap().violations.clone()
}
