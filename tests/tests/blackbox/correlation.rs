//! Which process a message belongs to, and which CorrelationID it carries.

use edsn_schemas::{Element, HEADER, Header, soap};
use wiremock::{Request, ResponseTemplate};

use crate::support::documents::EAN;
use crate::support::{Hub, Mock, OTHER_PARTY, Workspace, documents};

#[test]
fn a_correlation_id_outlives_the_command_and_stays_in_its_process() {
    let hub = Mock::answering([reply(Some("C-1"), "1"), reply(None, "2"), reply(None, "1")]);
    let workspace = with_orders(&hub);
    workspace.run("send a.xml --process moving").exits(0);
    workspace.run("send b.xml").exits(0);
    let task = workspace.run("send c.xml --process moving --json").exits(0).task();
    assert_eq!(sent(&hub), ["-", "-", "C-1"]);
    assert_eq!([task.text("process"), task.text("correlation_id")], ["moving", "C-1"]);
}

#[test]
fn a_reference_with_its_ean_finds_the_process_of_the_same_party_only() {
    let hub = Mock::answering([reply(Some("C-1"), "1"), reply(None, "2"), reply(None, "3"), reply(None, "1")]);
    let workspace = with_orders(&hub);
    workspace.configure(&format!("parties.other = {{ id = '{OTHER_PARTY}', role = 'DDQ_O' }}"));
    workspace.write("elsewhere.xml", documents::move_in("a").replace(EAN, "871999900000000028"));
    for arguments in ["a.xml", "elsewhere.xml", "a.xml --party other", "a.xml"] {
        workspace.run(&format!("send {arguments}")).exits(0);
    }
    assert_eq!(sent(&hub), ["-", "-", "-", "C-1"]);
}

#[test]
fn a_dossier_from_a_reply_finds_the_process() {
    let hub = Mock::answering([
        reply(Some("C-1"), "777"),
        Mock::xml(200, documents::reply("MeterReadingExchangeNotification")),
    ]);
    let workspace = with_orders(&hub);
    let mut reading = Element::parse(documents::sample("MeterReadingExchangeNotification").as_bytes()).unwrap();
    reading.ensure(&["Portaal_Content", "Portaal_MeteringPoint", "Portaal_Mutation", "Dossier", "ID"]).text =
        "777".into();
    workspace.write("reading.xml", reading.to_xml()).run("send a.xml").exits(0);
    workspace.run("send reading.xml").exits(0);
    assert_eq!(sent(&hub), ["-", "C-1"]);
}

#[test]
fn a_request_that_names_a_dossier_carries_that_dossiers_id() {
    let (first, second) = (reply(Some("C-1"), "1"), reply(Some("C-2"), "2"));
    let mut echo = documents::reply_element("MeterReadingExchangeNotification", "any");
    echo.ensure(&[HEADER, "CorrelationID"]).text = "C-1".into();
    let hub = Mock::answering([first, second, Mock::xml(200, soap::envelope(&echo)), reply(None, "3")]);
    let workspace = with_orders(&hub);
    let mut reading = Element::parse(documents::sample("MeterReadingExchangeNotification").as_bytes()).unwrap();
    reading.ensure(&["Portaal_Content", "Portaal_MeteringPoint", "Portaal_Mutation", "Dossier", "ID"]).text =
        "1".into();
    workspace.configure("retention = { finished = '1ms' }").run("send a.xml b.xml --process moving").exits(0);
    workspace.run("purge").says("2 tasks");

    workspace.write("reading.xml", reading.to_xml()).run("send reading.xml").exits(0);
    workspace.run("send c.xml --process moving").exits(0);

    assert_eq!(sent(&hub), ["-", "C-1", "C-1", "C-2"]);
}

#[test]
fn the_newest_id_from_the_hub_wins_over_older_and_submitted_ones() {
    let hub = Mock::answering([reply(Some("C-1"), "1"), reply(Some("C-2"), "1"), reply(None, "1")]);
    let workspace = with_orders(&hub);
    let own = format!("<{HEADER}><CorrelationID>mine</CorrelationID></{HEADER}><Portaal_Content>");
    workspace.write("own.xml", documents::move_in("own").replace("<Portaal_Content>", &own));
    workspace.run("send own.xml b.xml own.xml --process p").exits(0);
    assert_eq!(sent(&hub), ["mine", "C-1", "C-2"]);

    let process = &workspace.run("processes show p --json").exits(0).json_lines()[0];
    let changes = process["correlations"].as_array().unwrap().iter().map(|change| &change["correlation_id"]);
    assert_eq!(changes.collect::<Vec<_>>(), ["C-1", "C-2"]);
    workspace.run("processes show C-1").exits(0).says("C-2 since");
}

#[test]
fn a_resend_keeps_its_bytes_although_the_process_has_merged_since() {
    let hub = Mock::answering([Mock::xml(200, "<Envelope>"), reply(Some("C-1"), "1"), reply(None, "1")]);
    let workspace = with_orders(&hub);
    let stuck = workspace.run("send a.xml --json").exits(1).task();
    workspace.run("send b.xml").exits(0);
    workspace.run("send a.xml --process both --wait 0s").exits(3);
    workspace.run("send b.xml --process both --wait 0s").exits(3);
    workspace.run(&format!("tasks retry {}", stuck.id())).exits(0);
    workspace.run("run").exits(0);
    assert_eq!((hub.id_pattern().as_str(), sent(&hub).join(" ").as_str()), ("ABACD", "- - - C-1 C-1"));
}

#[test]
fn processes_that_share_a_dossier_merge_into_the_older_unless_both_are_named() {
    let hub = Mock::answering([reply(None, "1")]);
    let workspace = with_orders(&hub);
    let older = workspace.run("send a.xml --json").exits(0).task().text("process_id");
    workspace.run("send b.xml --process one").exits(0);
    workspace.run("send c.xml --process two").exits(0);

    let processes = workspace.run("processes list --json").exits(0).json_lines();
    let summary: Vec<_> =
        processes.iter().map(|one| (one["name"].as_str(), one["tasks"].as_array().unwrap().len())).collect();
    assert_eq!(summary, [(Some("one"), 2), (Some("two"), 1)]);
    assert_eq!(processes[0]["id"], older);
    workspace.run("processes show 1").exits(2).says("several processes");
    workspace.run("processes show nothing").exits(2).says("there is no process");
}

#[test]
fn a_process_sends_in_order_and_an_error_holds_back_only_that_process() {
    let hub = Hub::start("fault:3*2, fault:4");
    let workspace = Workspace::new(hub.url());
    let tasks = workspace.write_move_ins("in", 3).run("send in --process p --json").exits(1).tasks();
    assert!(tasks[1].text("held").contains(&tasks[0].id()));
    workspace.run("send move-in.xml").exits(0);
    workspace.run("processes list --open").exits(0).says(&format!("held back by {}", tasks[0].id())).never_says("idle");

    workspace.run("tasks retry --fault 4 --yes").exits(0);
    workspace.run("run").exits(0);
    let reference = |request: &[u8]| documents::body_element(request).find("ExternalReference").unwrap().text.clone();
    let order: Vec<_> = hub.requests().iter().map(|entry| reference(&entry.request)).collect();
    assert_eq!(order, ["in-0", "in-0", "in-0", "order-1001", "in-0", "in-1", "in-2"]);
}

#[test]
fn a_thousand_unrelated_messages_go_out_concurrently() {
    // The first 100 get no answer, so the others pass only if they do not wait for those.
    let hub = Hub::start("timeout-before*100");
    let workspace = Workspace::new(hub.url());
    let _sending = workspace.configure("hub.concurrency = 150").write_move_ins("in", 1000).spawn("send in");
    hub.wait_for_requests(1000);
    assert_eq!(hub.effects(), 900);
}

fn with_orders(hub: &Mock) -> Workspace {
    let workspace = Workspace::new(hub.url());
    for name in ["a", "b", "c"] {
        workspace.write(&format!("{name}.xml"), documents::move_in(name));
    }
    workspace
}

fn reply(correlation_id: Option<&str>, dossier: &str) -> ResponseTemplate {
    let mut reply = documents::reply_element("MoveIn", "any");
    reply.ensure(&["Portaal_Content", "Portaal_MeteringPoint", "Portaal_Mutation", "Dossier", "ID"]).text =
        dossier.into();
    if let Some(correlation_id) = correlation_id {
        let header = reply.ensure(&[HEADER]);
        header.ensure(&["CorrelationID"]).text = correlation_id.into();
        header.children.rotate_right(1);
    }
    Mock::xml(200, soap::envelope(&reply))
}

/// The CorrelationID of each request.
fn sent(hub: &Mock) -> Vec<String> {
    let of = |request: &Request| {
        Header::of(&documents::body_element(&request.body)).correlation_id.unwrap_or("-").to_owned()
    };
    hub.requests().iter().map(of).collect()
}
