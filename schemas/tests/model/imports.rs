//! Imports that were saved under other names, or that have no location.

use std::process::Command;

use edsn_schemas::Catalogue;
use tempfile::TempDir;

use crate::support::{bound_operation, folder_of, port, shop, wsdl, xsd};

const BY_NAMESPACE: &str = "<xs:import namespace='urn:t'/>";
const BY_QUERY: &str = "<xs:import namespace='urn:t' schemaLocation='http://h/Shop.svc?xsd=1'/>";

#[test]
fn saved_sets_load_and_so_does_what_is_published_of_them() {
    for folder in saved_sets() {
        assert_eq!(field(&folder), Ok("Right".into()));
        assert_eq!(field(&published(&folder)), Ok("Right".into()));
    }
}

#[test]
#[ignore = "needs zeep and wsimport"]
fn zeep_and_wsimport_load_what_is_published() {
    let folders: Vec<_> = saved_sets().iter().map(published).collect();
    let script = "import sys, zeep\nfor wsdl in sys.argv[1:]:\n    client = zeep.Client(wsdl)\n    \
                  print(client.create_message(client.service, 'Order', Right='x')[0][0][0].text)";
    let wsdls = || folders.iter().map(|folder| folder.path().join("0.xml"));
    let zeep = Command::new("python3").args(["-c", script]).args(wsdls()).output().unwrap();
    assert_eq!(zeep.stdout, b"x\n".repeat(folders.len()), "{}", String::from_utf8_lossy(&zeep.stderr));
    // Java is slow to start, so it gets the sets with most in them.
    for wsdl in wsdls().take(3) {
        let java = Command::new("wsimport").arg("-Xnocompile").arg(&wsdl).current_dir(wsdl.parent().unwrap()).output();
        let report = String::from_utf8(java.unwrap().stdout).unwrap();
        assert!(wsdl.with_file_name("t/Order.java").exists() && !report.contains("[ERROR]"), "{report}");
    }
}

#[test]
fn versions_of_a_namespace_are_named_rather_than_guessed() {
    for import in [BY_NAMESPACE, BY_QUERY] {
        let files = [("Shop.wsdl", &*shop(import)), ("v1/a.xsd", &order("One")), ("old/v2/a.xsd", &order("Two"))];
        let error = field(&folder_of(&files)).unwrap_err();
        assert!(["Shop.wsdl:2", "v1/a.xsd", "v2/a.xsd"].iter().all(|part| error.contains(part)), "{error}");
    }
    let by_name = shop("<xs:import namespace='urn:t' schemaLocation='Order_1p2.xsd'/>");
    let saved_as = |name| field(&folder_of(&[("Shop.wsdl", &by_name), (name, &order("One"))]));
    assert_eq!(saved_as("Order_1p21.xsd"), Ok("One".into()));
    assert!(saved_as("Order_1p1.xsd").unwrap_err().contains("Order_1p2.xsd is missing"));

    let error = field(&folder_of(&[("Shop.wsdl", &shop(BY_QUERY))])).unwrap_err();
    assert!(error.contains("Shop.svc?xsd=1 is missing") && error.contains("urn:t"), "{error}");
}

/// In each, the request of `Order` has the field `Right`.
fn saved_sets() -> Vec<TempDir> {
    let (right, wrong) = (order("Right"), order("Wrong"));
    let code = "<xs:simpleType name='Code'><xs:restriction base='xs:string'/></xs:simpleType>";
    let using = |reference: &str, code: &str| {
        right.replacen("<xs:element", &format!("{reference}<xs:element"), 1).replace("type='xs:string'", code)
    };
    let imports_code = using("<xs:import namespace='urn:c'/>", "xmlns:c='urn:c' type='c:Code'");
    let includes_code = using("<xs:include schemaLocation='Shop?xsd=2'></xs:include>", "type='t:Code'");
    let contract = wsdl("urn:w", &format!("<types>{}</types>{}", xsd("urn:w", BY_QUERY), bound_operation("Order")));
    let service = format!(
        "<import namespace='urn:w' location='http://h/Shop.svc?wsdl=wsdl0'/><service name='Shop'>
         <port name='New' binding='w:New'><soap12:address location='http://h/12'/></port>{}</service>",
        port("Order")
    );
    let service = wsdl("http://tempuri.org/", &service);
    let single = shop("").replace(&xsd("urn:w", ""), &(imports_code.clone() + &xsd("urn:c", code)));
    let map = "<ReferenceGroup><MetadataFile FileName='b.xsd' SourceUrl='http://h/Shop.svc?xsd=1'/></ReferenceGroup>";
    let (by_query, by_namespace) = (shop(BY_QUERY), shop(BY_NAMESPACE));
    let sets: [&[(&str, &str)]; _] = [
        &[
            ("Service1.wsdl", &contract),
            ("Service11.wsdl", &service),
            ("Service1.xsd", &xsd("urn:c", code)),
            ("Service11.xsd", &imports_code),
        ],
        &[("Shop.xml", &by_query), ("download", &includes_code), ("download (1)", &xsd("urn:t", code))],
        &[("Shop.svc?singleWsdl", &single), ("other.xsd", &wrong)],
        &[("Shop.wsdl", &by_query), ("a.xsd", &wrong), ("b.xsd", &right), ("Reference.svcmap", map)],
        &[("Shop.svc_wsdl", &by_query), ("Shop.svc_xsd=1.xml", &right), ("Shop.svc_xsd=2.xml", &wrong)],
        &[("v2/wsdl/Shop.wsdl", &by_namespace), ("v2/xsd/a.xsd", &right), ("v1/xsd/a.xsd", &wrong)],
        &[("Shop.wsdl", &by_namespace), ("a.xsd", &right), ("a (1).xsd", &right), ("old/a.xsd", &wrong)],
        &[
            ("a.wsdl", &service.replace(" location='http://h/Shop.svc?wsdl=wsdl0'", "")),
            ("b", &contract),
            ("c", &right),
        ],
    ];
    sets.map(folder_of).into()
}

fn order(field: &str) -> String {
    let content = format!("<xs:sequence><xs:element name='{field}' type='xs:string'/></xs:sequence>");
    xsd("urn:t", &format!("<xs:element name='Order'><xs:complexType>{content}</xs:complexType></xs:element>"))
}

fn field(folder: &TempDir) -> Result<String, String> {
    let catalogue = Catalogue::load(folder.path()).unwrap();
    if let Some(error) = catalogue.services().find_map(|service| service.err()) {
        return Err(error.to_string());
    }
    Ok(catalogue.operation("Order", None).unwrap().request().fields().map(|field| field.shape.name()).collect())
}

fn published(folder: &TempDir) -> TempDir {
    let (catalogue, copy) = (Catalogue::load(folder.path()).unwrap(), folder_of(&[]));
    let name = |number| format!("{number}.xml");
    let documents = (0..).map_while(|number| catalogue.publish("Shop", number, "http://localhost", name).unwrap());
    for (number, text) in documents.enumerate() {
        assert!(!text.contains("http://h/") && !text.contains("soap12:address"), "{text}");
        std::fs::write(copy.path().join(name(number)), text).unwrap();
    }
    copy
}
