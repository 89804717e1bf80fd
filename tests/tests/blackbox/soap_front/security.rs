//! Who may send through the front, and who signs.

use edsn_schemas::signature::Algorithm;
use edsn_simulator::{Authority, Simulator};

use super::{call, client, envelope, fronting, order, request, stamped};
use crate::support::documents::sample;
use crate::support::{Answer, Hub, OTHER_PARTY, PARTY, Tls, Workspace, block_on};

#[test]
fn off_loopback_it_needs_client_certificates() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace.configure("soap.listen = '0.0.0.0:0'").run("check").exits(2).says("add `tls` and `client_ca`");
}

#[test]
fn a_client_certificate_must_name_the_sender() {
    let (hub, own, other) = (Hub::start(""), Authority::generate().unwrap(), Authority::generate().unwrap());
    let (workspace, server) = (Workspace::new(hub.url()), own.issue_server(&["127.0.0.1"]).unwrap());
    let ca = own.identity().certificate_pem();
    workspace.write("front.pem", [server.certificate_pem(), server.key_pem()].concat()).write("ca.pem", ca);
    let served = workspace
        .configure("soap = { listen = '127.0.0.1:0', tls.certificate = 'front.pem', client_ca = 'ca.pem' }")
        .serve();
    let send = |issuer: &Authority, party: &str| {
        let identity = issuer.issue_party(&party.parse().unwrap()).unwrap();
        let identity =
            reqwest::Identity::from_pem([identity.certificate_pem(), identity.key_pem()].concat().as_bytes());
        let client = client().tls_certs_only(reqwest::Certificate::from_pem(ca.as_bytes())).identity(identity.unwrap());
        request(&client.build().unwrap(), &served.front(), &order("one"))
    };

    assert!(block_on(async { send(&other, PARTY).send().await }).is_err());
    Answer::to(send(&own, OTHER_PARTY)).has_fault(Some(4)).says("not in the subject");
    (0..2).for_each(|_| _ = Answer::to(send(&own, PARTY)).is(200));

    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn a_web_page_cannot_send_through_it() {
    let hub = Hub::start("");
    let (_workspace, served) = fronting(&hub, "");
    for (name, value) in [("Origin", "https://other.example"), ("Host", "other.example")] {
        Answer::to(request(&client().build().unwrap(), &served.front(), &order("one")).header(name, value))
            .has_fault(Some(4));
    }
    assert_eq!(hub.requests().len(), 0);
}

#[test]
fn a_signed_request_goes_on_as_it_came_and_any_other_is_signed_here() {
    let tls = Tls::signing(Simulator::builder().script("ok, ok, fault:37".parse().unwrap()));
    let served = tls.workspace.configure("soap.listen = '127.0.0.1:0'").serve();
    let query = |reference: &str| sample("P4CollectedDataBatchRequest").replace("order-1", reference);
    let signer = tls.issue(PARTY).signer().unwrap();
    let [first, second] = ["a", "c"].map(|name| signer.envelope(&stamped(&query(name)), Algorithm::default()).unwrap());

    for document in [&first, &envelope(&query("b")), &second] {
        call(&served.front(), document).is(200).says("SignatureValue");
    }

    let requests = tls.hub.requests();
    assert_eq!((&requests[0].request[..], &requests[2].request[..]), (first.as_bytes(), second.as_bytes()));
    assert_eq!(tls.hub.id_pattern(), "ABCD");
}
