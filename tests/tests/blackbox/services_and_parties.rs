//! Settings per service, and several parties in one gateway.

use std::sync::Arc;

use edsn_schemas::{Catalogue, Header};
use edsn_simulator::Simulator;

use crate::support::{Hub, OTHER_PARTY, PARTY, Workspace, documents};

#[test]
fn a_service_has_its_own_time_out() {
    let hub = Hub::start("delay:2s, delay:1h");
    let workspace = Workspace::new(hub.url());
    workspace.configure("services.MoveIn.timeout = '1500ms'");
    assert_eq!(workspace.run("send tmr.xml --json").exits(0).task().outcomes(), ["reply"]);
    assert_eq!(workspace.run("send move-in.xml --json").exits(0).task().outcomes(), ["timeout", "reply"]);
}

#[test]
fn a_service_has_its_own_url_and_path() {
    let (hub, other) = (Hub::start(""), Hub::start(""));
    let workspace = Workspace::new(hub.url());
    workspace.configure(&format!("services.MoveIn = {{ url = '{}', path = '/b2b/batch/MoveIn' }}", other.url()));
    workspace.run("send move-in.xml tmr.xml").exits(0);
    let paths = |hub: &Hub| hub.requests().iter().map(|entry| entry.path.clone()).collect::<Vec<_>>();
    assert_eq!(paths(&other), ["/b2b/batch/MoveIn"]);
    assert_eq!(paths(&hub), ["/b2b/synchroon/ResponderTMRRespondingActivity"]);
}

#[test]
fn a_service_can_be_declared_not_idempotent() {
    let hub = Hub::start("reset-after");
    let sent = Workspace::new(hub.url()).configure("services.MoveIn.idempotent = false").run("send move-in.xml --json");
    sent.exits(0).task().marked_and("ready");
    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn fault_codes_are_per_service() {
    let hub = Hub::start("fault:37, fault:38, fault:3, fault:1, fault:37");
    let workspace = Workspace::new(hub.url());
    workspace.configure("services.MoveIn.faults = { 37 = 'retry-new-id', 38 = 'retry-same-id', 1 = 'error' }");
    assert_eq!(workspace.run("send move-in.xml --json").exits(1).task()["fault"]["code"], 1);
    assert_eq!(workspace.run("send tmr.xml --json").exits(1).task()["fault"]["code"], 37);
    assert_eq!(hub.id_pattern(), "ABBCD");
}

#[test]
fn a_request_that_two_services_share_needs_its_service_named() {
    let workspace = Workspace::new("http://127.0.0.1");
    workspace.write_schemas("edsn", |text| {
        text.replace("service name=\"MoveIn\"", "service name=\"Twin\"").replace("ResponderMoveIn", "ResponderTwin")
    });
    let hub = Hub::with(Simulator::builder().catalogue(Arc::new(Catalogue::load(&workspace.path("edsn")).unwrap())));
    workspace.configure(&format!("schemas = 'edsn'\nhub.url = '{}'", hub.url()));

    workspace.run("send move-in.xml").exits(2).says("Twin");
    for service in ["Twin", "MoveIn"] {
        workspace.run(&format!("send move-in.xml --service {service}")).exits(0);
        assert_eq!(hub.requests().pop().unwrap().service.as_deref(), Some(service));
    }
    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn each_party_sends_under_its_own_ean_and_role() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.configure(&format!("parties.meters = {{ id = '{OTHER_PARTY}', role = 'MDR_O' }}"));
    for (option, id, role) in
        [("", PARTY, "DDQ_O"), ("--party meters", OTHER_PARTY, "MDR_O"), ("--party default", PARTY, "DDQ_O")]
    {
        workspace.run(&format!("send tmr.xml {option}")).exits(0);
        let message = documents::body_element(&hub.requests().pop().unwrap().request);
        let header = Header::of(&message);
        assert_eq!((header.sender, header.sender_role), (Some(id), Some(role)));
    }
    assert_eq!((workspace.tasks("--party meters").len(), workspace.tasks("--party default").len()), (1, 2));
    workspace.run("send tmr.xml --party nobody").exits(2).says("nobody").says("meters");
}
