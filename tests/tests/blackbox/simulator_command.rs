//! `edsn-simulator serve`.

use edsn_schemas::{Catalogue, Element, Party, Stamp, soap};

use crate::support::documents::{MOVE_IN, sample};
use crate::support::{Answer, OTHER_PARTY, PARTY, Program, Workspace, binaries, heavy_turn};

#[cfg(unix)]
#[test]
fn it_prints_its_url_logs_each_request_and_stops_on_sigterm() {
    let serving = Workspace::empty();
    let simulator = serving.simulator("serve --listen 127.0.0.1:0 --script fault:6,ok").spawn();
    let task = Workspace::new(simulator.first_line()).run("send move-in.xml --json").exits(0).task();

    let output = simulator.stop_with(rustix::process::Signal::TERM).exits(0).never_says("Voorbeeld");
    let lines: Vec<_> = output.stderr.lines().filter(|line| line.contains(task.message_ids()[0])).collect();
    assert!(
        matches!(lines[..], [a, b] if a.ends_with("fault:6, took effect") && b.ends_with("ok, replayed")),
        "{output}"
    );
}

#[cfg(unix)]
#[test]
fn it_names_the_seed_that_it_picked() {
    let workspace = Workspace::empty();
    let simulator = workspace.simulator("serve --listen 127.0.0.1:0 --chaos 0.3").spawn();
    simulator.first_line();
    simulator.stop_with(rustix::process::Signal::TERM).exits(0).says("--chaos 0.3 --seed ");
}

#[test]
fn the_tls_folder_is_filled_once_and_serves_each_party() {
    let workspace = Workspace::new("https://127.0.0.1");
    workspace.configure(&format!(
        "hub.ca = 'tls/ca.pem'\n\
         party = {{ certificate = 'tls/{PARTY}.pem', key = 'tls/{PARTY}.key' }}\n\
         [parties.other]\n\
         id = '{OTHER_PARTY}'\nrole = 'DDQ_O'\ncertificate = 'tls/{OTHER_PARTY}.p12'\npassword_env = 'PASSWORD'"
    ));
    let first = workspace.simulator("serve --listen 127.0.0.1:0 --tls tls").spawn();
    first.first_line();
    let issued = workspace.read(&format!("tls/{PARTY}.pem"));
    first.kill();

    let second = workspace.simulator(&format!("serve --listen 127.0.0.1:0 --tls tls --party {OTHER_PARTY}")).spawn();
    workspace.configure(&format!("hub.url = '{}'", second.first_line()));
    for party in ["default", "other"] {
        workspace.gateway(&format!("send move-in.xml --party {party}")).env("PASSWORD", "simulator").run().exits(0);
    }
    assert_eq!(workspace.read(&format!("tls/{PARTY}.pem")), issued);
}

#[test]
fn bad_options_are_refused_at_the_start() {
    let workspace = Workspace::empty();
    workspace.write("broken/ca.pem", "nothing").write("broken/ca.key", "nothing");
    workspace.write("rules.toml", "[[rule]]\nscript = 'ok'\noperation = 'MovIn'");
    for (options, named) in [
        ("--scenario rules.toml", "rules.toml:3: "),
        ("--scenario absent.toml", "absent.toml"),
        ("--chaos 30", "from 0 to 1"),
        ("--chaos NaN", "from 0 to 1"),
        ("--seed 1", "--chaos"),
        ("--script ok,fualt:3", "fualt:3"),
        ("--schemas absent", "absent"),
        ("--not-idempotent MovIn", "MoveIn"),
        ("--tls tls --party 12", "13 digits"),
        ("--tls broken", "ca.pem"),
    ] {
        workspace.simulator(&format!("serve --listen 127.0.0.1:0 {options}")).run().exits(2).says(named);
    }
}

#[test]
fn signatures_and_client_certificates_are_separate_switches() {
    let folder = Workspace::empty();
    for (options, has_certificate, is_signed) in [
        ("--signatures tls", true, true),
        ("--tls tls --no-signatures", true, false),
        ("--tls tls --no-client-certificates --no-signatures", false, false),
    ] {
        let simulator = folder.simulator(&format!("serve --listen 127.0.0.1:0 {options}")).spawn();
        let (workspace, file) = (Workspace::new(simulator.first_line()), |name: &str| folder.path("tls").join(name));
        let [certificate, key] = ["pem", "key"].map(|ending| file(&format!("{PARTY}.{ending}")));
        workspace
            .configure(&format!("hub.ca = {:?}", file("ca.pem")))
            .write("p4.xml", sample("P4CollectedDataBatchRequest"));
        if has_certificate {
            workspace.configure(&format!("party = {{ certificate = {certificate:?}, key = {key:?} }}"));
        }
        if is_signed {
            workspace.run("send p4.xml --process unsigned").exits(1).says("fault 3");
            workspace.configure(&format!("services.P4.signature.hub_certificate = {:?}", file("p4.pem")));
            workspace.write("p4.xml", workspace.read("p4.xml").replace("order-1", "order-2"));
        }
        workspace.run("send p4.xml").exits(0);
    }
}

#[test]
fn a_service_can_have_another_path() {
    let folder = Workspace::empty();
    let simulator = folder.simulator("serve --listen 127.0.0.1:0 --path movein=/b2b/batch/MoveIn").spawn();
    let (workspace, url) = (Workspace::new(simulator.first_line()), simulator.first_line());

    workspace.run("send move-in.xml").exits(0);
    simulator.wait_for_log("the path should be /b2b/batch/MoveIn");
    workspace.configure("services.MoveIn.path = '/b2b/batch/MoveIn'").run("send move-in.xml").exits(0);

    let get =
        |path: &str| Answer::to(reqwest::Client::builder().no_proxy().build().unwrap().get(format!("{url}{path}")));
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    assert_eq!(get("/_sim/ledger")["totals"]["violations"], 1);
    get("/b2b/batch/MoveIn?wsdl").is(200).says(&format!("location=\"{url}/b2b/batch/MoveIn\""));
}

#[test]
#[ignore = "needs Chromium and Python with playwright"]
fn its_page_shows_traffic_and_sets_fault_clock_and_register() {
    let (_turn, folder) = (heavy_turn(), Workspace::empty());
    let simulator = folder.simulator("serve --listen 127.0.0.1:0").spawn();
    let mut message = Element::parse(MOVE_IN.as_bytes()).unwrap();
    Stamp::new(&Party::example())
        .apply(Catalogue::bundled().operation("MoveIn", None).unwrap().request(), &mut message);
    folder.write("request.xml", soap::envelope(&message));

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/python/console/simulator_page.py");
    Program::new("python3", &folder.path(""), "")
        .arg(script)
        .arg(simulator.first_line())
        .arg("request.xml")
        .run_long()
        .exits(0);
}

#[test]
#[ignore = "needs a JDK and JUnit 5"]
fn the_junit_example_passes() {
    let (_turn, folder) = (heavy_turn(), Workspace::empty());
    let jars = [
        "junit-jupiter-api",
        "junit-jupiter-engine",
        "junit-platform-console",
        "junit-platform-launcher",
        "opentest4j",
        "picocli",
    ];
    let libraries = jars.map(|name| format!("/usr/share/java/{name}.jar:")).concat() + ".";
    let path =
        format!("{}:{}", binaries::path("edsn-simulator").parent().unwrap().display(), std::env::var("PATH").unwrap());
    folder.write("HubTest.java", include_str!("../../../examples/junit/HubTest.java"));

    Program::new("javac", &folder.path(""), &format!("-cp {libraries} HubTest.java")).run_long().exits(0);
    let launcher = format!("-cp {libraries} org.junit.platform.console.ConsoleLauncher --select-class HubTest");
    Program::new("java", &folder.path(""), &launcher).env("PATH", &path).run_long().exits(0).says("1 tests successful");
}
