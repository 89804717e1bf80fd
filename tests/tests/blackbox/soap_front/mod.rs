//! The SOAP front.

mod answers;
mod clients;
mod renewing;
mod security;

use std::time::Duration;

use edsn_schemas::soap::{self, Body};
use edsn_schemas::{Catalogue, Element, Fault, Party, Stamp};

use crate::support::documents::{body_element, move_in};
use crate::support::{Answer, Hub, Served, Workspace, block_on};

fn fronting(hub: &Hub, settings: &str) -> (Workspace, Served) {
    let workspace = Workspace::new(hub.url());
    let served = workspace.configure("soap.listen = '127.0.0.1:0'").configure(settings).serve();
    (workspace, served)
}

/// A body element with a complete header and a new MessageID.
fn stamped(document: &str) -> Element {
    let mut message = Element::parse(document.as_bytes()).unwrap();
    let operation = Catalogue::bundled().operation_for(&message, None).unwrap();
    Stamp::new(&Party::example()).apply(operation.request(), &mut message);
    message
}

fn envelope(document: &str) -> String {
    soap::envelope(&stamped(document))
}

fn order(reference: &str) -> String {
    envelope(&move_in(reference))
}

fn message_id(envelope: &str) -> String {
    body_element(envelope.as_bytes()).find("MessageID").unwrap().text.clone()
}

fn request(client: &reqwest::Client, url: &str, envelope: &str) -> reqwest::RequestBuilder {
    let request = client.post(format!("{url}/b2b/synchroon/ResponderMoveInRespondingActivity"));
    request.header("Content-Type", soap::CONTENT_TYPE).header("SOAPAction", "\"urn:MoveIn\"").body(envelope.to_owned())
}

fn client() -> reqwest::ClientBuilder {
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

/// On a connection of its own.
fn call(url: &str, envelope: &str) -> Answer {
    Answer::to(request(&client().build().unwrap(), url, envelope))
}

/// `None` when no whole answer has come in time.
fn call_within(url: &str, envelope: &str, patience: Duration) -> Option<String> {
    let request = request(&client().timeout(patience).build().unwrap(), url, envelope);
    block_on(async { request.send().await.ok()?.text().await.ok() })
}

fn fault_in(text: &str) -> Option<Fault> {
    match soap::open(Element::parse(text.as_bytes()).ok()?) {
        Ok(Body::Fault(fault)) => Some(fault),
        _ => None,
    }
}

impl Answer {
    #[track_caller]
    fn has_fault(self, code: Option<u32>) -> Self {
        assert_eq!(fault_in(&self.text).map(|fault| fault.code.map(|code| code.0)), Some(code), "{}", self.text);
        self.is(500)
    }
}
