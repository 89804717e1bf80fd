//! Changes that wait for their date.

use edsn_schemas::{Catalogue, Element};
use edsn_simulator::Simulator;

use crate::client::{Request, ask};
use crate::support::*;

const NONE: [&str; 0] = [];

with_both_catalogues!(a_switch_dated_next_month_takes_effect_on_that_day, generated_dates_follow_the_clock);

async fn a_switch_dated_next_month_takes_effect_on_that_day(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    market.set_clock("2027-03-10T09:00").await;

    let reply = market.send(&dated(&market, US, "ChangeOfSupplier", "2027-04-01")).await;

    assert_eq!(market.polled(US, "GainResult", &["MutationDate"]).await, ["2027-04-01"]);
    assert_eq!(market.polled(RIVAL, "LossResult", &["MutationDate"]).await, ["2027-04-01"]);
    let pending = &ask(&market.simulator, "GET /_sim/register", "").await["connections"][0]["pending"][0];
    assert_eq!([&pending["reason"], &pending["date"], &pending["supplier"]], ["SWITCHLV", "2027-04-01", US]);

    market.set_clock("2027-03-31T21:59:59Z").await;
    assert_eq!(supplier(&market).await, RIVAL);
    assert_eq!(readers(&market, "2027-03-31").await, [RIVAL]);
    assert_eq!(market.poll(US, "MasterDataGain").await, []);

    market.set_clock("2027-03-31T22:00:00Z").await;
    assert_eq!(supplier(&market).await, US);
    let names = ["EANID", "MutationReason", "Dossier"];
    assert_eq!(market.polled(US, "MasterDataGain", &names).await, [fields(&reply, &names)]);
    assert_eq!(readers(&market, "2027-04-01").await, [US]);
    assert_eq!(readers(&market, "2027-03-31").await, [RIVAL]);
}

async fn generated_dates_follow_the_clock(catalogue: Catalogue) {
    let market = Market::start(Simulator::builder(), catalogue).await;
    market.set_clock("2040-05-31T12:00:00Z").await;
    let item = Element::new("", "Portaal_MeteringPoint");
    market.simulator.queue_item(&US.parse().unwrap(), "MasterDataUpdate", item).unwrap();

    assert_eq!(market.polled(US, "MasterDataUpdate", &["MutationDate"]).await, ["2040-05-31"]);
    let point = market.send(&market.request(US, "GetMeteringPoint")).await;
    assert_eq!(fields(&point, &["ValidFromDate", "CreationTimestamp"]), "2040-05-01 2040-05-31T12:00:00Z");
}

#[tokio::test]
async fn changes_take_effect_in_the_order_of_their_dates() {
    let market = Market::start(Simulator::builder(), Catalogue::bundled()).await;
    market.set_clock("2027-03-10").await;
    for (party, operation, date, expected) in [
        (US, "ChangeOfSupplier", "2027-06-01", &NONE[..]),
        (STRANGER, "ChangeOfSupplier", "2027-06-01", &["227"]),
        (US, "EndOfSupply", "2027-05-31", &["237"]),
        (RIVAL, "EndOfSupply", "2027-06-02", &["237"]),
        (RIVAL, "EndOfSupply", "2027-05-01", &NONE),
        (STRANGER, "MoveIn", "2027-04-01", &NONE),
        (US, "MoveOut", "2027-07-01", &NONE),
    ] {
        assert_eq!(market.codes(&dated(&market, party, operation, date)).await, expected, "{operation} {date}");
    }
    let losses = market.polled(STRANGER, "LossResult", &["MutationDate", "BalanceSupplier_Company"]).await;
    assert_eq!(losses, [format!("2027-06-01 {US}")]);

    market.set_clock("2027-08-01").await;

    for (day, expected) in
        [("2027-03-31", &[RIVAL][..]), ("2027-05-15", &[STRANGER]), ("2027-06-30", &[US]), ("2027-07-01", &[])]
    {
        assert_eq!(readers(&market, day).await, expected, "{day}");
    }
    for (party, reason) in [(STRANGER, "MOVEIN"), (US, "SWITCHLV")] {
        assert_eq!(market.polled(party, "MasterDataGain", &["MutationReason"]).await, [reason]);
    }
}

#[tokio::test]
async fn a_clock_that_is_set_back_undoes_a_change_and_repeats_no_message() {
    let market = Market::start(seeded(), Catalogue::bundled()).await;
    market.set_clock("2027-03-10").await;
    market.send(&dated(&market, US, "MoveIn", "2027-04-01")).await;

    for (day, expected, gains) in [("2027-04-02", US, 1), ("2027-03-11", RIVAL, 0), ("2027-04-02", US, 0)] {
        market.set_clock(day).await;
        assert_eq!((&*supplier(&market).await, market.poll(US, "MasterDataGain").await.len()), (expected, gains));
    }
}

#[tokio::test]
async fn a_connection_holds_only_so_many_changes() {
    let market = Market::start(seeded(), Catalogue::bundled()).await;
    market.set_clock("2027-03-10").await;
    market.send(&dated(&market, US, "MoveInBatch", "2027-04-01").about([HOME; 33])).await;
    assert_eq!(market.polled(US, "RejectionResult", &["RejectionCode"]).await, ["227"]);

    market.set_clock("2027-04-01").await;

    assert_eq!(market.codes(&dated(&market, RIVAL, "MoveIn", "2027-05-01")).await, NONE);
    assert_eq!(supplier(&market).await, US);
}

fn dated(market: &Market, party: &str, operation: &str, date: &str) -> Request {
    market.request(party, operation).with("MutationDate", date)
}

async fn supplier(market: &Market) -> String {
    fields(&market.send(&market.request(US, "MasterData")).await, &["BalanceSupplier_Company"])
}

/// The parties that P4 gives that day's reading.
async fn readers(market: &Market, day: &str) -> Vec<&'static str> {
    let mut readers = Vec::new();
    for party in [US, RIVAL, STRANGER] {
        let result = market.p4(party, HOME, day).await;
        match result.find("Reading") {
            Some(_) => readers.push(party),
            None => assert_eq!(codes(&result), ["008"]),
        }
    }
    readers
}
