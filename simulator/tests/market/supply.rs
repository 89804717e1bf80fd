//! Supply that starts and ends, and the readings that go with it.

use edsn_schemas::Catalogue;
use edsn_simulator::{Effect, Simulator};

use crate::client::effects;
use crate::support::*;

with_both_catalogues!(
    a_switch_is_a_gain_and_a_loss,
    an_end_of_supply_is_a_loss,
    impossible_requests_are_rejected_and_replayed,
    samples_are_accepted_in_any_order,
    readings_go_to_the_other_party_and_objections_back,
);

async fn a_switch_is_a_gain_and_a_loss(catalogue: Catalogue) {
    let market = Market::start(Simulator::builder(), catalogue).await;
    let switch = market.request(US, "ChangeOfSupplier");
    let reply = market.send(&switch).await;
    assert_eq!(market.send(&switch).await, reply);
    assert_eq!(field(&reply, "OldBalanceSupplier_Company"), Some(RIVAL));

    for (party, poll, reference) in [(US, "GainResult", Some("order-1")), (RIVAL, "LossResult", None)] {
        let [item] = &market.poll(party, poll).await[..] else { panic!("{poll} should have one item") };
        for name in ["Dossier", "EANID", "MutationDate", "BalanceSupplier_Company"] {
            assert_eq!(field(item, name), field(&reply, name));
        }
        assert_eq!([field(item, "MutationReason"), field(item, "ExternalReference")], [Some("SWITCHLV"), reference]);
    }
    assert_eq!(field(&market.poll(US, "MasterDataGain").await[0], "Dossier"), field(&reply, "Dossier"));
    assert_eq!(market.simulator.queued(), []);
    assert_eq!(field(&market.send(&market.request(RIVAL, "MasterData")).await, "BalanceSupplier_Company"), Some(US));
}

async fn an_end_of_supply_is_a_loss(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    for (operation, reason) in [("MoveOut", "MOVEOUT"), ("EndOfSupply", "EOSUPPLY")] {
        market.simulator.reset_market();
        let query = || market.request(US, "MasterData").about([GAS]);
        assert_eq!(field(&market.send(&query()).await, "BalanceSupplier_Company"), Some(US));
        market.send(&market.request(US, operation).about([GAS])).await;
        assert_eq!(field(&market.poll(US, "LossResult").await[0], "MutationReason"), Some(reason));
        let after = market.send(&query()).await;
        assert_eq!([field(&after, "ProductType"), field(&after, "BalanceSupplier_Company")], [Some("GAS"), None]);
    }
}

async fn impossible_requests_are_rejected_and_replayed(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    let move_in = |party| market.request(party, "MoveIn").with("MutationDate", "2027-03-01");
    market.send(&move_in(US)).await;
    let queued = market.simulator.queued();
    for (request, code) in [
        (move_in(US).about([UNLISTED]), "201"),
        (market.request(US, "MasterData").about([UNLISTED]), "201"),
        (move_in(STRANGER), "204"),
        (move_in(US).with("MutationDate", "1999-12-31"), "210"),
        (move_in(US).with("MutationDate", "9999-12-31"), "210"),
        (move_in(RIVAL), "227"),
        (move_in(US).under("GridOperator_Company", STRANGER), "230"),
        (market.request(RIVAL, "MoveOut"), "237"),
        (market.request(RIVAL, "EndOfSupply"), "237"),
    ] {
        let reply = market.send(&request).await;
        assert_eq!(codes(&reply), [code]);
        assert_eq!(market.send(&request).await, reply);
        assert!(effects(&market.simulator).ends_with(&[Effect::None, Effect::Replayed]), "{code}");
    }
    assert_eq!(market.simulator.queued(), queued);
}

async fn samples_are_accepted_in_any_order(catalogue: Catalogue) {
    let market = Market::start(Simulator::builder(), catalogue).await;
    let operations = ["MoveIn", "ChangeOfSupplier", "MoveOut", "EndOfSupply", "MasterData"];
    for first in operations {
        for second in operations {
            market.simulator.reset_market();
            for operation in [first, second, first] {
                assert_eq!(market.codes(&market.request(US, operation)).await, [""; 0], "{first}, {second}");
            }
        }
    }
}

async fn readings_go_to_the_other_party_and_objections_back(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    let readings = market.request(US, "MeterReadingExchangeNotification").about([HOME, UNLISTED]);
    market.send(&readings).await;
    let [reading] = &market.poll(GRID, "MeterReadingExchangeRequest").await[..] else { panic!("not one reading") };
    assert_eq!(reading.to_tree(), readings.message.find("Portaal_MeteringPoint").unwrap().to_tree());
    let [refused] = &market.poll(US, "RejectionMeterReadingRequest").await[..] else { panic!("not one rejection") };
    assert_eq!((field(refused, "EANID"), codes(refused)), (Some(UNLISTED), vec!["201".into()]));

    market.send(&market.request(GRID, "MeterReadingRejectionNotification").with("RejectionCode", "243")).await;
    assert_eq!(codes(&market.poll(US, "MeterReadingRejectionRequest").await[0]), ["243"]);
    assert_eq!(market.simulator.queued(), []);
}
