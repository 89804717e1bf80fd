//! Certificates that work, and a message with the cause for each that does not.

use std::net::TcpListener;
use std::time::{Duration, SystemTime};

use edsn_simulator::Authority;

use crate::support::{OTHER_PARTY, PARTY, Task, Tls, Workspace};

const PASSWORD: &str = "wachtwoord-1";

#[test]
fn a_pem_identity_is_accepted_and_the_retry_rules_hold() {
    let Tls { hub, workspace, .. } = Tls::start("reset-after, truncate, ok");
    workspace.run("check").exits(0);
    workspace.run("send move-in.xml --json").exits(0).task().is("ready");
    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AAA", 1));
}

#[test]
fn a_pkcs12_identity_is_accepted() {
    let tls = Tls::start("");
    let sent = with_pkcs12(&tls).gateway("send move-in.xml").env("P12_PASSWORD", PASSWORD).run();
    sent.exits(0).never_says(PASSWORD);
    assert_eq!(tls.hub.id_pattern(), "A");
}

#[test]
fn a_wrong_or_missing_password_is_refused() {
    let tls = Tls::start("");
    let workspace = with_pkcs12(&tls);
    for command in ["send move-in.xml", "check"] {
        let refused = workspace.gateway(command).env("P12_PASSWORD", "not-the-one").run();
        refused.exits(2).says("password").says("party.p12").never_says("not-the-one");
    }
    workspace.run("send move-in.xml").exits(2).says("P12_PASSWORD");
    assert_eq!((workspace.tasks("").len(), tls.hub.id_pattern().as_str()), (0, ""));
}

#[test]
fn an_unreadable_certificate_or_anothers_key_is_refused() {
    let tls = Tls::start("");
    tls.workspace.write("party.key", tls.issue(PARTY).key_pem()).run("send move-in.xml").exits(2).says("key");
    tls.workspace.write("party.pem", "not a certificate").run("send move-in.xml").exits(2).says("party.pem");
    assert_eq!((tls.workspace.tasks("").len(), tls.hub.id_pattern().as_str()), (0, ""));
}

#[test]
fn a_hub_from_another_authority_is_not_trusted() {
    let Tls { hub, workspace, .. } = Tls::start("");
    workspace.write("ca.pem", Authority::generate().unwrap().identity().certificate_pem());
    let detail = connection_failure(&workspace);
    assert!(detail.contains("certificate") && (detail.contains("authority") || detail.contains("CA")), "{detail}");
    assert_eq!(hub.id_pattern(), "");
}

#[test]
fn a_hub_with_another_name_is_not_trusted() {
    let Tls { hub, workspace, .. } = Tls::start_as("hub.example", "");
    let detail = connection_failure(&workspace);
    assert!(detail.contains("certificate") && detail.contains("name"), "{detail}");
    assert_eq!(hub.id_pattern(), "");
}

#[test]
fn the_hubs_certificate_alert_is_a_connection_failure() {
    let tls = Tls::start("");
    tls.write_identity("party", &Authority::generate().unwrap().issue_party(&PARTY.parse().unwrap()).unwrap());
    let detail = connection_failure(&tls.workspace);
    assert!(detail.contains("certificate"), "{detail}");
    assert_eq!(tls.hub.id_pattern(), "");
}

#[test]
fn a_handshake_that_never_ends_is_a_connection_failure() {
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let Tls { workspace, .. } = Tls::start("");
    workspace.configure(&format!("hub.url = 'https://{}'\nhub.timeout = '200ms'", mute.local_addr().unwrap()));
    connection_failure(&workspace);
}

#[test]
fn another_partys_certificate_gets_the_security_fault() {
    let tls = Tls::start("");
    tls.write_identity("party", &tls.issue(OTHER_PARTY));
    let task = tls.workspace.run("send move-in.xml --json").exits(1).task().is("error");
    assert_eq!(task["fault"]["code"], 4);
    assert_eq!(tls.hub.effects(), 0);
}

#[test]
fn an_expired_certificate_holds_only_its_party_until_it_is_renewed() {
    let tls = Tls::start("");
    let Tls { authority, hub, workspace } = &tls;
    let yesterday = SystemTime::now() - Duration::from_secs(24 * 60 * 60);
    tls.write_identity("party", &authority.issue_party_until(&PARTY.parse().unwrap(), yesterday).unwrap());
    tls.write_identity("other", &tls.issue(OTHER_PARTY));
    workspace.configure(&format!(
        "parties.other = {{ id = '{OTHER_PARTY}', role = 'DDQ_O', certificate = 'other.pem', key = 'other.key' }}"
    ));
    assert_ne!(workspace.run("check").says("expired").status, Some(0));

    let held = workspace.run("send move-in.xml --wait 500ms --json").exits(3).says("expired").task().is("pending");
    assert!(held.text("held").contains("expired") && held.message_ids().is_empty(), "{held}");
    workspace.run("send move-in.xml --party other --wait 0s").exits(3);
    let running = workspace.spawn("run");
    workspace.wait_for_task(|task| task["state"] == "ready");
    assert_eq!(hub.id_pattern(), "A");

    tls.write_identity("party", &tls.issue(PARTY));
    running.wait().exits(0);
    let senders: Vec<_> = hub.requests().iter().map(|entry| entry.sender.clone().unwrap()).collect();
    assert_eq!(senders, [OTHER_PARTY, PARTY]);
    assert_eq!(hub.effects(), 2);
}

fn with_pkcs12(tls: &Tls) -> Workspace {
    let workspace = Workspace::new(tls.hub.url());
    workspace.write("ca.pem", tls.workspace.read("ca.pem"));
    workspace.write("party.p12", tls.issue(PARTY).to_pkcs12(PASSWORD).unwrap());
    workspace.configure("hub.ca = 'ca.pem'\nparty.certificate = 'party.p12'\nparty.password_env = 'P12_PASSWORD'");
    workspace
}

/// Checks that attempts fail before delivery and so get new IDs, and returns what the first says.
#[track_caller]
fn connection_failure(workspace: &Workspace) -> String {
    let _sending = workspace.spawn("send move-in.xml");
    let task: Task = workspace.wait_for_task(|task| task.outcomes().len() >= 2).is("pending");
    assert!(task.outcomes().iter().all(|outcome| *outcome == "connection-failure"), "{task}");
    assert_ne!(task.message_ids()[0], task.message_ids()[1]);
    task.of_attempts("detail")[0].to_owned()
}
