//! What a request looks like on the wire, whatever form it was given in.

use edsn_schemas::{Element, HEADER, Header, soap};
use serde_json::json;

use crate::support::documents::{self, EAN, MOVE_IN};
use crate::support::{Hub, Mock, PARTY, Workspace};

#[test]
fn a_request_is_a_soap_post_with_the_business_header_first() {
    let hub = Mock::answering([Mock::xml(200, documents::reply("MoveIn"))]);
    Workspace::new(hub.url()).run("send move-in.xml").exits(0);

    let request = &hub.requests()[0];
    assert_eq!(request.method, "POST");
    assert_eq!(request.url.path(), "/b2b/synchroon/ResponderMoveInRespondingActivity");
    assert_eq!(request.headers["content-type"], "text/xml; charset=utf-8");
    assert_eq!(request.headers["soapaction"], "\"urn:MoveIn\"");
    assert_eq!(request.headers["content-length"], request.body.len().to_string());
    let message = documents::body_element(&request.body);
    assert_eq!((message.children[0].name.as_str(), &message.children[0].namespace), (HEADER, &message.namespace));
    let header = Header::of(&message);
    assert_eq!((header.sender, header.sender_role), (Some(PARTY), Some("DDQ_O")));
    assert_eq!(header.receiver, Some("8712423010208"));
    let form = |text: Option<&str>| text.unwrap().replace(|c| matches!(c, '0'..='9' | 'a'..='f'), "x");
    assert_eq!(form(header.message_id), "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx");
    assert_eq!(form(header.created), "xxxx-xx-xxTxx:xx:xxZ");
}

#[test]
fn a_given_header_keeps_its_fields_but_not_its_id_time_or_source() {
    let header = format!(
        "<{HEADER}><CreationTimestamp>2001-01-01T00:00:00Z</CreationTimestamp><DocumentID>doc-1</DocumentID>\
         <MessageID>mine</MessageID><Source><SenderID>8719999000022</SenderID></Source></{HEADER}><Portaal_Content>"
    );
    let message = on_the_wire("request.xml", MOVE_IN.replace("<Portaal_Content>", &header));
    let header = Header::of(&message);
    assert_eq!(message.text_at(&[HEADER, "DocumentID"]), Some("doc-1"));
    assert_ne!(header.message_id, Some("mine"));
    assert_ne!(header.created, Some("2001-01-01T00:00:00Z"));
    assert_eq!(header.sender, Some(PARTY));
}

#[test]
fn an_envelope_utf_16_and_a_byte_order_mark_give_the_same_content() {
    let example = Element::parse(MOVE_IN.as_bytes()).unwrap();
    let windows = format!("\u{feff}{}", MOVE_IN.replace('\n', "\r\n"));
    let utf_16 = windows.replace("UTF-8", "UTF-16").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [soap::envelope(&example).into_bytes(), windows.into_bytes(), utf_16] {
        assert_eq!(on_the_wire("REQUEST.XML", file).child("Portaal_Content"), example.child("Portaal_Content"));
    }
}

#[test]
fn json_in_any_key_order_becomes_xml_with_its_text_intact() {
    let point = json!({"ExternalReference": "<a> & \"é\"", "EANID": EAN});
    let request = json!({"TMRRequestEnvelope": {"Portaal_Content": {"Portaal_MeteringPoint": point}}});
    let message = on_the_wire("request.json", request.to_string());
    assert_eq!(message.find("ExternalReference").unwrap().text, "<a> & \"é\"");
}

#[test]
fn the_receiver_can_be_named() {
    let hub = Hub::start("");
    Workspace::new(hub.url()).run("send move-in.xml --receiver 8719999000039").exits(0);
    assert_eq!(Header::of(&documents::body_element(&hub.requests()[0].request)).receiver, Some("8719999000039"));
}

#[track_caller]
fn on_the_wire(name: &str, content: impl AsRef<[u8]>) -> Element {
    let hub = Hub::start("");
    Workspace::new(hub.url()).write(name, content).run(&format!("send {name}")).exits(0);
    assert_eq!(hub.id_pattern(), "A");
    documents::body_element(&hub.requests()[0].request)
}
