//! A store of each released format, from `tests/fixtures`, opens whole and goes on with its work.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Hub, Workspace, documents};

const LISTINGS: [&str; 6] = ["tasks list", "tasks unanswered", "jobs list", "processes list", "tokens list", "audit"];

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(path)
}

/// A later version may show more.
fn holds(shown: &Value, stored: &Value) -> bool {
    match (shown, stored) {
        (_, Value::Object(stored)) => stored.iter().all(|(key, value)| holds(&shown[key], value)),
        (Value::Array(shown), Value::Array(stored)) => {
            shown.len() == stored.len() && shown.iter().zip(stored).all(|(shown, stored)| holds(shown, stored))
        }
        _ => shown == stored,
    }
}

fn opens_whole(format: &str, prepare: impl Fn(&Workspace)) {
    let hub = Hub::start("");
    let workspace = Workspace::on_sqlite(hub.url());
    workspace.write("gateway.db", fs::read(fixture(&format!("{format}/store.sqlite"))).unwrap());
    for profile in ["orders", "gains"] {
        workspace.write_profile(profile, fs::read(fixture(&format!("profiles/{profile}.toml"))).unwrap());
    }
    prepare(&workspace);

    for listing in LISTINGS {
        let stored = fs::read_to_string(fixture(&format!("{format}/{}.jsonl", listing.replace(' ', "-")))).unwrap();
        let stored: Vec<Value> = stored.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let shown = workspace.run(&format!("{listing} --json")).exits(0);
        assert!(!stored.is_empty() && holds(&shown.json_lines().into(), &stored.into()), "{shown}");
    }
    for (listing, count) in [
        ("tasks list --search 00028", 1),
        ("tasks list --search MOVE-INS.csv", 3),
        ("tasks list --search 17c70a08", 1),
        ("tasks list --state rejected", 1),
        ("tasks list --ended-since 2026-12-26T10:57:12Z", 5),
        ("jobs list --ended-since 26-12-2026", 9),
        ("jobs list --search DONE.xml", 1),
    ] {
        assert_eq!(workspace.run(&format!("{listing} --json")).exits(0).json_lines().len(), count, "{listing}");
    }
    workspace.run("services list").exits(0).says("paused");
    workspace.write("done.xml", documents::move_in("done")).run("jobs start orders done.xml --key first").exits(0);
    assert_eq!(hub.effects(), 0);

    let doubted = workspace.run("tasks list --state error --json").task();
    workspace.run("tasks retry --fault 4 --yes").exits(0);
    workspace.run("profiles unsuspend orders").exits(0);
    workspace.run("run").exits(0);
    assert!(hub.message_ids().iter().any(|id| doubted["attempts"][0]["message_id"] == **id));
    assert_eq!((hub.effects(), workspace.jobs("--profile orders --state success").len()), (3, 2));
}

#[test]
fn format_1_opens_whole() {
    opens_whole("format-1", |_| {});
}

#[test]
#[cfg(unix)]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn format_1_moves_to_postgres_whole() {
    opens_whole("format-1", |workspace| {
        workspace.store_at(&crate::support::postgres::new_schema()).run("migrate gateway.db").exits(0);
    });
}
