//! Subscriptions, history and the poll for new readings.

use super::polling;
use crate::support::documents::{EAN, ean, sample};
use crate::support::{Hub, PARTY, Workspace, official_schemas, wait_until};

const HISTORY: &str = "GetHistoricalSmartMeterReadingSeriesRequestEnvelope";
const NEW_READINGS: &str = "GetHistoricalSmartMeterReadingSeriesDifferentialRequest";

fn subscriptions(ean: &str, party: &str) -> String {
    format!(
        "MarketEvaluationPoint.mRID,MarketParticipant.mRID,name,ReferenceInformation.mRID\n{ean},{party},DDQ,app-7\n"
    )
}

fn queue_reading(hub: &Hub, ean: &str, reference: &str) {
    let query = format!("<Query><ExternalReference>{reference}</ExternalReference></Query>");
    let item = format!(
        "<Portaal_MeteringPoint><EANID>{ean}</EANID>{query}<Portaal_EnergyMeter><ID>E1</ID></Portaal_EnergyMeter></Portaal_MeteringPoint>"
    );
    hub.queue_item(NEW_READINGS, &item);
}

#[test]
fn a_subscription_is_found_by_its_connection_and_shows_its_status() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write("list.csv", subscriptions(&ean(1), PARTY));

    let start = workspace.run("send --operation StartSubscriptionRequest list.csv --json").exits(0).task().is("ready");
    let stop = workspace.run("send --operation StopSubscriptionRequest list.csv --json").exits(0).task();

    assert_eq!([&start["ean"], &start["reference"], &start["subscription_status"]], [&ean(1), "app-7", "ACT"]);
    assert_eq!(start["process"], stop["process"]);
    assert!(start.text("reply_xml").contains(&ean(1)) && start.text("reply_xml").contains("app-7"));
    assert_eq!([&ean(1), "app-7"].map(|term| workspace.tasks(&format!("--search {term}")).len()), [2, 2]);
    for command in [format!("tasks show {}", start.id()), "tasks list".into(), format!("connection {}", ean(1))] {
        workspace.run(&command).exits(0).says("subscription status ACT");
    }
    workspace.run("tasks list --format csv").says(&format!("{},ready,,,app-7,,ACT,", ean(1)));
    let served = workspace.serve();
    for page in [format!("/tasks/{}", start.id()), format!("/connections/{}", ean(1))] {
        served.get(&page).is(200).says("ACT");
    }
}

#[test]
fn a_subscriptions_eans_are_checked() {
    let workspace = Workspace::empty();
    let validate = || workspace.run("validate --operation StartSubscriptionRequest list.csv");
    for (ean, party) in [("871999900000000012", PARTY), (EAN, "8719999000016")] {
        workspace.write("list.csv", subscriptions(ean, party));
        validate().exits(0).says("wrong check digit");
    }
    workspace.write("start.xml", sample("StartSubscriptionRequest").replace(EAN, "871999912345678000"));
    workspace.run("validate start.xml").exits(2).says("zeros");
}

#[test]
fn new_readings_are_polled_through_a_lost_page_until_a_page_says_nothing() {
    let hub = Hub::with(edsn_simulator::Simulator::builder().page_size(2).script("reset-after".parse().unwrap()));
    (0..3).for_each(|number| queue_reading(&hub, &ean(number), "app"));
    let workspace = Workspace::new(hub.url());
    let route = "[[routes]]\ntype = 'file'\npath = '{{ input.EANID }}'\ncontent = 'input.Portaal_EnergyMeter | length'";

    let served = workspace.write_profile("readings", polling(NEW_READINGS, "") + route).serve();

    hub.wait_for_requests(5);
    served.wait_for_jobs("success", 3);
    assert!(hub.id_pattern().starts_with("AABCD"), "{}", hub.id_pattern());
    assert_eq!((workspace.jobs("").len(), workspace.read(&ean(2))), (3, "1".into()));
    let request = crate::support::documents::body_element(&hub.requests()[0].request);
    assert_eq!(request.text_at(&["Portaal_Content", "BalanceSupplier_Company", "ID"]), Some(PARTY));
}

#[test]
fn a_job_awaits_the_readings_with_its_reference() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let profile = format!(
        "input = {{ type = 'http' }}\nroutes = [{{ type = 'edsn' }}, \
         {{ type = 'await', operation = '{NEW_READINGS}', within = '1d' }}, \
         {{ type = 'file', path = 'out', content = 'routes[2].reply.Query.ExternalReference' }}]"
    );
    workspace.write_profile("history", profile).write_profile("readings", polling(NEW_READINGS, ""));
    let served = workspace.serve();
    served.post("/v1/profiles/history/jobs", sample(HISTORY)).is(202);
    wait_until("the request", || workspace.tasks("--search order-1 --state ready").len() == 1);

    ["another", "order-1"].into_iter().for_each(|reference| queue_reading(&hub, EAN, reference));

    served.wait_for_jobs("success", 3);
    assert_eq!(workspace.read("out"), "order-1");
}

#[test]
#[ignore = "needs EDSN's schemas in EDSN_OFFICIAL_SCHEMAS"]
fn the_official_wsdls_have_no_path_and_get_the_services_own() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.configure(&format!("schemas = '{}'", official_schemas().join("../more").display()));
    for operation in ["StartSubscriptionRequest", HISTORY, NEW_READINGS] {
        workspace.write("request.xml", sample(operation)).run("send request.xml").exits(0);
    }
    assert_eq!(hub.id_pattern(), "ABC");
    workspace.run("operations --json").says("/b2b/synchroon/Subscriptions");
}
