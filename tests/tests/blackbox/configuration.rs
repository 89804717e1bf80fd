//! `gateway.toml` and the environment.

use crate::support::documents::MOVE_IN;
use crate::support::{Hub, OTHER_PARTY, PARTY, Workspace};

#[test]
fn a_mistake_is_refused_with_its_line() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let start = format!("[party]\nid = '{PARTY}'\nrole = 'DDQ_O'\n[hub]\nurl = '{}'\n\n", hub.url());
    for (mistake, line, named) in [
        ("timeuot = '1s'", 7, "timeuot"),
        ("timeout = 'soon'", 7, "soon"),
        ("concurrency = 'many'", 7, "many"),
        ("timeout = ", 7, ""),
        ("[services.MoveIn]\nidempotnet = false", 8, "idempotnet"),
        ("[services.MoveIn]\nfaults = { 37 = 'retry' }", 8, "retry-new-id"),
        ("[parties.other]\nid = '123'\nrole = 'DDQ_O'", 8, "13 digits"),
        ("[parties.other]\nid = '8719999000022'\nrole = 'BOSS'", 9, "DDQ_O"),
    ] {
        workspace.write("gateway.toml", format!("{start}{mistake}\n"));
        let output = workspace.run("send move-in.xml").exits(2).says("gateway.toml").says(named);
        let places = [format!("gateway.toml:{line}"), format!("line {line}")];
        assert!(places.iter().any(|place| output.stderr.contains(place)), "expected line {line} from {output}");
    }
    assert_eq!(hub.id_pattern(), "");
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let hub = Hub::start("");
    for (setting, named) in [
        ("hub.url = 'not a url'", "url"),
        ("hub.concurrency = 0", "concurrency"),
        ("hub.timeout = '0s'", "timeout"),
        ("hub.ca = 'absent.pem'", "absent.pem"),
        ("schemas = 'absent'", "absent"),
        ("services.MovIn.timeout = '1s'", "MoveIn"),
        ("party.password = 'secret'", "password_env"),
    ] {
        Workspace::new(hub.url()).configure(setting).run("check").exits(2).says(named);
    }
}

#[test]
fn the_hub_has_no_default() {
    let workspace = Workspace::empty();
    workspace.write("move-in.xml", MOVE_IN).run("send move-in.xml").exits(2).says("gateway.toml").says("init");
    workspace.write("gateway.toml", format!("[party]\nid = '{PARTY}'\nrole = 'DDQ_O'"));
    workspace.run("send move-in.xml").exits(2).says("url");
    workspace.run("--config absent.toml check").exits(2).says("absent.toml");
}

#[test]
fn paths_are_relative_to_the_file() {
    let hub = Hub::start("");
    let workspace = Workspace::on_sqlite(hub.url());
    workspace.write_schemas("etc/edsn", |text| text);
    workspace.write("etc/live.toml", format!("schemas = 'edsn'\n{}", workspace.read("gateway.toml")));
    workspace.run("--config etc/live.toml send move-in.xml").exits(0);
    assert!(workspace.path("etc/gateway.db").exists() && !workspace.path("gateway.db").exists());
}

#[test]
fn a_file_saved_on_windows_is_read() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let text = format!("\u{feff}{}", workspace.read("gateway.toml").replace('\n', "\r\n"));
    let utf_16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [text.into_bytes(), utf_16] {
        workspace.write("gateway.toml", file).run("send move-in.xml").exits(0);
    }
}

#[test]
fn the_environment_overrides_the_file() {
    let (in_file, in_environment) = (Hub::start(""), Hub::start("reset-after"));
    let workspace = Workspace::new(in_file.url());
    let send = workspace
        .gateway("send move-in.xml")
        .env("EDSN_GATEWAY__HUB__URL", in_environment.url())
        .env("EDSN_GATEWAY__HUB__CONCURRENCY", "2")
        .env("EDSN_GATEWAY__PARTY__ID", OTHER_PARTY)
        .env("EDSN_GATEWAY__SERVICES__MOVEIN__IDEMPOTENT", "false");
    send.run().exits(0);
    assert_eq!((in_file.id_pattern().as_str(), in_environment.id_pattern().as_str()), ("", "AB"));
    assert_eq!(in_environment.requests()[0].sender.as_deref(), Some(OTHER_PARTY));
}

#[test]
fn a_mistake_in_the_environment_names_the_variable() {
    let hub = Hub::start("");
    for (name, value) in [("EDSN_GATEWAY__HUB__TIMEUOT", "1s"), ("EDSN_GATEWAY__HUB__TIMEOUT", "soon")] {
        Workspace::new(hub.url()).gateway("check").env(name, value).run().exits(2).says(name);
    }
}
