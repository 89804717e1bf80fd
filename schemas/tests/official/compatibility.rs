//! The bundled services are EDSN's on the wire.

use std::path::{Path, PathBuf};
use std::{env, fs, slice};

use edsn_schemas::{Catalogue, Element, Origin, Service, Shape};

use crate::xmllint;

const SEEDS: u64 = 100;
const BUNDLED_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/bundled");

#[test]
#[ignore = "needs EDSN's schemas"]
fn operations_have_the_official_names_and_addresses() {
    let outline = |service: &Service| -> Vec<_> {
        let operations = service.operations().iter().map(|operation| {
            let names = [operation.name(), operation.path(), operation.soap_action()].map(str::to_owned);
            let elements = [operation.request(), operation.reply()].map(Shape::empty);
            (names, elements, operation.is_poll())
        });
        operations.collect()
    };
    for_each_service(|ours, theirs, _| assert_eq!(outline(ours), outline(theirs)));
}

#[test]
#[ignore = "needs xmllint and EDSN's schemas"]
fn bundled_messages_pass_the_official_schemas() {
    for_each_service(assert_accepted);
}

#[test]
#[ignore = "needs xmllint and EDSN's schemas"]
fn official_messages_pass_the_bundled_schemas() {
    for_each_service(|ours, theirs, _| assert_accepted(theirs, ours, Path::new(BUNDLED_FOLDER)));
}

#[test]
#[ignore = "needs xmllint and a reply captured from the hub"]
fn a_captured_reply_passes_the_bundled_schema() {
    let file = official_folder().join("../messages/MeterReadingExchangeResponseEnvelope.xml");
    let reply = Element::parse(&fs::read(file).unwrap()).unwrap();
    let operation = Catalogue::bundled().operation("MeterReadingExchangeRequest", None).unwrap();
    let violations = operation.reply().validate(&reply);
    assert!(violations.is_empty(), "{violations:?}");
    xmllint::assert_valid(Path::new(BUNDLED_FOLDER), slice::from_ref(&reply));
}

#[test]
#[ignore = "needs EDSN's schemas"]
fn an_official_service_replaces_only_the_bundled_one_of_its_name() {
    let catalogue = Catalogue::load(&official_folder().join("MoveOut")).unwrap();
    assert!(matches!(catalogue.service("MoveOut").unwrap().origin(), Origin::File(_)));
    assert_eq!(catalogue.service("MoveIn").unwrap().origin(), &Origin::Bundled);
    assert!(catalogue.service_names().eq(Catalogue::bundled().service_names()));
}

fn official_folder() -> PathBuf {
    env::var_os("EDSN_OFFICIAL_SCHEMAS").expect("set EDSN_OFFICIAL_SCHEMAS to the folder of EDSN's schemas").into()
}

/// Gives `check` each bundled service, its official counterpart and the folder of that one's WSDL.
fn for_each_service(check: impl Fn(&Service, &Service, &Path)) {
    let bundled = Catalogue::bundled();
    let official =
        [official_folder(), official_folder().join("../more")].map(|folder| Catalogue::load(&folder).unwrap());
    // TMR is a stand-in: its real WSDL is not public.
    for name in bundled.service_names().filter(|name| *name != "TMR") {
        let mut versions = official.iter().map(|catalogue| catalogue.service(name).unwrap());
        let theirs = versions.find(|service| service.origin() != &Origin::Bundled);
        let Some((theirs, Origin::File(wsdl))) = theirs.map(|theirs| (theirs, theirs.origin())) else {
            panic!("the official folders lack {name}")
        };
        check(bundled.service(name).unwrap(), theirs, wsdl.parent().unwrap());
    }
}

/// What `maker` generates must pass `judge`, both by our validator and by xmllint.
fn assert_accepted(maker: &Service, judge: &Service, judge_folder: &Path) {
    for (making, judging) in maker.operations().iter().zip(judge.operations()) {
        for (source, target) in [(making.request(), judging.request()), (making.reply(), judging.reply())] {
            let messages: Vec<_> = (0..SEEDS).map(|seed| source.arbitrary(seed)).chain([source.sample()]).collect();
            xmllint::assert_valid(judge_folder, &messages);
            for message in &messages {
                let violations = target.validate(message);
                assert!(violations.is_empty(), "{violations:?} in {}", message.to_xml());
            }
        }
    }
}
