//! Every operation works from its WSDL alone, in XML and in JSON.

use std::sync::Arc;

use edsn_schemas::{Catalogue, Element, Origin};
use edsn_simulator::Simulator;

use crate::support::documents::{self, EAN};
use crate::support::{Hub, Program, Workspace, official_schemas};

#[test]
fn the_sample_of_every_bundled_operation_is_answered() {
    let workspace = Workspace::empty();
    let operations = write_samples(&workspace);
    assert!(operations.len() >= 15, "{operations:?}");
    for task in workspace.run("send xml json --simulate --json").exits(0).tasks() {
        let lacks_receiver = task["service"] == "P4";
        assert_eq!(task["warnings"].as_array().unwrap().len(), usize::from(lacks_receiver), "{task}");
    }
}

#[test]
#[ignore = "needs xmllint, and EDSN's schemas in EDSN_OFFICIAL_SCHEMAS"]
fn xmllint_accepts_request_and_reply_of_every_official_operation() {
    judge_every_operation(&official_schemas());
    judge_every_operation(&official_schemas().join("../more"));
}

fn judge_every_operation(folder: &std::path::Path) {
    let catalogue = Arc::new(Catalogue::load(folder).unwrap());
    let hub = Hub::with(Simulator::builder().catalogue(catalogue.clone()));
    let workspace = Workspace::new(hub.url());
    workspace.configure(&format!("schemas = '{}'", folder.display()));
    let operations = write_samples(&workspace);
    workspace.run("send xml json --simulate").exits(0);
    workspace.run("send xml json").exits(0);
    assert_eq!(hub.requests().len(), 2 * operations.len());

    for entry in hub.requests() {
        let service = catalogue.service(entry.service.as_ref().unwrap()).unwrap();
        let Origin::File(wsdl) = service.origin() else { continue };
        for message in [&entry.request, entry.reply.as_ref().unwrap()] {
            let element = documents::body_element(message);
            let schema = schema_of(wsdl, &element);
            let xmllint = Program::new("xmllint", &workspace.path(""), "--noout --nonet --schema").arg(schema);
            xmllint.arg("-").stdin(documents::cut(message, &element.name)).run().exits(0);
        }
    }
}

#[test]
fn json_in_any_key_order_is_the_same_request_and_a_number_keeps_its_digits() {
    let workspace = Workspace::empty();
    let json = format!(
        r#"{{"MoveOutRequestEnvelope": {{"Portaal_Content": {{"Portaal_MeteringPoint": {{
            "Portaal_Mutation": {{"MutationDate": "2027-03-01", "ExternalReference": "a & <b>"}},
            "MPCommercialCharacteristics": {{"BalanceSupplier_Company": {{"ID": 8719999000015}}}},
            "GridOperator_Company": {{"ID": 8719999000039}}, "EANID": {EAN}}}}}}}}}"#
    );
    let task = workspace.write("out.json", &json).run("send out.json --simulate --json").exits(0).task();
    let answered = &task["reply"]["MoveOutResponseEnvelope"]["Portaal_Content"]["Portaal_MeteringPoint"];
    assert_eq!([&answered["EANID"], &answered["Portaal_Mutation"]["ExternalReference"]], [EAN, "a & <b>"]);

    workspace.write("out.json", json.replace("MutationDate", "MutatonDate"));
    workspace.run("validate out.json").exits(2).says("out.json:2").says("Portaal_Mutation").says("MutationDate");
}

#[test]
fn a_misspelt_operation_gets_the_nearest_one() {
    Workspace::empty().run("sample MoveInn").exits(2).says("did you mean MoveIn?");
}

/// Fills the folders `xml` and `json`, and returns the operations.
fn write_samples(workspace: &Workspace) -> Vec<String> {
    let listed = workspace.run("operations --json").exits(0).never_says("warning").json_lines();
    let names = |line: &serde_json::Value| ["operation", "service"].map(|key| line[key].as_str().unwrap().to_owned());
    let write = |[operation, service]: [String; 2]| {
        for format in ["xml", "json"] {
            let sample = workspace.run(&format!("sample {operation} --service {service} --format {format}")).exits(0);
            workspace.write(&format!("{format}/{operation}.{format}"), sample.stdout);
        }
        operation
    };
    listed.iter().map(names).map(write).collect()
}

/// The official XSD whose target is the element's namespace.
fn schema_of(wsdl: &std::path::Path, element: &Element) -> std::path::PathBuf {
    let files = std::fs::read_dir(wsdl.parent().unwrap()).unwrap().map(|file| file.unwrap().path());
    let mut schemas = files.filter(|file| file.extension().is_some_and(|extension| extension == "xsd"));
    let targets = |file: &std::path::PathBuf| {
        Element::parse(&std::fs::read(file).unwrap()).unwrap().attribute("targetNamespace") == Some(&element.namespace)
    };
    schemas.find(targets).unwrap_or_else(|| panic!("no XSD has {}", element.namespace))
}
