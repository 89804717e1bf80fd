//! A store that has gone back in time sends MessageIDs that the hub knows.

use std::fs;

use crate::support::documents::{move_in, move_ins};
use crate::support::{Hub, Workspace};

/// A message route, and an `edsn` route whose request differs for each job.
fn with_profiles(workspace: &Workspace) -> &Workspace {
    workspace.write_profile("orders", "routes = [{ type = 'message', profile = 'hub', mode = 'synchronous' }]");
    workspace.write_profile("hub", "routes = [{ type = 'edsn', template = 'move-in.xml' }]");
    workspace.write_profile("moves", "routes = [{ type = 'edsn', operation = 'MoveIn' }]");
    workspace.write("profiles/move-in.xml", move_in("{{ job.id }}"))
}

#[test]
fn what_was_unfinished_in_last_nights_copy_is_replayed() {
    let hub = Hub::start("fault:4");
    let workspace = Workspace::on_sqlite(hub.url());
    with_profiles(&workspace).write_move_ins("in", 20).run("send move-in.xml").exits(1);
    for command in ["tasks retry --fault 4 --yes", "send in --wait 0s", "jobs start orders move-in.xml --wait 0s"] {
        workspace.run(command);
    }
    let copy = fs::read(workspace.path("gateway.db")).unwrap();
    workspace.run("run").exits(0);

    workspace.write("gateway.db", copy).run("run").exits(0);

    assert_eq!((hub.requests().len(), hub.effects(), workspace.tasks("--state ready").len()), (45, 22, 22));
}

#[test]
fn work_from_after_a_backup_is_replayed_when_it_is_submitted_again() {
    let hub = Hub::start("");
    let (workspace, restored) = (Workspace::new(hub.url()), Workspace::new(hub.url()));
    let later_work = |workspace: &Workspace| {
        with_profiles(workspace).write_move_ins("in", 3).write("keyed.csv", move_ins(0..3, "A"));
        workspace.write("plain.csv", move_ins(3..6, "A")).write("dropped.csv", move_ins(6..9, "A"));
        for command in [
            "send move-in.xml --key one",
            "send in --key several",
            "send --operation MoveIn keyed.csv --key sheet",
            "send --operation MoveIn plain.csv",
            "jobs start moves dropped.csv",
            "jobs start orders move-in.xml --key job",
        ] {
            workspace.run(command).exits(0);
        }
    };
    workspace.run("run").exits(0);
    workspace.run("backup copy.db").exits(0);
    later_work(&workspace);
    restored.write("copy.db", fs::read(workspace.path("copy.db")).unwrap()).run("restore copy.db").exits(0);
    restored.run("services resume").exits(0);

    later_work(&restored);

    assert_eq!((hub.requests().len(), hub.effects()), (28, 14));
}

#[test]
fn another_key_document_or_party_and_a_correction_each_get_an_id_of_their_own() {
    let hub = Hub::start("");
    let in_new_store = |settings: &str, command: &str| {
        let workspace = Workspace::new(hub.url());
        workspace.configure(settings).write("other.xml", move_in("other")).run(command);
        workspace
    };
    in_new_store("", "send move-in.xml --key a");
    in_new_store("", "send move-in.xml --key b");
    in_new_store("", "send other.xml --key a");
    in_new_store(&format!("party.id = '{}'", crate::support::OTHER_PARTY), "send move-in.xml --key a");

    let corrected = in_new_store("", "send move-in.xml --key a --wait 0s");
    corrected.run(&format!("tasks retry {} --document other.xml", corrected.task().id())).exits(0);
    corrected.run("run").exits(0);

    assert_eq!((hub.id_pattern().as_str(), hub.effects()), ("ABCDE", 5));
}
