//! Clients that are not ours, changed in nothing but the URL.

use super::{fronting, stamped};
use crate::support::documents::MOVE_IN;
use crate::support::{Hub, PARTY, Program, Workspace, heavy_turn};

const PATH: &str = "/b2b/synchroon/ResponderMoveInRespondingActivity";
const JAX_WS: &str = "/usr/share/java/jaxws-rt.jar";

#[test]
#[ignore = "needs Python with zeep"]
fn zeep_reads_the_wsdl_from_the_front_and_sends_through_it() {
    let hub = Hub::start("reset-after, fault:6");
    let (workspace, served) = fronting(&hub, "");
    let manifest = serde_json::json!([{ "file": "a.xml", "service": "MoveIn", "operation": "MoveIn", "path": PATH }]);
    let settings = [
        ("URL", &*served.front()),
        ("MANIFEST", &manifest.to_string()),
        ("REQUESTS", "."),
        ("SENDER", PARTY),
        ("ROLE", "DDQ_O"),
        ("TIMEOUT_MS", "60000"),
        ("RETRY_MS", "0"),
    ];
    let zeep = Program::new("python3", &workspace.write("a.xml", MOVE_IN).path(""), "");
    let zeep = zeep.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/zeep_client.py"));

    settings.iter().fold(zeep, |zeep, (name, value)| zeep.env(&format!("EDSN_{name}"), value)).run().exits(0);

    workspace.task().is("ready");
    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("AAA", 1));
}

#[test]
#[ignore = "needs a JDK and JAX-WS"]
fn a_client_that_wsimport_generates_works_at_the_hub_and_through_the_front() {
    let (_turn, hub, folder) = (heavy_turn(), Hub::start("ok, reset-after, fault:6, ok, fault:4"), Workspace::empty());
    let (_workspace, served) = fronting(&hub, "");
    let java = |arguments: String| {
        Program::new("java", &folder.path(""), &format!("-XX:TieredStopAtLevel=1 {arguments}")).run_long()
    };
    java(format!(
        "-cp /usr/share/java/jaxws-tools.jar com.sun.tools.ws.WsImport -Xnocompile -s . {}{PATH}?wsdl",
        served.front()
    ))
    .exits(0);
    folder
        .write("Mover.java", include_str!("../../../java/Mover.java"))
        .write("request.xml", stamped(MOVE_IN).to_xml());
    Program::new("sh", &folder.path(""), "-c")
        .arg(format!("javac -cp {JAX_WS} $(find . -name '*.java')"))
        .run_long()
        .exits(0);
    let send = |url: &str, references: &str| java(format!("-cp {JAX_WS}:. Mover {url}{PATH} {references}")).exits(0);

    send(hub.url(), "direct").says("direct: reply from 8712423010208");
    send(&served.front(), "one,two").says("one: reply from 8712423010208").says("two: fault 4");

    assert_eq!(hub.id_pattern(), "ABBBC");
}
