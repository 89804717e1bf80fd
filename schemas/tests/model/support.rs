//! The schemas under test, and xmllint as their outside judge.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use edsn_schemas::{Catalogue, Element, Operation, Origin, Shape};

pub fn bundled_operations() -> Vec<Arc<Operation>> {
    Catalogue::bundled().services().flat_map(|service| service.unwrap().operations().to_vec()).collect()
}

/// Every official operation, with the folder of its WSDL.
pub fn official_operations() -> Vec<(Arc<Operation>, PathBuf)> {
    let folder = std::env::var_os("EDSN_OFFICIAL_SCHEMAS").expect("EDSN_OFFICIAL_SCHEMAS names EDSN's schemas");
    let mut operations = Vec::new();
    for service in Catalogue::load(folder.as_ref()).unwrap().services().map(Result::unwrap) {
        if let Origin::File(wsdl) = service.origin() {
            operations.extend(service.operations().iter().map(|one| (one.clone(), wsdl.parent().unwrap().into())));
        }
    }
    assert!(!operations.is_empty(), "{folder:?} holds no WSDL");
    operations
}

/// xmllint's verdict on each document, under the XSD in `folder` that declares `shape`.
pub fn xmllint_accepts(folder: &Path, shape: Shape, documents: &[String]) -> Vec<bool> {
    let declares = |file: &PathBuf| {
        Element::parse(&std::fs::read(file).unwrap()).unwrap().attribute("targetNamespace") == Some(shape.namespace())
    };
    let xsd = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).find(declares).unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let names: Vec<_> = (0..documents.len()).map(|index| format!("{index}.xml")).collect();
    for (name, document) in names.iter().zip(documents) {
        std::fs::write(scratch.path().join(name), document).unwrap();
    }
    let mut xmllint = Command::new("xmllint");
    xmllint.args(["--nonet", "--noout", "--schema"]).arg(xsd.canonicalize().unwrap()).args(&names);
    let report = xmllint.current_dir(&scratch).output().expect("xmllint is installed").stderr;
    let report = String::from_utf8_lossy(&report);
    let lines: HashSet<_> = report.lines().collect();
    let verdict = |name: &String| {
        let accepted = lines.contains(&*format!("{name} validates"));
        assert!(accepted || lines.contains(&*format!("{name} fails to validate")), "{name}: {report:.2000}");
        accepted
    };
    names.iter().map(verdict).collect()
}

pub fn from_json(shape: Shape, json: &str) -> Element {
    let mut element = Element::parse_json(shape.name(), json.as_bytes()).unwrap();
    shape.arrange(&mut element);
    element
}
