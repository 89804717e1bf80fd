//! Batches, and rules that reject a connection in one.

use std::fs;
use std::path::Path;

use edsn_schemas::Catalogue;
use edsn_simulator::{Effect, Simulator};
use tempfile::TempDir;

use crate::client::effects;
use crate::support::*;

const OUTCOME: [&str; 2] = ["EANID", "RejectionCode"];

with_both_catalogues!(a_batch_reports_each_connection_through_a_poll, rules_reject_single_connections);

async fn a_batch_reports_each_connection_through_a_poll(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    for (operation, reason) in [("ChangeOfSupplierBatch", "SWITCHLV"), ("MoveInBatch", "MOVEIN")] {
        assert_eq!(market.codes(&market.request(US, operation).about([HOME, UNLISTED])).await, [""; 0]);
        for (party, poll, ean) in [
            (US, "GainResult", HOME),
            (US, "MasterDataGain", HOME),
            (RIVAL, "LossResult", HOME),
            (US, "RejectionResult", UNLISTED),
        ] {
            assert_eq!(market.polled(party, poll, &["EANID", "MutationReason"]).await, [format!("{ean} {reason}")]);
        }
        market.simulator.reset_market();
    }
}

async fn rules_reject_single_connections(catalogue: Catalogue) {
    let scenario = rule(GAS, "reject:201*forever") + &rule(OLD_METER, "reject:210");
    let market = Market::start(Simulator::builder().scenario(scenario.parse().unwrap()), catalogue).await;
    let all = |operation| market.request(US, operation).about([HOME, GAS, OLD_METER]);

    assert_eq!(market.codes(&all("ChangeOfSupplierBatch")).await, [""; 0]);
    assert_eq!(market.polled(US, "GainResult", &["EANID"]).await, [HOME]);
    assert_eq!(
        market.polled(US, "RejectionResult", &OUTCOME).await,
        [format!("{GAS} 201"), format!("{OLD_METER} 210")]
    );

    assert_eq!(market.codes(&all("P4CollectedDataBatchRequest")).await, [""; 0]);
    assert_eq!(market.polled(US, "P4CollectedDataBatchResultRequest", &["RejectionCode"]).await, ["-", "201", "-"]);
    assert_eq!(market.codes(&market.request(US, "MoveIn").about([GAS])).await, ["201"]);
}

#[tokio::test]
async fn a_fault_or_a_replay_uses_up_no_rejection() {
    let scenario =
        rule(GAS, "reject:201, reject:210") + "[[rule]]\noperation = 'MoveInBatch'\nscript = 'fault:3, fault:6'";
    let market = Market::start(Simulator::builder().scenario(scenario.parse().unwrap()), Catalogue::bundled()).await;
    let [first, second] = [(); 2].map(|()| market.request(US, "MoveInBatch").about([HOME, GAS]));

    for request in [&first, &first, &first, &second] {
        request.call(&market.simulator).await;
    }

    assert_eq!(effects(&market.simulator), [Effect::None, Effect::TookEffect, Effect::Replayed, Effect::TookEffect]);
    assert_eq!(market.simulator.ledger().entries[1].note, Some(format!("rule 1 rejects {GAS} with 201")));
    assert_eq!(market.polled(US, "RejectionResult", &["RejectionCode"]).await, ["201", "210"]);
}

#[tokio::test]
async fn a_batch_of_the_users_own_is_processed() {
    for (operation, poll, reason) in [
        ("EndOfSupplyBatch", "LossResult", "EOSUPPLY"),
        ("ChangeOfPVBatch", "UpdateResult", "SWITCHPV"),
        ("MasterDataBatch", "MasterDataUpdate", "DSTRMSTR"),
    ] {
        let (market, _folder) = market_with(operation).await;

        market.request(US, operation).about([GAS, UNLISTED]).reply(&market.simulator).await;

        assert_eq!(market.polled(US, poll, &["EANID", "MutationReason"]).await, [format!("{GAS} {reason}")]);
        let [rejected] = &market.simulator.queued()[..] else { panic!("not one queue") };
        assert!(rejected.operation.contains("Rejection") && rejected.items == 1);
    }
}

#[tokio::test]
async fn a_change_of_balance_responsible_party_waits_for_its_date_and_lapses_with_the_supply() {
    const NEW: &str = "8719999000060";
    let (market, _folder) = market_with("ChangeOfPVBatch").await;
    let change = market.request(US, "ChangeOfPVBatch").under("BalanceResponsibleParty_Company", NEW);
    let switch = market.request(RIVAL, "ChangeOfSupplier").about([OLD_METER]).with("MutationDate", "2027-04-01");
    let parties = async |ean| {
        let reply = market.send(&market.request(US, "MasterData").about([ean])).await;
        (fields(&reply, &["BalanceSupplier_Company"]), field(&reply, "BalanceResponsibleParty_Company") == Some(NEW))
    };
    market.set_clock("2027-03-10").await;

    change.with("MutationDate", "2027-05-01").about([HOME, GAS, OLD_METER]).reply(&market.simulator).await;
    market.send(&switch).await;

    assert_eq!(market.polled(US, "RejectionResult", &OUTCOME).await, [format!("{HOME} 237")]);
    assert_eq!(market.polled(US, "UpdateResult", &["EANID"]).await, [GAS, OLD_METER]);
    assert_eq!(market.poll(US, "GainResult").await, []);
    assert_eq!(parties(GAS).await, (US.into(), false));
    market.set_clock("2027-05-01").await;
    assert_eq!([parties(GAS).await, parties(OLD_METER).await], [(US.into(), true), (RIVAL.into(), false)]);
}

/// With a service of this name that is otherwise MoveInBatch.
async fn market_with(operation: &str) -> (Market, TempDir) {
    let bundled = Path::new(env!("CARGO_MANIFEST_DIR")).join("../schemas/bundled");
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(&bundled).unwrap().map(Result::unwrap) {
        let rename = |text: &str| text.replace("MoveInBatch", operation).replace("moveinbatch", "own");
        let name = file.file_name().into_string().unwrap();
        if name.starts_with("MoveInBatch") || name.ends_with(".xsd") {
            fs::write(folder.path().join(rename(&name)), rename(&fs::read_to_string(file.path()).unwrap())).unwrap();
        }
    }
    (Market::start(seeded(), Catalogue::load(folder.path()).unwrap()).await, folder)
}

fn rule(ean: &str, script: &str) -> String {
    format!("[[rule]]\nfields = {{ EANID = '{ean}' }}\nscript = '{script}'\n")
}
