//! WSDLs in the schemas folder that differ from the bundled ones.

use crate::support::{Hub, Workspace};

#[test]
fn a_wsdl_that_does_not_load_is_not_replaced_by_the_bundled_one() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write("edsn/MoveIn_1.wsdl", "<definitions>\n<types>").configure("schemas = 'edsn'");

    for command in ["check", "operations", "sample MoveIn", "send move-in.xml"] {
        workspace.run(command).exits(2).says("MoveIn_1.wsdl:2").says("download it again");
    }
    workspace.serve().get("/v1/status").says("A WSDL does not load").says("MoveIn_1.wsdl:2");
    assert!(hub.requests().is_empty());
    workspace.run("send tmr.xml").exits(0);
}

#[test]
fn an_xsi_type_in_json_reaches_the_hub() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let sample = workspace.run("sample MoveIn --format json").exits(0).stdout.clone();
    let typed = sample.replace(r#""1980-05-17""#, r##"{"@xsi:type": "date", "#text": "1980-05-17"}"##);
    workspace.write("typed.json", typed).run("send typed.json").exits(0);

    let sent = hub.requests().pop().unwrap().request.clone();
    let sent = String::from_utf8_lossy(sent.as_ref());
    assert!(sent.contains(r#"<BirthDate xmlns:type="http://www.w3.org/2001/XMLSchema""#), "{sent}");
    assert!(sent.contains(r#":type="type:date">1980-05-17<"#), "{sent}");
}
