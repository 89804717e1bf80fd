//! What replies and rejections hold.

use std::path::Path;
use std::sync::Arc;

use edsn_schemas::{Catalogue, Header, Rejection, soap};
use edsn_simulator::{Effect, Simulator};

use crate::client::{Request, effects, simulator};

#[tokio::test]
async fn a_reply_is_about_its_request() {
    let simulator = simulator("").await;
    let fields = [("EANID", "871999900000000028"), ("ExternalReference", "a & b"), ("MutationDate", "2031-05-06")];
    let request = fields.iter().fold(Request::new("MoveIn"), |request, (field, value)| request.with(field, value));
    let reply = request.reply(&simulator).await;

    for (field, value) in fields.into_iter().chain([("MutationReason", "MOVEIN")]) {
        assert_eq!(reply.find(field).unwrap().text, value);
    }
    let header = Header::of(&reply);
    assert_eq!((header.sender, header.receiver), (Some("8712423010208"), Some("8719999000015")));
    assert_ne!(reply.find("Dossier"), Request::new("MoveIn").reply(&simulator).await.find("Dossier"));
}

#[tokio::test]
async fn a_rejection_has_the_usual_text_and_is_replayed() {
    let simulator = simulator("reject:201").await;
    let request = Request::new("MoveIn");
    let reply = request.reply(&simulator).await;
    assert_eq!(Rejection::all_in(&reply), [Rejection { code: "201".into(), text: Some("Unknown connection".into()) }]);
    assert_eq!(reply.find("Dossier"), None);
    assert_eq!(request.reply(&simulator).await, reply);
    assert_eq!(effects(&simulator), [Effect::None, Effect::Replayed]);
}

#[tokio::test]
async fn every_bundled_operation_is_served() {
    serves_every_operation(Catalogue::bundled()).await;
}

#[tokio::test]
#[ignore = "needs EDSN's schemas in EDSN_OFFICIAL_SCHEMAS"]
async fn every_official_operation_is_served() {
    let folder = std::env::var_os("EDSN_OFFICIAL_SCHEMAS").expect("set EDSN_OFFICIAL_SCHEMAS");
    serves_every_operation(Catalogue::load(Path::new(&folder)).unwrap()).await;
}

async fn serves_every_operation(catalogue: Catalogue) {
    let catalogue = Arc::new(catalogue);
    let simulator = Simulator::builder().catalogue(catalogue.clone()).start().await.unwrap();
    for operation in catalogue.services().flat_map(|service| service.unwrap().operations()) {
        let name = operation.name();
        simulator.reset_market();
        let reply = Request::of(operation.clone()).reply(&simulator).await;
        assert_eq!(operation.reply().validate(&reply), [], "{name}");
        assert_eq!(Rejection::all_in(&reply), [], "{name}");
        assert!(!operation.is_poll() || operation.items(&reply).is_empty(), "{name}");
        let entry = simulator.ledger().entries.pop().unwrap();
        assert_eq!((entry.operation.as_deref(), entry.violations.as_slice()), (Some(name), [].as_slice()));

        let code = if operation.service() == "P4" { "006" } else { "201" };
        simulator.set_script(format!("reject:{code}").parse().unwrap()).await;
        match Request::of(operation.clone()).call(&simulator).await {
            soap::Body::Message(reply) => {
                let violations = operation.reply().validate(&reply);
                assert!(violations.iter().all(|one| one.path.ends_with("RejectionCode")), "{name}: {violations:?}");
                assert_eq!(reply.find("RejectionCode").map(|found| found.text.as_str()), Some(code), "{name}");
            }
            soap::Body::Fault(_) => assert_eq!(operation.reply().path_to("RejectionCode"), None, "{name}"),
        }
    }
}
