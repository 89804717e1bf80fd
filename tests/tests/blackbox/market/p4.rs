//! A list of connections goes out to grid operators, and comes back as readings.

use std::collections::BTreeMap;

use edsn_schemas::{Header, page_items, with_check_digit};
use edsn_simulator::Simulator;

use super::polling;
use crate::support::documents::{body_element, ean};
use crate::support::{Tls, heavy_turn, size};

const SEND: &str = "send --operation P4CollectedDataBatchRequest list.csv --group-by netbeheerder";

fn operator(number: usize) -> String {
    with_check_digit(&format!("87199992000{}", number % 5))
}

fn list(count: usize) -> String {
    let row = |number| format!("{};meter-{number};1-3-2026;day;{}\r\n", ean(number), operator(number));
    format!("EANID;ExternalReference;QueryDate;QueryReason;Netbeheerder\r\n{}", (0..count).map(row).collect::<String>())
}

#[test]
fn a_lost_page_is_marked_and_its_connections_are_asked_again() {
    readings_come_back(50, 4, 3);
}

#[test]
#[ignore = "runs thousands of jobs"]
fn a_suppliers_connections_come_back_as_readings() {
    let _turn = heavy_turn();
    readings_come_back(size(7500, 50_000), 1000, 500);
}

fn readings_come_back(count: usize, batch_size: usize, page_size: usize) {
    let Tls { hub, workspace, .. } = &Tls::signing(Simulator::builder().page_size(page_size));
    workspace
        .write("list.csv", list(count))
        .gateway(&format!("{SEND} --batch-size {batch_size} --wait 10m"))
        .run_long()
        .exits(0);
    let mut asked = BTreeMap::new();
    for request in hub.requests().iter().map(|entry| body_element(&entry.request)) {
        assert!(page_items(&request).count() <= batch_size);
        let receiver = Header::of(&request).receiver.unwrap();
        asked.extend(
            page_items(&request).map(|item| (item.text_at(&["EANID"]).unwrap().to_owned(), receiver.to_owned())),
        );
    }
    assert!(asked.into_iter().eq((0..count).map(|number| (ean(number), operator(number)))));
    assert_eq!(hub.requests().len(), 5 * (count / 5).div_ceil(batch_size));

    hub.set_script("reset-after");
    let receivers = format!("receivers = {:?}", [0, 1, 2, 3, 4].map(operator));
    let reading = "[dictionary]\nreading = { type = 'integer', output = true }\n[[mapping]]\n\
                   set = { reading = 'input.P4EnergyMeter[0].P4Register[0].P4Reading[0].Reading' }";
    let served =
        workspace.write_profile("readings", polling("P4CollectedDataBatchResultRequest", &receivers) + reading).serve();
    served.wait_for_jobs("success", count - page_size);
    assert_eq!(workspace.run("tasks list --marked --json").exits(0).task()["possible_loss"], true);
    assert_eq!(workspace.run("tasks unanswered --json").exits(0).json_lines().len(), page_size);

    workspace.run("tasks ask-again").exits(2).says(&format!("{page_size} connections"));
    workspace.run("tasks ask-again --yes").exits(0);
    served.wait_for_jobs("success", count);
    assert_eq!(served.get("/v1/tasks/unanswered")["items"], serde_json::json!([]));
    assert_eq!(served.count("jobs/count"), count);
    assert!(workspace.jobs("--limit 1")[0]["dictionary"]["reading"].as_u64() > Some(0));
    let sheet = served.get("/v1/tasks/sheet").is(200).text;
    assert_eq!([",received,", ",asked-again,"].map(|result| sheet.matches(result).count()), [count, page_size]);
    assert!(sheet.contains(&format!("\n{},{},ready,", count + 1, ean(count - 1))), "{sheet:.1000}");
}

#[test]
fn requests_stay_under_five_megabytes() {
    let workspace = crate::support::Workspace::empty();
    let validate =
        "validate --operation P4CollectedDataBatchRequest list.csv --receiver 8719999000039 --batch-size 99999";
    let rows: String = (0..25_000).map(|number| format!("{},{number:060},DAY\n", ean(number))).collect();
    workspace.write("list.csv", format!("EANID,ExternalReference,QueryReason\n{rows}"));
    workspace.run(validate).exits(0).says("25000 valid rows, for 2 P4");

    let sample = crate::support::documents::sample("P4CollectedDataBatchRequest");
    let point = &sample[sample.find("<P4MeteringPoint>").unwrap()..sample.find("</P4Content>").unwrap()];
    workspace.write("large.xml", sample.replace(point, &point.repeat(30_000)));
    workspace.run("validate large.xml").exits(2).says("limit of 5000000 bytes");
}
