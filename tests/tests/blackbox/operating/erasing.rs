//! `erase`.

use std::fs;

use crate::support::documents::{ean, move_in, move_ins};
use crate::support::{Hub, Served, Workspace, wait_until};

const EAN: &str = "871999900000987654";
const SURNAME: &str = "Zwanenburg";
const SHEETS: &str = "routes = [{ type = 'edsn', operation = 'MoveIn' }, { type = 'file', path = 'out/{{ job.id }}' }]";

fn customer(reference: &str) -> String {
    move_in(reference).replace(crate::support::documents::EAN, EAN).replace("Voorbeeld", SURNAME)
}

/// Which of the customer's data the store's files hold, also backwards or in lower case.
fn traces(workspace: &Workspace) -> Vec<String> {
    let files = workspace.names("").into_iter().filter(|name| name.starts_with("gateway.db"));
    let bytes: String =
        files.map(|name| String::from_utf8_lossy(&fs::read(workspace.path(&name)).unwrap()).to_lowercase()).collect();
    let words = [EAN, SURNAME].map(str::to_lowercase).into_iter().flat_map(|word| [word.chars().rev().collect(), word]);
    words.filter(|word| bytes.contains(word)).collect()
}

/// The customer is in a keyed request, a sheet with others, a job's workbook, a page of gains and the audit.
fn with_history(workspace: &Workspace) -> Served {
    let sheet = move_ins(0..3, "A").replace(&ean(1), EAN);
    workspace.write_profile("sheets", SHEETS).write_profile("notes", "[[mapping]]\nset = { name = 'input.name' }");
    let served = workspace.write(&format!("{SURNAME} {EAN}.xml"), customer("first")).write("sheet.csv", &sheet).serve();
    workspace
        .gateway(&format!("send --key {SURNAME}-1 --process move-{EAN}"))
        .arg(format!("{SURNAME} {EAN}.xml"))
        .run()
        .exits(0);
    workspace.run("jobs start sheets sheet.csv").exits(0);
    let note =
        format!("\u{feff}{{\"padding\": \"{}\", \"name\": \"{SURNAME}\", \"ean\": \"{EAN}\"}}", " ".repeat(70_000));
    workspace
        .write("note.json", Vec::from_iter(note.encode_utf16().flat_map(u16::to_le_bytes)))
        .run("jobs start notes note.json")
        .exits(0);
    workspace.write("other.xml", move_in("other")).run("send other.xml").exits(0);
    workspace.write("poll.xml", crate::support::documents::sample("GainResult")).run("send poll.xml").exits(0);
    workspace.run(&format!("tasks cancel --search {EAN} --yes --reason {EAN}"));
    let task = workspace.tasks("--search first")[0].id();
    workspace.run(&format!("tasks retry {task} --reason {SURNAME}"));
    served
}

/// Messages are packed, so a search of the file could miss one.
fn messages_without_owner(workspace: &Workspace) -> u32 {
    let count = "SELECT count(*) FROM bodies WHERE substr(id, 1, instr(id || '/', '/') - 1) \
        NOT IN (SELECT id FROM tasks UNION SELECT id FROM jobs)";
    rusqlite::Connection::open(workspace.path("gateway.db")).unwrap().query_row(count, [], |row| row.get(0)).unwrap()
}

#[test]
fn it_shows_what_would_go_and_then_leaves_nothing_of_the_customer() {
    let hub = Hub::start("");
    let workspace = Workspace::on_sqlite(hub.url());
    let served = with_history(&workspace);
    assert!(traces(&workspace).len() >= 3);

    let shown = workspace.run(&format!("erase {EAN}")).exits(2).says("3 tasks and 2 jobs would be erased");
    workspace.run(&format!("erase {EAN} --yes --reason {EAN}")).exits(0).says("3 tasks and 2 jobs erased");

    let shown = shown.says("backups").says("what route 2 (file) of sheets wrote");
    assert_eq!(shown.stdout.matches("also holds other connections").count(), 2);
    assert_eq!((traces(&workspace), messages_without_owner(&workspace)), (vec![], 0));
    assert_eq!((workspace.tasks("").len(), workspace.jobs("").len()), (3, 0));
    for task in workspace.tasks("") {
        workspace.run(&format!("tasks show {} --bodies", task.id())).exits(0).never_says(EAN).never_says(SURNAME);
    }
    served.get(&format!("/v1/connections/{}", ean(2))).is(200);
    workspace.run("audit").says("erase").says("…7654");
}

#[test]
fn what_was_erased_does_not_go_again() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write("one.xml", customer("first")).write("sheet.csv", move_ins(0..3, "A").replace(&ean(1), EAN));
    let commands = ["send one.xml --key order-1", "send --operation MoveIn sheet.csv"];
    commands.iter().for_each(|command| _ = workspace.run(command));
    workspace.run(&format!("erase {EAN} --yes")).exits(0).says("2 tasks");

    let [keyed, sheet] = commands.map(|command| workspace.run(command));

    keyed.says("purged");
    sheet.says("3 rows skipped");
    assert_eq!(hub.requests().len(), 4);
}

#[test]
fn it_refuses_while_work_is_unfinished() {
    let hub = Hub::start("fault:4");
    let workspace = Workspace::new(hub.url());
    let served = workspace.serve();
    let task = served.post("/v1/tasks?wait=1m", customer("first")).task().is("error").id();

    let answer = served.post(&format!("/v1/connections/{EAN}/erase"), "");

    answer.is(409).says(&format!("{task} is in error"));
    workspace.task().is("error");
    served.post("/v1/connections/123/erase", "").is(422);
}

#[test]
fn it_erases_no_more_than_was_shown() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let (served, path) = (workspace.serve(), format!("/v1/connections/{EAN}/erase"));
    served.post("/v1/tasks?wait=1m", customer("first")).is(200);
    let shown = served.post(&format!("{path}?dry_run=true"), "").is(200);
    served.post("/v1/tasks?wait=1m", customer("second")).is(200);

    let answer = served.post(&format!("{path}?confirmation={}", shown["confirmation"].as_str().unwrap()), "");

    answer.is(409).says("look again");
    served.get(&format!("/connections/{EAN}")).says("verb=erase");
    served.get(&format!("/act?verb=erase&subject={EAN}")).says("Out of its reach").says("It touches only these 2");
    assert_eq!(served.post(&path, "").is(200)["tasks"].as_array().unwrap().len(), 2);
    served.get(&format!("/v1/connections/{EAN}")).is(404);
    assert_eq!(workspace.run("processes list --json").json_lines().len(), 0);
}

#[test]
fn a_backlog_for_others_goes_on_meanwhile() {
    let hub = Hub::start("ok, delay:100ms*200");
    let workspace = Workspace::new(hub.url());
    let served = workspace.configure("hub.concurrency = 4").serve();
    served.post("/v1/tasks?wait=1m", customer("first")).is(200);
    served.post_sheet("operation=MoveIn", &move_ins(0..200, "A")).is(202);
    assert!(served.count("tasks/count?state=pending") > 0);

    workspace.run(&format!("erase {EAN} --yes")).exits(0).says("1 task and");

    served.wait_for_tasks("ready", 200);
    assert_eq!(hub.effects(), 201);
}

#[test]
fn a_dropped_file_goes_with_its_name_also_if_its_ean_has_spaces() {
    let workspace = Workspace::on_sqlite("http://127.0.0.1:1");
    workspace.write_profile("drop", "input = { type = 'folder', path = 'in', move_to = 'done' }");
    let served = workspace.write(&format!("in/{SURNAME}.json"), r#"{"ean": "8719 9990 0000 9876 54"}"#).serve();
    served.wait_for_jobs("success", 1);

    wait_until("the file to be put away", || workspace.run(&format!("erase {EAN} --yes")).status == Some(0));

    assert_eq!(workspace.jobs("").len(), 0);
    let store = rusqlite::Connection::open(workspace.path("gateway.db")).unwrap();
    assert_eq!(store.query_row("SELECT count(*) FROM taken_files", [], |row| row.get(0)), Ok(0));
}

#[cfg(target_os = "linux")]
#[test]
fn a_line_that_broke_off_is_forgotten_and_not_finished_by_the_next_job() {
    const LIMIT: usize = 40 << 20;
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace.write_profile("log", "routes = [{ type = 'file', path = 'all', append = true, content = 'input.ean' }]");
    let served = Served::start(workspace.write("all", vec![b'\n'; LIMIT - 3]).gateway_after("trap '' XFSZ", "serve"));
    let post = |ean: &str| served.post("/v1/profiles/log/jobs?wait=1m", format!(r#"{{"ean": "{ean}"}}"#)).job();
    served.process.limit_file_size(Some(LIMIT as u64));
    let broken = post(EAN).is("error");
    served.process.limit_file_size(None);
    workspace.run(&format!("jobs check {}", broken.id())).exits(0);

    workspace.run(&format!("erase {EAN} --yes")).exits(0).says("1 job erased");

    post(&ean(1)).is("success");
    assert_eq!(workspace.read("all").trim_start(), format!("{}\n{}\n", &EAN[..3], ean(1)));
}

#[test]
fn a_pause_that_names_it_and_a_typing_error_are_pointed_out() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace.run(&format!("services pause --reason {EAN}")).exits(0);

    let output = workspace.run(&format!("erase {EAN} --yes")).exits(0);

    output.says("the reason for a pause; resume, and erase again");
    workspace.run("erase 871999900000000012 --yes").says("its check digit is wrong");
}

#[test]
fn a_workbook_is_searched_too_and_a_profiles_table_is_named_until_it_is_mended() {
    let workspace = Workspace::on_sqlite("http://127.0.0.1:1");
    let table = format!("ean,name\n{},A\n", ean(1));
    workspace
        .write("profiles/meters.csv", format!("{table}{EAN},{SURNAME}\n"))
        .write("rows.csv", format!("ean,name\n{EAN},{SURNAME}\n"));
    workspace
        .write_profile("tabled", "tables = { meters = 'meters.csv' }")
        .write_profile("write", "routes = [{ type = 'file', path = 'book.xlsx' }]");
    workspace.run("jobs start write rows.csv").exits(0);
    workspace.run("jobs start tabled book.xlsx").exits(0);

    workspace
        .run(&format!("erase {EAN} --yes"))
        .exits(0)
        .says("0 tasks and 2 jobs")
        .says("the files of the profile tabled");
    workspace.write("profiles/meters.csv", table).run("profiles reload").exits(0);
    workspace.run(&format!("erase {EAN} --yes")).exits(0).never_says("tabled");

    assert_eq!(traces(&workspace), [""; 0]);
}

#[test]
fn others_in_a_file_with_its_name_stay_and_one_corrected_from_it_is_marked() {
    let hub = Hub::start("fault:2");
    let workspace = Workspace::on_sqlite(hub.url());
    let (sheet, corrected) = (format!("{SURNAME}-{EAN}.csv"), customer("typo").replace(EAN, &ean(7)));
    workspace.write("typo.xml", customer("typo")).write("right.xml", corrected).write(&sheet, move_ins(0..2, "A"));
    let task = workspace.run("send typo.xml --json").task().id();
    workspace.run(&format!("tasks retry {task} --document right.xml")).exits(0);
    workspace.run("run").exits(0);
    workspace.run(&format!("send --operation MoveIn {sheet}")).exits(0);

    let output = workspace.run(&format!("erase {EAN} --yes")).exits(0);

    output.says("1 task and").says(&format!("{task}  also holds other connections"));
    assert_eq!((workspace.tasks("").len(), traces(&workspace)), (2, vec![]));
    workspace.run("tasks list --json").never_says(EAN);
}

#[test]
fn options_in_a_body_are_refused_here_and_on_other_actions() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let served = workspace.serve();
    served.post("/v1/tasks?wait=1m", customer("first")).is(200);

    for route in [&format!("connections/{EAN}/erase"), "tasks/cancel?state=pending", "services/pause"] {
        served.post(&format!("/v1/{route}"), r#"{"dry_run": true}"#).is(400).says("query parameters");
    }

    assert_eq!(workspace.tasks("").len(), 1);
    served.post("/v1/services/resume", "{}").is(200);
}
