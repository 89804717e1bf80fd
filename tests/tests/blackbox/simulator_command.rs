//! `edsn-simulator serve`.

use crate::support::{OTHER_PARTY, PARTY, Workspace};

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
