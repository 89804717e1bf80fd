//! P4.

use edsn_schemas::Catalogue;
use edsn_simulator::Simulator;

use crate::support::*;

const QUERY: &str = "P4CollectedDataBatchRequest";
const RESULTS: &str = "P4CollectedDataBatchResultRequest";

with_both_catalogues!(a_day_has_its_quarter_hours, rejections_are_inside_the_results);

async fn a_day_has_its_quarter_hours(catalogue: Catalogue) {
    let market = Market::start(Simulator::builder(), catalogue).await;
    for (reason, day, count, last) in [
        ("INT", "2024-06-01", 97, "2024-06-02T00:00:00+02:00"),
        ("INT", "2024-03-31", 93, "2024-04-01T00:00:00+02:00"),
        ("INT", "2024-10-27", 101, "2024-10-28T00:00:00+01:00"),
        ("DAY", "2024-01-15+01:00", 1, "2024-01-15T00:00:00+01:00"),
    ] {
        market.send(&market.request(US, QUERY).with("QueryReason", reason).with("QueryDate", day)).await;
        let results = market.poll(US, RESULTS).await;
        let readings: Vec<_> = results[0].find("P4Register").unwrap().children_named("P4Reading").collect();
        assert_eq!((readings.len(), field(readings[count - 1], "ReadingDateTime")), (count, Some(last)));
        let values = readings.iter().map(|reading| field(reading, "Reading").unwrap().parse::<u64>().unwrap());
        assert!(values.is_sorted_by(|earlier, later| earlier < later));
    }
}

async fn rejections_are_inside_the_results(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    let query = || market.request(US, QUERY);
    for request in
        [query().about([UNLISTED, OLD_METER, HOME, GAS]), query().about([GAS]).with("QueryDate", "9999-01-01")]
    {
        assert_eq!(market.codes(&request).await, [""; 0]);
    }
    assert_eq!(market.send(&market.request(US, RESULTS).with("ReceiverID", STRANGER)).await.find("EANID"), None);
    assert_eq!(market.poll(RIVAL, RESULTS).await, []);
    let outcomes: Vec<_> = market.poll(US, RESULTS).await.iter().map(|result| codes(result).concat()).collect();
    assert_eq!(outcomes, ["006", "007", "008", "", "010"]);
}

#[tokio::test]
async fn a_page_stays_under_five_megabytes() {
    let market = Market::start(Simulator::builder().page_size(1000), Catalogue::bundled()).await;
    let query = market.request(US, QUERY).with("QueryReason", "INT").with("QueryDate", "2024-10-27");
    market.send(&query.about((0..250).map(|number| format!("{number:018}")))).await;
    let page = market.request(US, RESULTS).send(&market.simulator).await.unwrap();
    assert!((4_000_000..5_000_000).contains(&page.len()), "{}", page.len());
    assert_eq!(page.matches("<EANID>").count() + market.simulator.queued()[0].items, 250);
}
