//! Replies as real servers and proxies send them.

use std::io::Write;
use std::time::{Duration, Instant};

use edsn_schemas::{Element, soap};
use flate2::Compression;
use flate2::write::GzEncoder;
use wiremock::ResponseTemplate;

use crate::support::documents::{self, EAN};
use crate::support::{Mock, Task, Workspace};

const REFERENCE: &str = "café & thé";

#[test]
fn a_byte_order_mark_is_skipped() {
    reads(Mock::xml(200, format!("\u{feff}{}", reply())));
}

#[test]
fn latin_1_is_read_by_its_declaration() {
    reads(ResponseTemplate::new(200).set_body_raw(latin_1(&reply().replace("UTF-8", "ISO-8859-1")), "text/xml"));
}

#[test]
fn latin_1_is_read_by_the_content_type() {
    let bare = latin_1(reply().split_once("?>").unwrap().1);
    reads(ResponseTemplate::new(200).set_body_raw(bare, "text/xml; charset=ISO-8859-1"));
}

#[test]
fn utf_16_is_read() {
    let text = format!("\u{feff}{}", reply().replace("UTF-8", "UTF-16"));
    let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    reads(ResponseTemplate::new(200).set_body_raw(bytes, "text/xml; charset=utf-16"));
}

#[test]
fn prefixes_may_be_declared_on_the_envelope() {
    let element = reply_element();
    let declaration = format!(" xmlns=\"{}\"", element.namespace);
    let body = element.to_indented_xml().replace(&declaration, "").replace('<', "<r:").replace("<r:/", "</r:");
    let (soap, own) = (soap::NAMESPACE, &element.namespace);
    let envelope =
        format!("<E:Envelope xmlns:E='{soap}' xmlns:r='{own}'><E:Header/>\r\n<E:Body>{body}</E:Body></E:Envelope>");
    reads(Mock::xml(200, envelope));
}

#[test]
fn gzip_is_unpacked() {
    reads(gzipped(reply().as_bytes()));
}

#[test]
fn chunks_are_joined() {
    reads(Mock::xml(200, reply()).insert_header("transfer-encoding", "chunked"));
}

#[test]
fn the_body_decides_what_is_a_fault_whatever_the_status() {
    for status in [200, 400, 500] {
        for code in ["3", "003", "3.0"] {
            let fault = documents::fault(3).replace(">3<", &format!(">{code}<"));
            let (task, pattern) = send(Mock::xml(status, fault), 0);
            assert_eq!(task.is("ready").outcomes(), ["fault", "reply"], "{code} under {status}");
            assert_eq!(pattern, "AB", "{code} under {status}");
        }
    }
}

#[test]
fn a_faults_details_are_kept() {
    let fault = documents::fault(2).replace("</ErrorText>", "</ErrorText><ErrorDetails>a &lt; b</ErrorDetails>");
    assert_eq!(send(Mock::xml(500, fault), 1).0["fault"]["details"], "a < b");
}

#[test]
fn a_maintenance_page_or_an_empty_reply_counts_as_a_time_out() {
    let xhtml = Mock::xml(200, "<html xmlns='http://www.w3.org/1999/xhtml'/>");
    for answer in [Mock::html(200), Mock::html(503), xhtml, Mock::xml(200, ""), ResponseTemplate::new(204)] {
        let (task, pattern) = send(answer, 0);
        assert_eq!(task.is("ready").outcomes(), ["timeout", "reply"]);
        assert_eq!(pattern, "AA");
    }
}

#[test]
fn retry_after_is_honoured() {
    let arrivals = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = arrivals.clone();
    let hub = Mock::with(move |_: &wiremock::Request| {
        let mut seen = seen.lock().unwrap();
        seen.push(Instant::now());
        if seen.len() == 1 { Mock::html(429).insert_header("retry-after", "1") } else { Mock::xml(200, reply()) }
    });
    Workspace::new(hub.url()).run("send move-in.xml").exits(0);
    assert_eq!(hub.id_pattern(), "AA");
    let arrivals = arrivals.lock().unwrap();
    assert!(arrivals[1] - arrivals[0] >= Duration::from_millis(990));
}

#[test]
fn a_fault_without_a_code_is_an_error() {
    let fault = edsn_schemas::Fault { code: None, text: "Internal Error".into(), details: None };
    let (task, pattern) = send(Mock::xml(500, fault.envelope()), 1);
    assert_eq!(task.is("error")["fault"]["text"], "Internal Error");
    assert_eq!(pattern, "A");
}

#[test]
fn a_redirect_is_an_error_and_is_not_followed() {
    let elsewhere = Mock::answering([Mock::xml(200, reply())]);
    for status in [301, 302, 307] {
        let (task, pattern) = send(ResponseTemplate::new(status).insert_header("location", elsewhere.url()), 1);
        assert_eq!(task.is("error").outcomes(), ["refused"]);
        assert_eq!(pattern, "A");
    }
    assert_eq!(elsewhere.id_pattern(), "");
}

#[test]
fn another_4xx_is_an_error() {
    for status in [400, 401, 403, 404, 413] {
        let (task, pattern) = send(Mock::html(status), 1);
        let task = task.is("error");
        assert!(task.text("error").contains(&status.to_string()), "{task}");
        assert_eq!((task.outcomes(), pattern.as_str()), (vec!["refused"], "A"));
    }
}

#[test]
fn a_whole_reply_that_cannot_be_used_is_an_error_in_doubt_with_its_bytes_kept() {
    let ill_formed = reply().replace("</EANID>", "</EAN>");
    let with_dtd = reply().replace("?>", "?><!DOCTYPE Envelope [<!ENTITY e 'x'>]>");
    for unusable in [ill_formed, with_dtd, documents::reply("TMR")] {
        let hub = Mock::answering([Mock::xml(200, unusable.clone()), Mock::xml(200, reply())]);
        let workspace = Workspace::new(hub.url());
        let id = is_unusable(workspace.run("send move-in.xml --json").exits(1).task()).id();
        let shown = workspace.run(&format!("tasks show {id} --bodies --json")).task();
        assert_eq!(shown.of_attempts("received"), [unusable]);

        workspace.run(&format!("tasks retry {id}")).exits(0);
        workspace.run("run").exits(0);
        assert_eq!(hub.id_pattern(), "AA");
    }
}

#[test]
fn the_size_limit_holds_for_plain_chunked_and_unpacked_replies() {
    let large = reply().replace("<soap:Body>", &format!("<soap:Body>{}", " ".repeat(200_000)));
    let chunked = Mock::xml(200, large.clone()).insert_header("transfer-encoding", "chunked");
    for answer in [gzipped(large.as_bytes()), chunked, Mock::xml(200, large)] {
        let hub = Mock::answering([answer, Mock::xml(200, reply())]);
        let sent = Workspace::new(hub.url()).configure("hub.max_reply_bytes = 50000").run("send move-in.xml --json");
        is_unusable(sent.exits(1).task());
        assert_eq!(hub.id_pattern(), "A");
    }
}

#[test]
fn a_reply_that_breaks_its_schema_is_kept_with_a_warning() {
    let (task, pattern) = send(Mock::xml(200, reply().replace(EAN, "12345")), 0);
    let task = task.is("ready");
    assert!(task["warnings"].to_string().contains("EANID"), "{task}");
    assert!(task.text("reply_xml").contains(">12345<"), "{task}");
    assert_eq!(pattern, "A");
}

/// Gives this answer first and a good reply after it. Returns the task and the pattern of its IDs.
#[track_caller]
fn send(answer: ResponseTemplate, status: i32) -> (Task, String) {
    let hub = Mock::answering([answer, Mock::xml(200, reply())]);
    let task = Workspace::new(hub.url()).run("send move-in.xml --json").exits(status).task();
    (task, hub.id_pattern())
}

#[track_caller]
fn reads(answer: ResponseTemplate) {
    let (task, pattern) = send(answer, 0);
    assert_eq!(pattern, "A", "{task}");
    assert_eq!(task["warnings"], serde_json::json!([]));
    assert!(task["reply"].to_string().contains(REFERENCE), "{task}");
    let alone = Element::parse(task.text("reply_xml").as_bytes()).unwrap();
    assert_eq!(alone.child("Portaal_Content").unwrap().namespace, reply_element().namespace);
    assert_eq!(alone.find("ExternalReference").unwrap().text, REFERENCE);
}

#[track_caller]
fn is_unusable(task: Task) -> Task {
    assert!(task.outcomes() == ["unusable"] && task["in_doubt"] == true, "{task}");
    task.is("error")
}

fn reply_element() -> Element {
    documents::reply_element("MoveIn", &REFERENCE.replace('&', "&amp;"))
}

fn reply() -> String {
    soap::envelope(&reply_element())
}

fn latin_1(text: &str) -> Vec<u8> {
    text.chars().map(|character| u8::try_from(character).unwrap()).collect()
}

fn gzipped(body: &[u8]) -> ResponseTemplate {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body).unwrap();
    Mock::xml(200, encoder.finish().unwrap()).insert_header("content-encoding", "gzip")
}
