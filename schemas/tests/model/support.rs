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

/// A schemas folder with these files.
pub fn folder_of(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = root.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    root
}

/// An XSD in which `t` is the prefix of `urn:t`.
pub fn xsd(namespace: &str, content: &str) -> String {
    format!(
        "<xs:schema xmlns:xs='http://www.w3.org/2001/XMLSchema' xmlns:t='urn:t' targetNamespace='{namespace}' \
         elementFormDefault='qualified'>{content}</xs:schema>"
    )
}

pub fn wsdl(namespace: &str, content: &str) -> String {
    format!(
        "<definitions xmlns='http://schemas.xmlsoap.org/wsdl/' xmlns:soap='http://schemas.xmlsoap.org/wsdl/soap/' \
         xmlns:soap12='http://schemas.xmlsoap.org/wsdl/soap12/' xmlns:http='http://schemas.xmlsoap.org/wsdl/http/' \
         xmlns:t='urn:t' xmlns:w='urn:w' targetNamespace='{namespace}'>\n{content}</definitions>"
    )
}

/// The message, portType and binding of an operation that sends and gets the element of its name.
pub fn bound_operation(name: &str) -> String {
    format!(
        "<message name='{name}'><part name='body' element='t:{name}'/></message>
         <portType name='{name}Type'><operation name='{name}'><input message='w:{name}'/><output message='w:{name}'/>
         </operation></portType>
         <binding name='{name}' type='w:{name}Type'><soap:binding transport='http://schemas.xmlsoap.org/soap/http'/>
         <operation name='{name}'><soap:operation soapAction='urn:{name}'/>
         <input><soap:body use='literal'/></input><output><soap:body use='literal'/></output></operation></binding>"
    )
}

pub fn port(binding: &str) -> String {
    format!("<port name='{binding}Port' binding='w:{binding}'><soap:address location='http://h/{binding}'/></port>")
}

/// The service `Shop` with the operation `Order`, whose types are what `imports` leads to.
pub fn shop(imports: &str) -> String {
    let (types, order, port) = (xsd("urn:w", imports), bound_operation("Order"), port("Order"));
    wsdl("urn:w", &format!("<types>{types}</types>{order}<service name='Shop'>{port}</service>"))
}
