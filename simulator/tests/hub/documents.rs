//! WSDLs and XSDs over GET.

use std::collections::BTreeSet;
use std::sync::Arc;

use edsn_schemas::{Catalogue, Element};
use edsn_simulator::Simulator;

use crate::client::{body_of, http, simulator};

/// Follows every import from a WSDL, and returns the URLs that it visited.
async fn crawl(simulator: &Simulator, wsdl: &str) -> BTreeSet<String> {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![wsdl.to_owned()]);
    while let Some(url) = waiting.pop() {
        let target = url.strip_prefix(simulator.url()).unwrap_or_else(|| panic!("{url} is elsewhere"));
        if seen.insert(url.clone()) {
            let response = http(simulator, &format!("GET {target}"), "", "").await;
            for element in Element::parse(body_of(&response).as_bytes()).expect(&response).descendants() {
                waiting.extend(element.attribute("schemaLocation").map(str::to_owned));
                if let Some(address) = element.attribute("location") {
                    assert_eq!(format!("{address}?wsdl"), wsdl);
                }
            }
        }
    }
    seen
}

#[tokio::test]
async fn every_listed_wsdl_leads_to_its_schemas_on_the_simulator() {
    let simulator = simulator("").await;
    let index = http(&simulator, "GET /", "", "").await;
    let links: Vec<_> = index.lines().filter(|line| line.ends_with("?wsdl")).collect();
    assert_eq!(links.len(), Catalogue::bundled().service_names().count());
    for link in links {
        assert!(crawl(&simulator, link).await.len() > 3, "{link}");
    }
    assert_eq!(simulator.ledger().requests(), 0);
}

#[tokio::test]
async fn imports_by_url_and_utf_16_files_are_served_too() {
    let folder = tempfile::tempdir().unwrap();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../schemas/bundled")).unwrap() {
        let file = file.unwrap();
        let text = std::fs::read_to_string(file.path()).unwrap().replace("UTF-8", "UTF-16");
        let text = text.replace("schemaLocation=\"", "schemaLocation = \"https://schemas.invalid/get?a=1&amp;xsd=");
        let bytes: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(folder.path().join(file.file_name()), bytes).unwrap();
    }
    let catalogue = Arc::new(Catalogue::load(folder.path()).unwrap());
    let simulator = Simulator::builder().catalogue(catalogue).start().await.unwrap();
    let wsdl = format!("{}/b2b/synchroon/ResponderMoveInRespondingActivity?wsdl", simulator.url());
    assert!(crawl(&simulator, &wsdl).await.len() > 3);
}

#[tokio::test]
async fn an_unknown_document_points_at_the_list() {
    let simulator = simulator("").await;
    for target in ["/nowhere?wsdl", "/?wsdl=MoveIn&import=99", "/?wsdl=MoveIn&import=x", "/Cargo.toml"] {
        let response = http(&simulator, &format!("GET {target}"), "", "").await;
        assert!(response.starts_with("HTTP/1.1 404") && response.contains("lists the WSDLs"), "{response}");
    }
}
