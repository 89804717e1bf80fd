//! What a client is told.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use edsn_schemas::{Attachment, Catalogue, Package, soap};
use wiremock::ResponseTemplate;

use super::{call, client, envelope, fronting, message_id, order, stamped};
use crate::support::documents::{EAN, MOVE_IN, reply, sample};
use crate::support::{Answer, Hub, Mock, OTHER_PARTY, PARTY, Workspace};

#[test]
fn the_hub_gets_the_clients_id_and_the_client_the_hubs_bytes_as_often_as_it_asks() {
    let hub = Hub::start("reset-after, fault:6, ok");
    let (workspace, served) = fronting(&hub, "");
    let sent = order("one");

    let answer = call(&served.front(), &sent).is(200);
    served.process.kill();
    let repeated = call(
        &workspace.serve().front(),
        &sent.replace("</MessageID>", "</MessageID><RepeatedRequest>true</RepeatedRequest>"),
    );

    assert_eq!((hub.id_pattern().as_str(), hub.effects(), &hub.message_ids()[0]), ("AAA", 1, &message_id(&sent)));
    assert_eq!(hub.requests()[2].reply.as_deref(), Some(answer.text.as_bytes()));
    assert_eq!(repeated.is(200).text, answer.text);
    workspace.task().is("ready");
}

#[test]
fn only_a_fault_that_ends_the_task_reaches_the_client() {
    let hub = Hub::start("fault:1, fault:3, ok, fault:4");
    let (_workspace, served) = fronting(&hub, "");

    call(&served.front(), &order("retried")).is(200);
    let refusal = call(&served.front(), &order("refused")).has_fault(Some(4));

    assert_eq!(hub.id_pattern(), "ABCD");
    assert_eq!(hub.requests()[3].reply.as_deref(), Some(refusal.text.as_bytes()));
}

#[test]
fn a_task_that_has_not_ended_gives_fault_6_and_goes_on() {
    let hub = Hub::start("");
    let (workspace, served) = fronting(&hub, "soap.wait = '1s'");
    workspace.run("services pause MoveIn").exits(0);
    let sent = order("one");

    call(&served.front(), &sent).has_fault(Some(6)).says("paused");
    call(&served.front(), &order("one")).has_fault(Some(6));
    workspace.run("services resume").exits(0);
    served.wait_for_tasks("ready", 1);

    call(&served.front(), &sent).is(200);
    assert_eq!((hub.effects(), workspace.tasks("").len()), (1, 1));
}

#[test]
fn a_task_in_doubt_is_joined_until_an_administrator_has_seen_to_it() {
    let mock = Mock::answering([Mock::xml(200, reply("MoveOut")), Mock::xml(200, reply("MoveIn"))]);
    let workspace = Workspace::new(mock.url());
    let served = workspace.configure("soap.listen = '127.0.0.1:0'").serve();

    for _ in 0..2 {
        call(&served.front(), &order("one")).has_fault(None).says("waits for an administrator");
    }
    workspace.run(&format!("tasks retry {}", workspace.task().id())).exits(0);

    call(&served.front(), &order("one")).is(200);
    assert_eq!(mock.id_pattern(), "AA");
}

#[test]
fn what_the_hub_would_refuse_is_refused_and_not_stored() {
    let hub = Hub::start("");
    let (workspace, served) = fronting(&hub, "");
    let poll = "input = { type = 'poll', operation = 'GainResult', cron = '0 0 1 1 *' }";
    workspace.write_profile("gains", poll).run("profiles reload").exits(0);
    let sent = order("one");
    call(&served.front(), &sent).is(200);

    for (document, code, cause) in [
        (order("two").replace(EAN, "123"), 2, "EANID"),
        (soap::envelope_around(MOVE_IN.split_once("-->").unwrap().1), 2, "EDSNBusinessDocumentHeader"),
        ("<a>".into(), 2, ""),
        (sent.replace(">one<", ">other<"), 2, "used for another request"),
        (order("two").replace(&format!("<SenderID>{PARTY}"), &format!("<SenderID>{OTHER_PARTY}")), 4, "no party with"),
        (envelope(&sample("GainResult")), 4, "belongs to the profile gains"),
    ] {
        call(&served.front(), &document).has_fault(Some(code)).says(cause);
    }
    assert_eq!(workspace.tasks("").len(), 1);
}

#[test]
fn a_later_request_of_the_process_gets_the_correlation_id() {
    let hub = Hub::start("");
    let (_workspace, served) = fronting(&hub, "");

    let first = call(&served.front(), &order("one")).is(200);
    call(&served.front(), &order("one").replace("2027-03-01", "2027-04-01")).is(200);

    assert!(first.text.contains(hub.requests()[1].correlation_id.as_ref().unwrap()));
}

#[test]
fn a_client_that_expects_100_continue_gets_it_and_a_dropped_soap_header_is_named() {
    let hub = Hub::start("");
    let (workspace, served) = fronting(&hub, "");
    let sent = order("one").replace("<soap:Body>", "<soap:Header><Trace xmlns='urn:x'/></soap:Header><soap:Body>");
    let mut socket = BufReader::new(TcpStream::connect(served.front().trim_start_matches("http://")).unwrap());
    let head = format!(
        "POST / HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        sent.len()
    );

    let (mut interim, mut rest) = (String::new(), String::new());
    socket.get_mut().write_all(head.as_bytes()).and_then(|()| socket.read_line(&mut interim)).unwrap();
    socket.get_mut().write_all(sent.as_bytes()).and_then(|()| socket.read_to_string(&mut rest)).unwrap();

    assert!(interim.starts_with("HTTP/1.1 100") && rest.contains("HTTP/1.1 200"), "{interim}{rest}");
    workspace.run(&format!("tasks show {}", workspace.task().id())).says("<Trace> is not sent");
    workspace.write("enveloped.xml", sent).run("validate enveloped.xml").exits(0).says("<Trace> is not sent");
}

#[test]
fn attachments_go_both_ways() {
    let [up, down] = ["up", "down"].map(|name| Attachment::named(&format!("{name}.bin"), name.repeat(1000).into()));
    let (kind, bytes) = Package::write(reply("MoveIn").into(), std::slice::from_ref(&down));
    let mock = Mock::answering([ResponseTemplate::new(200).set_body_raw(bytes, &kind)]);
    let workspace = Workspace::new(mock.url());
    let served = workspace.configure("soap.listen = '127.0.0.1:0'").serve();
    let (mut message, files) = (stamped(MOVE_IN), [up]);
    Attachment::list(&files, Catalogue::bundled().operation("MoveIn", None).unwrap().request(), &mut message);
    let (kind, bytes) = Package::write(soap::envelope(&message).into(), &files);

    let answer =
        Answer::to(client().build().unwrap().post(served.front()).header("Content-Type", kind).body(bytes)).is(200);

    let file_in = |headers: &reqwest::header::HeaderMap, body: Vec<u8>| {
        Package::read(headers["content-type"].to_str().unwrap(), body.into()).unwrap().attachments.remove(0).bytes
    };
    let at_hub = mock.requests().remove(0);
    assert_eq!(file_in(&at_hub.headers, at_hub.body), files[0].bytes);
    assert_eq!(file_in(&answer.headers, answer.text.clone().into()), down.bytes);
}
