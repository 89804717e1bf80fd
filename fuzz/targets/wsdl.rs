//! A folder with a WSDL and an XSD, which a line of dashes separates.
#![no_main]

use edsn_schemas::{Catalogue, Origin};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in ["a.wsdl", "a.xsd"].into_iter().zip(text.split("\n---\n")) {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    let catalogue = Catalogue::load(folder.path()).unwrap();
    let Some(service) = catalogue.service("A").ok().filter(|service| *service.origin() != Origin::Bundled) else { return };
    _ = catalogue.publish("A", 0, "http://localhost", |number| number.to_string());
    for shape in service.operations().iter().map(|operation| operation.request()) {
        for element in [shape.sample(), shape.arbitrary(1)] {
            _ = (shape.validate(&element), shape.to_tree(&element));
        }
    }
});
