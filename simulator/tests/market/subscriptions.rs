//! Subscriptions, and a meter's history.

use edsn_schemas::{Catalogue, Element};

use crate::support::*;

const START: &str = "StartSubscriptionRequest";
const STOP: &str = "StopSubscriptionRequest";
const HISTORY: &str = "GetHistoricalSmartMeterReadingSeriesRequestEnvelope";
const NEW_READINGS: &str = "GetHistoricalSmartMeterReadingSeriesDifferentialRequest";

with_both_catalogues!(a_status_says_what_happened, readings_follow_the_clock_and_the_supplier, history_agrees_with_p4);

async fn a_status_says_what_happened(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    for (operation, ean, status) in [
        (START, GAS, "ACT"),
        (START, GAS, "DBL"),
        (STOP, GAS, "END"),
        (STOP, GAS, "NON"),
        (START, UNLISTED, "UNK"),
        (START, OLD_METER, "NSM"),
        (START, HOME, "AUT"),
    ] {
        assert_eq!(subscription(&market, US, operation, ean).await, status);
    }
}

async fn readings_follow_the_clock_and_the_supplier(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    subscription(&market, RIVAL, START, HOME).await;
    market.set_clock("2024-03-28").await;
    market.send(&market.request(US, "ChangeOfSupplier").with("MutationDate", "2024-03-31")).await;
    subscription(&market, US, START, HOME).await;
    assert_eq!(market.poll(RIVAL, NEW_READINGS).await, []);

    for day in ["2024-04-01", "2024-03-28", "2024-04-01"] {
        market.set_clock(day).await;
    }

    for (party, days) in [(RIVAL, ["2024-03-29", "2024-03-30"]), (US, ["2024-03-31", "2024-04-01"])] {
        let [item] = &market.poll(party, NEW_READINGS).await[..] else { panic!("not one item") };
        assert_eq!(fields(item, &["EANID", "ExternalReference"]), format!("{HOME} order-1"));
        assert_eq!(readings(item), from_p4(&market, party, &days).await);
    }
    subscription(&market, US, STOP, HOME).await;
    market.set_clock("2024-04-05").await;
    assert_eq!([market.poll(US, NEW_READINGS).await, market.poll(RIVAL, NEW_READINGS).await], [[], []]);
}

async fn history_agrees_with_p4(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    market.set_clock("2027-04-02").await;
    market.send(&market.request(US, "MoveIn").with("MutationDate", "2027-04-01")).await;
    let history = |party| market.request(party, HISTORY).with("DateFrom", "2027-03-30").with("DateTo", "9999-12-31");

    for (party, days) in
        [(RIVAL, &["2027-03-30", "2027-03-31"][..]), (US, &["2027-04-01", "2027-04-02"]), (STRANGER, &[])]
    {
        assert_eq!(readings(&market.send(&history(party)).await), from_p4(&market, party, days).await);
    }
    let longest = market.send(&history(US).with("EANID", GAS).with("DateFrom", "0001-01-01")).await;
    assert_eq!((field(&longest, "EANID"), readings(&longest).len()), (Some(GAS), 1100));
}

async fn subscription(market: &Market, party: &str, operation: &str, ean: &str) -> String {
    let mut request = market.request(party, operation);
    for (name, id) in [("MarketParticipant", party), ("MarketEvaluationPoint", ean)] {
        request.message.ensure(&["Subscription", name, "mRID"]).text = id.into();
    }
    let reply = market.send(&request).await;
    assert_eq!(reply.text_at(&["Subscription", "MarketEvaluationPoint", "mRID"]), Some(ean));
    fields(&reply, &["Reason"])
}

/// Register, unit, value and time, sorted.
fn readings(element: &Element) -> Vec<String> {
    let mut all = Vec::new();
    for register in element.descendants().filter(|one| one.name.ends_with("Register")) {
        let [id, unit, readings @ ..] = &register.children[..] else { panic!("not a register") };
        let describe = |one: &Element| [id, unit, &one.children[0], &one.children[1]].map(|part| &*part.text).join(" ");
        all.extend(readings.iter().map(describe));
    }
    all.sort();
    all
}

async fn from_p4(market: &Market, party: &str, days: &[&str]) -> Vec<String> {
    let mut results = Element::default();
    for day in days {
        results.children.push(market.p4(party, HOME, day).await);
    }
    assert_eq!(readings(&results).len(), 4 * days.len());
    readings(&results)
}
