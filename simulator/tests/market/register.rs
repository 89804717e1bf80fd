//! The file of connections, and the register while it runs.

use edsn_schemas::Catalogue;
use edsn_simulator::{Facts, Product, Register, Simulator};
use serde_json::json;

use crate::client::{ask, http};
use crate::support::*;

with_both_catalogues!(a_changed_connection_is_told_to_its_supplier);

async fn a_changed_connection_is_told_to_its_supplier(catalogue: Catalogue) {
    let market = Market::start(seeded(), catalogue).await;
    let moved = json!({"ean": GAS, "smart_meter": false, "address": {"postcode": "1011AA", "house_number": 2}});
    for body in [&moved, &moved, &json!({"ean": UNLISTED, "supplier": US})] {
        ask(&market.simulator, "POST /_sim/register", &body.to_string()).await;
    }

    let updates =
        market.polled(US, "MasterDataUpdate", &["EANID", "ProductType", "ZIPCode", "Type", "MutationReason"]).await;
    assert_eq!(updates, [format!("{GAS} GAS 1011AA CVN CONNUPD")]);
    assert_eq!(codes(&market.p4(US, GAS, "2024-01-01").await), ["007"]);
    assert_eq!(market.codes(&market.request(US, "MoveOut").about([UNLISTED])).await, [""; 0]);
    market.simulator.reset_market();
    assert_eq!(market.simulator.connection(UNLISTED.parse().unwrap()), None);
    assert!(market.simulator.connection(GAS.parse().unwrap()).unwrap().smart_meter);
}

#[tokio::test]
async fn the_register_is_read_in_pages() {
    let simulator = seeded().start().await.unwrap();
    for ean in [UNLISTED, GAS] {
        let facts = Facts { product: Some(Product::Gas), supplier: Some(None), ..Facts::about(ean.parse().unwrap()) };
        simulator.set_connection(&facts).unwrap();
    }

    let first = ask(&simulator, "GET /_sim/register?limit=2", "").await;
    let second = ask(&simulator, &format!("GET /_sim/register?limit=2&after={GAS}"), "").await;

    let eans = [&first, &second].map(|page| [&page["connections"][0]["ean"], &page["connections"][1]["ean"]]);
    assert_eq!(eans, [[HOME, GAS], [OLD_METER, UNLISTED]]);
    assert_eq!([&first["next"], &second["next"]], [&json!(GAS), &json!(null)]);
    let one = ask(&simulator, &format!("GET /_sim/register?ean={GAS}"), "").await;
    let address = json!({"postcode": "3811AB", "house_number": 7, "addition": null, "street": "Lange Gracht", "city": "Amersfoort"});
    let expected = json!([{
        "ean": GAS, "product": "GAS", "supplier": null, "grid_operator": GRID, "balance_responsible": null,
        "smart_meter": true, "address": address, "subscribers": [], "pending": [],
    }]);
    assert_eq!(one["connections"], expected);
}

#[tokio::test]
async fn a_wrong_call_is_refused_and_changes_nothing() {
    let simulator = Simulator::start().await.unwrap();
    let at = |address| json!({"ean": HOME, "address": address}).to_string();
    for (line, body, cause) in [
        ("GET /_sim/register?supplier=1", String::new(), "unknown field"),
        ("GET /_sim/register?ean=12", String::new(), "18 digits"),
        ("GET /_sim/register?limit=0", String::new(), "from 1 to"),
        ("POST /_sim/register", "{}".into(), "ean"),
        ("POST /_sim/register", json!({"ean": HOME, "suplier": US}).to_string(), "`supplier`"),
        ("POST /_sim/register", at(json!("Dam 1")), "house_number"),
        ("POST /_sim/register", at(json!({"postcode": "12é4A", "house_number": 1})), "1234AB"),
        ("POST /_sim/register", at(json!({"postcode": "1234AB", "house_number": 0})), "99999"),
        ("POST /_sim/register", at(json!({"postcode": "1234AB", "house_number": 1, "city": "a\u{1}b"})), "one line"),
    ] {
        let response = http(&simulator, line, "", &body).await;
        assert!(response.starts_with("HTTP/1.1 400") && response.contains(cause), "{response}");
    }
    assert_eq!(simulator.connections(None, 10), []);
}

fn connection() -> String {
    format!("[[connection]]\r\nean = '{HOME}'\r\ngrid_operator = '{GRID}'\r\n")
}

fn load(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("market.toml");
    std::fs::write(&file, bytes).unwrap();
    Register::load(&file).map(|register| format!("{register:?}")).map_err(|error| error.to_string())
}

#[test]
fn a_file_is_read_as_windows_saves_it() {
    let marked = format!("\u{feff}{}", connection());
    let clean = Ok(load(connection().replace('\r', "")).unwrap());
    assert_eq!(load(&marked), clean);
    assert_eq!(load(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), clean);
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    for (text, place, cause) in [
        (connection().replace(HOME, "12"), "line 2", "18 digits"),
        (connection().replace(GRID, "12"), "line 3", "13 digits"),
        (connection() + "suplier = '1'", "line 4", "`supplier`"),
        (connection() + "product = 'water'", "line 4", "GAS"),
        (connection() + "address = { postcode = '1', house_number = 1 }", "line 4", "1234AB"),
        (connection().repeat(2), "line 5", "listed twice"),
        (String::new(), "line 1", "connection"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.contains(&format!("market.toml: {place}")) && error.contains(cause), "{error}");
    }
}
