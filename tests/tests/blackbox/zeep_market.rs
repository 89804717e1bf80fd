//! A SOAP client that is not ours, with EDSN's own WSDLs, against the simulator's market.

use serde_json::json;

use crate::support::documents::EAN;
use crate::support::{OTHER_PARTY, PARTY, Program, Workspace, official_schemas};

#[test]
#[ignore = "needs Python with zeep, and EDSN's schemas in EDSN_OFFICIAL_SCHEMAS"]
fn zeep_switches_supplier_and_polls_gain_and_loss_over_mutual_tls() {
    let workspace = Workspace::empty();
    let register =
        format!("[[connection]]\nean = '{EAN}'\ngrid_operator = '8719999000039'\nsupplier = '{OTHER_PARTY}'");
    workspace.write("market.toml", register);
    let serve = format!("serve --listen 127.0.0.1:0 --market market.toml --tls tls --party {OTHER_PARTY} --schemas");
    let simulator = workspace.simulator(&serve).arg(official_schemas()).spawn();

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/python/zeep_market.py");
    let zeep = Program::new("python3", &workspace.path(""), "").arg(script).arg(simulator.first_line());
    let seen = &zeep.arg(official_schemas()).arg("tls").arg(PARTY).arg(OTHER_PARTY).run().exits(0).json_lines()[0];

    assert!(seen["switch"]["EDSNBusinessDocumentHeader"]["CorrelationID"].is_string(), "{seen}");
    let dossier = &seen["switch"]["Portaal_Content"]["Portaal_MeteringPoint"]["Portaal_Mutation"]["Dossier"]["ID"];
    assert!(dossier.is_string(), "{seen}");
    for pages in [&seen["gains"], &seen["losses"]] {
        let item = &pages[1][0];
        assert_eq!(*pages, json!([[], [item], []]), "only the right party gets it, and once");
        assert_eq!(item["EANID"], EAN);
        assert_eq!(item["Portaal_Mutation"]["Dossier"]["ID"], *dossier);
        assert_eq!(item["MPCommercialCharacteristics"]["BalanceSupplier_Company"]["ID"], PARTY);
        assert_eq!(item["MPCommercialCharacteristics"]["OldBalanceSupplier_Company"]["ID"], OTHER_PARTY);
    }
    assert_eq!(seen["unlisted"]["Portaal_Content"]["Portaal_Rejection"]["Rejection"][0]["RejectionCode"], "201");
    assert_eq!(seen["fault"]["ErrorCode"], "2");
    assert!(seen["fault"]["ErrorDetails"].as_str().unwrap().contains("EANID"), "{seen}");
}
