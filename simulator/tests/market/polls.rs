//! Pages, and items queued by hand.

use edsn_schemas::{Catalogue, Element, page_items};
use edsn_simulator::Simulator;

use crate::support::*;

with_both_catalogues!(every_poll_dequeues_in_pages);

async fn every_poll_dequeues_in_pages(catalogue: Catalogue) {
    let operations = catalogue.services().flat_map(|service| service.unwrap().operations());
    let polls: Vec<_> = operations.filter(|operation| operation.is_poll()).cloned().collect();
    let market = Market::start(Simulator::builder().page_size(2), catalogue).await;
    for poll in polls {
        let path = poll.reply().path_to("EANID").unwrap();
        let path = &path[usize::from(path[0].ends_with("Content"))..];
        for ean in [HOME, GAS, OLD_METER] {
            let mut item = Element::new("", path[0]);
            item.ensure(&path[1..]).text = ean.into();
            if poll.name().contains("Differential") {
                item.ensure(&["Portaal_EnergyMeter", "ID"]).text = "E1".into();
            }
            market.simulator.queue_item(&US.parse().unwrap(), poll.name(), item).unwrap();
        }
        assert_eq!(market.simulator.queued()[0].items, 3);
        assert_eq!(market.poll(RIVAL, poll.name()).await, []);
        for expected in [&[HOME, GAS][..], &[OLD_METER], &[]] {
            let page = market.poll(US, poll.name()).await;
            assert_eq!(page.iter().filter_map(|item| field(item, "EANID")).collect::<Vec<_>>(), expected);
        }
    }
}

#[tokio::test]
async fn a_lost_page_is_replayed_for_its_message_id_only() {
    let market =
        Market::start(Simulator::builder().script("ok, reset-after".parse().unwrap()), Catalogue::bundled()).await;
    market.send(&market.request(US, "MoveIn")).await;
    let poll = market.request(US, "GainResult");
    poll.send(&market.simulator).await.unwrap_err();
    assert_eq!(market.poll(US, "GainResult").await, []);
    assert_eq!(page_items(&market.send(&poll).await).count(), 1);
}

#[tokio::test]
async fn an_item_that_does_not_fit_is_refused_with_the_reason() {
    let simulator = Simulator::start().await.unwrap();
    let point = |content: &str| format!("<Portaal_MeteringPoint>{content}</Portaal_MeteringPoint>");
    for (operation, item, reason) in [
        ("GainResul", point(""), "GainResult"),
        ("MoveIn", point(""), "not a poll"),
        ("GainResult", "<Point/>".into(), "it has: Portaal_MeteringPoint"),
        ("GainResult", point("<EAN/>"), "it has: EANID"),
        ("GainResult", point("<EANID>12</EANID>"), "EANID"),
        ("GainResult", point(&format!("<EANID>{HOME}</EANID>").repeat(2)), "too often"),
    ] {
        let item = Element::parse(item.as_bytes()).unwrap();
        let error = simulator.queue_item(&US.parse().unwrap(), operation, item).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert_eq!(simulator.queued(), []);
}

#[tokio::test]
async fn a_p4_item_for_one_grid_operator_waits_for_a_poll_of_that_one() {
    let market = Market::start(Simulator::builder(), Catalogue::bundled()).await;
    let (poll, item) = ("P4CollectedDataBatchResultRequest", Element::new("", "P4MeteringPoint"));
    market.simulator.queue_item_at(&GRID.parse().unwrap(), &US.parse().unwrap(), poll, item).unwrap();

    for (receiver, items) in [(STRANGER, 0), (GRID, 1)] {
        let page = market.send(&market.request(US, poll).with("ReceiverID", receiver)).await;
        assert_eq!(page_items(&page).count(), items, "{receiver}");
    }
}
