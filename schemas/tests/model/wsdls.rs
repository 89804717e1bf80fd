//! Ports, parts, and WSDLs that do not load.

use edsn_schemas::{Catalogue, LookupError, Origin};

use crate::support::{bound_operation, folder_of, port, wsdl, xsd};

const MOVE_IN: &str = include_str!("../../bundled/MoveIn.wsdl");
const OTHER_PORTS: &str = "<port name='New' binding='w:New'><soap12:address location='http://h/12'/></port>
    <port name='Get' binding='w:Get'><http:address location='http://h/get'/></port>";

#[test]
fn every_soap_1_1_port_keeps_its_operations_and_others_are_passed_over() {
    let (order, cancel) = (port("Order"), port("Cancel"));
    let again = order.replace("OrderPort", "Secure").replace("h/Order", "h/secure");
    let catalogue = load(&format!(
        "{}{}<service name='Shop12'>{OTHER_PORTS}</service><service name='Shop'>{OTHER_PORTS}{order}{again}{cancel}</service>",
        bound_operation("Order"),
        bound_operation("Cancel")
    ));
    assert!(catalogue.services().all(|service| service.is_ok()));
    assert_eq!(outline(&catalogue), ["Order /Order urn:Order Order", "Cancel /Cancel urn:Cancel Cancel"]);
}

#[test]
fn ports_may_use_one_name_for_different_operations() {
    let cancel = bound_operation("Cancel").replace("<operation name='Cancel'", "<operation name='Order'");
    let ports = port("Order") + &port("Cancel");
    let catalogue = load(&format!("{}{cancel}<service name='Shop'>{ports}</service>", bound_operation("Order")));
    assert_eq!(outline(&catalogue)[1], "CancelPort.Order /Cancel urn:Cancel Cancel");
    assert_eq!(catalogue.operation("Cancel", None).unwrap().path(), "/Cancel");
}

#[test]
fn the_binding_says_which_part_is_the_body() {
    let with = |binding: &str| {
        let order = bound_operation("Order").replace("<part ", "<part name='token' element='t:Cancel'/><part ");
        let order = order.replace("<soap:body use='literal'/>", binding);
        load(&format!("{order}<service name='Shop'>{}</service>", port("Order")))
    };
    for binding in ["<soap:header message='w:Order' part='token'/><soap:body/>", "<soap:body parts='body'/>"] {
        let order = with(binding).operation("Order", None).unwrap();
        assert_eq!([order.request().name(), order.reply().name()], ["Order"; 2]);
    }
    assert!(with("<soap:body/>").service("Shop").unwrap_err().to_string().contains("several elements"));
}

#[test]
fn a_wsdl_that_does_not_load_is_an_error_for_its_service() {
    let cut = |before: &str| MOVE_IN[..MOVE_IN.find(before).unwrap()].to_owned();
    let request = Catalogue::bundled().operation("MoveIn", None).unwrap().request().sample();
    for (name, text, cause) in [
        ("a.wsdl", MOVE_IN.to_owned(), "xsd is missing"),
        ("a.wsdl", MOVE_IN.replace("name=\"MoveIn\"", "name=\"moveIn\""), "xsd is missing"),
        ("a.xml", MOVE_IN.replace("</portType>", ""), "not well-formed"),
        ("a.wsdl", cut("<binding"), "cut off"),
        ("a.wsdl", cut("<service") + "</definitions>", "no <service>"),
        ("a", format!("This XML file has no style information.\n{MOVE_IN}"), "not XML"),
        ("a.wsdl", MOVE_IN.replace("wsdl/soap/", "wsdl/soap12/"), "SOAP 1.1 port"),
        ("a.wsdl", MOVE_IN.replace("own:MoveInBinding", "own:Gone"), "Gone is not defined"),
        ("a.wsdl", MOVE_IN.replace("<types>", "<import location='b.wsdl'/><types>"), "b.wsdl is missing"),
        ("MoveIn_1.wsdl", String::new(), "empty"),
        ("Move In (2).wsdl", "<html>Sign in</html>".into(), "not a WSDL"),
        ("MoveIn/Service1.wsdl", String::new(), "empty"),
    ] {
        let folder = folder_of(&[(name, &text)]);
        let catalogue = Catalogue::load(folder.path()).unwrap();
        let errors: Vec<_> = catalogue.services().filter_map(Result::err).collect();
        let [LookupError::Broken(error)] = &errors[..] else { panic!("{cause}: {errors:?}") };
        assert!(error.file.ends_with(name) && error.line.is_some(), "{error}");
        assert!(error.cause.contains(cause) && error.cause.contains("; "), "{error}");
        assert_eq!(catalogue.service("MoveIn").err().as_ref(), errors.first());
        assert_eq!(catalogue.operation("MoveIn", None).err().as_ref(), errors.first());
        assert_eq!(catalogue.operation_for(&request, None).err().as_ref(), errors.first());
    }
}

#[test]
fn other_files_leave_a_bundled_service_alone() {
    let folder = folder_of(&[("MoveInOther.wsdl", ""), ("MoveIn.wsdl.bak", MOVE_IN), ("MoveIn.xml", "<MoveIn/>")]);
    let catalogue = Catalogue::load(folder.path()).unwrap();
    assert_eq!(catalogue.service("MoveIn").unwrap().origin(), &Origin::Bundled);
    assert_eq!(catalogue.services().filter_map(Result::err).count(), 1);
}

#[test]
fn a_broken_version_counts_until_another_is_chosen() {
    let good = text(&format!("{}<service name='Shop'>{}</service>", bound_operation("Order"), port("Order")));
    let folder = folder_of(&[("Shop_1.wsdl", &good), ("Shop_2.wsdl", &good[..50])]);
    let mut catalogue = Catalogue::load(folder.path()).unwrap();
    let error = catalogue.operation("Order", None).unwrap_err().to_string();
    assert!(error.contains("Shop_2.wsdl:1") && error.contains("[services.Shop]"), "{error}");

    catalogue.choose("Shop", &folder.path().join("Shop_1.wsdl")).unwrap();
    assert!(catalogue.services().all(|service| service.is_ok()));
}

fn text(content: &str) -> String {
    let types = xsd("urn:t", "<xs:element name='Order'/><xs:element name='Cancel'/>");
    wsdl("urn:w", &format!("<types>{types}</types>{content}"))
}

fn load(content: &str) -> Catalogue {
    let folder = folder_of(&[("shop.wsdl", &text(content))]);
    let catalogue = Catalogue::load(folder.path()).unwrap();
    // It is compiled on first use, which needs the file.
    _ = catalogue.service("Shop");
    catalogue
}

fn outline(catalogue: &Catalogue) -> Vec<String> {
    let operations = catalogue.service("Shop").unwrap().operations().iter();
    operations.map(|one| [one.name(), one.path(), one.soap_action(), one.request().name()].join(" ")).collect()
}
