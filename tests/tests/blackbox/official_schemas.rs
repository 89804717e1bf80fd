//! xmllint judges what goes over the wire by EDSN's own XSDs.

use std::sync::Arc;

use edsn_schemas::{Catalogue, Element};
use edsn_simulator::Simulator;

use crate::support::documents::cut;
use crate::support::{Hub, Output, Program, Workspace, official_schemas};

const SCRIPT: &str = "fault:3, reject:201, ok";

#[test]
#[ignore = "needs xmllint, and EDSN's schemas in EDSN_OFFICIAL_SCHEMAS"]
fn messages_made_with_the_bundled_schemas_are_valid() {
    let hub = Hub::start(SCRIPT);
    judge(&hub, &Workspace::new(hub.url()));
}

#[test]
#[ignore = "needs xmllint, and EDSN's schemas in EDSN_OFFICIAL_SCHEMAS"]
fn messages_made_with_the_official_schemas_are_valid() {
    let catalogue = Arc::new(Catalogue::load(&official_schemas()).unwrap());
    let hub = Hub::with(Simulator::builder().catalogue(catalogue).script(SCRIPT.parse().unwrap()));
    judge(&hub, Workspace::new(hub.url()).configure(&format!("schemas = '{}'", official_schemas().display())));
}

fn judge(hub: &Hub, workspace: &Workspace) {
    workspace.run("send move-in.xml").exits(1);
    let task = workspace.run("send move-in.xml --json").exits(0).task();
    assert_eq!(hub.id_pattern(), "ABC");

    for (index, entry) in hub.requests().iter().enumerate() {
        xmllint(workspace, "MoveInRequest_1p2.xsd", cut(&entry.request, "MoveInRequestEnvelope")).exits(0);
        let (schema, element) = match index {
            0 => ("SOAPFault_1p0.xsd", "SOAPFault"),
            _ => ("MoveInResponse_1p0.xsd", "MoveInResponseEnvelope"),
        };
        xmllint(workspace, schema, cut(entry.reply.as_ref().unwrap(), element)).exits(0);
    }
    let reply = task.text("reply_xml");
    xmllint(workspace, "MoveInResponse_1p0.xsd", &reply).exits(0);

    let mut broken = Element::parse(reply.as_bytes()).unwrap();
    broken.children.reverse();
    xmllint(workspace, "MoveInResponse_1p0.xsd", &broken.to_xml()).exits(3);
}

fn xmllint(workspace: &Workspace, schema: &str, document: &str) -> Output {
    let schema = official_schemas().join("MoveIn").join(schema);
    Program::new("xmllint", &workspace.path(""), "--noout --nonet --schema").arg(schema).arg("-").stdin(document).run()
}
