//! What the gateway does with bytes from the hub.
#![no_main]

use std::sync::LazyLock;

use edsn_schemas::soap::{self, Body};
use edsn_schemas::{Catalogue, Element, Header, Package, Rejection, page_items, signature};

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(Catalogue::bundled);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let content_type = if bytes.starts_with(b"--") { "multipart/related; boundary=B" } else { "text/xml" };
    let Ok(package) = Package::read(content_type, bytes.to_vec().into()) else { return };
    soap::starts_as_envelope(&package.envelope);
    let Ok(envelope) = Element::parse_with_charset(&package.envelope, package.charset.as_deref()) else { return };
    if let Ok(verifier) = signature::token(&envelope).and_then(|token| signature::Verifier::new(&token)) {
        _ = verifier.verify(&package.envelope, package.charset.as_deref());
    }
    let Ok(Body::Message(reply)) = soap::open(envelope) else { return };
    _ = (Header::of(&reply), Rejection::all_in(&reply), page_items(&reply).count());
    let operations = CATALOGUE.services().flatten().flat_map(|service| service.operations());
    for shape in operations.map(|operation| operation.reply()).filter(|shape| shape.name() == reply.name) {
        _ = (shape.validate(&reply), shape.to_tree(&reply));
    }
    Element::parse(reply.to_xml().as_bytes()).expect("reply_xml is well-formed");
});
