//! The simulator, validating and keeping its ledger, against WireMock with an XPath match and a template.

use serde_json::json;

use crate::figures::{compare, headline, is_quick, peak_megabytes, seconds, show};
use crate::support::postgres::free_port;
use crate::support::{Answer, Process, Program, Workspace, documents, wait_until};
use crate::{load, peers};

const PATH: &str = "/b2b/synchroon/ResponderMoveInRespondingActivity";
const FILLS_THE_LEDGER: usize = 100_000;

pub fn run() {
    let folder = Workspace::empty();
    // The reference is also the MessageID, or the simulator would only replay.
    let message = load::message();
    let (start, end) = (message.find("<MessageID>").unwrap(), message.find("</MessageID>").unwrap());
    let message = format!("{}<MessageID>order-1001{}", &message[..start], &message[end..]);

    let simulator = folder.simulator("serve --listen 127.0.0.1:0").env("RUST_LOG", "error").spawn();
    let ours = simulator.first_line().rsplit(' ').next().unwrap().to_owned();
    let origin = ours.trim_end_matches('/');
    let ours = format!("{origin}{PATH}");
    let mut requests = 0;
    while requests < FILLS_THE_LEDGER {
        requests += load::post(&ours, &message);
    }
    if !is_quick() {
        let (wiremock, theirs) = start_wiremock(&folder, &message);
        let [our_rate, their_rate] = compare(
            "/s",
            [("simulator", &|| load::rate(&ours, &message)), ("WireMock", &|| load::rate(&theirs, &message))],
        );
        show(our_rate / their_rate, "x WireMock");
        show(peak_megabytes(&wiremock), "MB, WireMock");
    }
    let memory = format!("{:.0} MB", peak_megabytes(&simulator));
    headline("The simulator's memory under load, default ledger", memory, "150 MB");
    headline("Starting a session", format!("{:.1} ms", session_start(origin) * 1e3), "5 ms");
}

/// The median, with up to 200 others running.
fn session_start(origin: &str) -> f64 {
    let client = peers::client();
    let start = || _ = Answer::to(client.post(format!("{origin}/_sim/sessions"))).says("url");
    let mut times = Vec::from_iter((0..201).map(|_| seconds(start)));
    times.sort_by(f64::total_cmp);
    times[100]
}

fn start_wiremock(folder: &Workspace, message: &str) -> (Process, String) {
    let port = free_port();
    let template = "{{xPath request.body '//ExternalReference/text()'}}";
    let reply = documents::reply("MoveIn").replace("order-1001", template);
    let pattern = json!({ "matchesXPath": "//*[local-name()='MoveInRequestEnvelope']" });
    let mapping = json!({
        "request": { "method": "POST", "url": PATH, "bodyPatterns": [pattern] },
        "response": { "body": reply, "transformers": ["response-template"] },
    });
    folder.write("mappings/move-in.json", mapping.to_string());
    let options = format!("--bind-address 127.0.0.1 --port {port} --no-request-journal --disable-request-logging");
    let jar = peers::folder().join("node_modules/wiremock/build/wiremock-standalone-3.13.2.jar");
    let java = Program::new("java", &folder.path(""), "-jar").arg(jar);
    let wiremock = options.split(' ').fold(java, Program::arg).spawn();
    wait_until("WireMock to listen", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let theirs = format!("http://127.0.0.1:{port}{PATH}");
    Answer::to(peers::client().post(&theirs).body(message.to_owned())).is(200).says(">order-1001<");
    // Warms up its compiler.
    (0..4).for_each(|_| _ = load::post(&theirs, message));
    (wiremock, theirs)
}
