//! Finding a connection, and its own outcome, by command and API.

use crate::support::documents::{EAN, MOVE_IN, ean, move_in, move_ins, sample};
use crate::support::{Hub, Workspace};

/// One P4 request for two connections. The first has no result, and the second's is a rejection.
pub fn with_rejected_reading() -> (Hub, Workspace) {
    let (hub, poll) = (Hub::start(""), "P4CollectedDataBatchResultRequest");
    let workspace = Workspace::new(hub.url());
    let list = format!("EANID,ExternalReference,QueryReason\n{},meter-a,DAY\n{},Meter-B,DAY\n", ean(1), ean(2));
    let send = "send --operation P4CollectedDataBatchRequest --receiver 8719999000039";
    workspace.write("in/Week 9.csv", list).gateway(send).arg("in/Week 9.csv").run().exits(0);
    let fields = format!(
        "<EANID>{}</EANID><ExternalReference>Meter-B</ExternalReference><QueryReason>DAY</QueryReason>",
        ean(2)
    );
    let rejection = "<P4Rejection><Rejection><RejectionCode>007</RejectionCode></Rejection></P4Rejection>";
    hub.queue_item(poll, &format!("<P4MeteringPoint>{fields}{rejection}</P4MeteringPoint>"));
    workspace.write("poll.xml", sample(poll)).run("send poll.xml --receiver 8719999000046").exits(0);
    (hub, workspace)
}

#[test]
fn a_list_finds_starts_and_ends_and_an_action_only_whole_values() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace
        .write("a.xml", move_in("Örder 10"))
        .write("b.xml", move_in("Örder 100"))
        .run("send a.xml b.xml --wait 0s");
    let first = workspace.tasks("")[0].id();
    let found = |text: &str| workspace.gateway("tasks list --json --search").arg(text).run().exits(0).tasks().len();

    let short = format!("task …{}", &first[first.len() - 8..]);
    for (text, count) in [
        ("öRDER10", 1),
        ("örder 1", 2),
        ("r 100", 1),
        ("0000 0011", 2),
        ("B.XML", 1),
        (&short, 1),
        ("rde", 0),
        ("%", 0),
    ] {
        assert_eq!(found(text), count, "{text}");
    }

    workspace.run("tasks cancel --search örder1 --yes").says("0 tasks cancelled");
    workspace.run("tasks cancel --search örder10 --yes").says("1 task cancelled");
}

#[test]
fn a_search_says_so_when_it_has_too_many_matches_and_pages_through_a_common_value() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    workspace.write("all.csv", move_ins(0..2100, "A")).run("send --operation MoveIn all.csv --wait 0s").exits(3);

    workspace.run("tasks list --search 871999 --limit 1").says("type more");
    workspace.serve().get("/v1/tasks/sheet?search=871999").is(409).says("would lack rows");
    assert_eq!(workspace.run("tasks list --search ALL.csv").never_says("type more").stdout.lines().count(), 2100);
}

#[test]
fn a_job_is_found_by_its_input_its_file_and_its_tasks() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write_profile("orders", "routes = [{ type = 'edsn' }]").run("jobs start orders move-in.xml").exits(0);
    workspace.write("wrong.json", format!(r#"{{"ean": "{}"}}"#, ean(7))).run("jobs start orders wrong.json").exits(1);
    workspace.configure("retention = { finished = '1y' }").run("purge").exits(0);

    for (text, state) in [("order-1001", "success"), ("move-in", "success"), (&ean(7)[12..], "error")] {
        workspace.run(&format!("jobs list --json --search {text}")).job().is(state);
    }
}

#[test]
fn a_rejection_in_a_polled_result_is_listed_counted_and_exported_for_its_connection() {
    let (hub, workspace) = with_rejected_reading();
    let point = format!("<Portaal_MeteringPoint><EANID>{}</EANID></Portaal_MeteringPoint>", ean(3));
    let rejection = "<Rejection><RejectionCode>230</RejectionCode></Rejection>";
    hub.queue_item("RejectionResult", &format!("<Portaal_Rejection>{rejection}{point}</Portaal_Rejection>"));
    workspace.write("poll.xml", sample("RejectionResult")).run("send poll.xml").exits(0);

    for format in ["text", "csv"] {
        let listed = workspace.run(&format!("tasks list --state rejected --format {format}"));
        listed.says(&ean(2)).says("007").says(&ean(3)).says("230").never_says(&ean(1));
    }
    workspace.run(&format!("tasks list --search {}", ean(1))).says("awaited").never_says(&ean(2));
    workspace.run(&format!("connection {}", ean(1))).says("awaited").says("a poll brings its result");
    let polled = workspace.tasks("")[1].text("created_at");
    workspace.run(&format!("tasks list --state rejected --ended-since {polled}")).says(&ean(2));
    let (served, batch) = (workspace.serve(), workspace.tasks("")[0].text("batch"));
    assert_eq!(served.get(&format!("/v1/connections/{}", ean(3))).is(200)["events"][0]["state"], "rejected");
    assert_eq!(served.get(&format!("/v1/batches/{batch}")).is(200)["rejected_connections"], 1);
    workspace.run(&format!("batch {batch}")).says("Week 9.csv").says("1 rejected, 1 unanswered");
}

#[test]
fn an_action_on_one_connection_leaves_the_others_of_its_request() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let rows: String = (1..=4).map(|number| format!("{},meter-{number},DAY\n", ean(number))).collect();
    workspace.write("list.csv", format!("EANID,ExternalReference,QueryReason\n{rows}"));
    workspace.run("send --operation P4CollectedDataBatchRequest --receiver 8719999000039 list.csv").exits(0);
    let unanswered = |search: &str| workspace.run(&format!("tasks unanswered --json {search}")).json_lines().len();
    assert_eq!(["", "--search METER-2", "--search list.csv"].map(unanswered), [4, 1, 4]);

    workspace.run("tasks check --unanswered --search meter-2 --yes").exits(0);
    workspace.run(&format!("tasks ask-again --search {} --yes", ean(3))).says("1 connection");

    let sheet = workspace.run("tasks list --format csv --limit 1").stdout;
    let results = Vec::from_iter(sheet.lines().skip(1).flat_map(|row| row.split(',').nth(7)));
    assert_eq!(results, ["awaited", "missing", "asked-again", "awaited"]);
}

#[test]
fn a_connection_is_not_ready_because_of_a_test_or_of_a_request_that_was_corrected_to_another() {
    let hub = Hub::start("fault:2");
    let workspace = Workspace::new(hub.url());
    let task = workspace.run("send move-in.xml --json").task().id();
    workspace.write("other.xml", MOVE_IN.replace(EAN, &ean(5)));
    workspace.run(&format!("tasks retry {task} --document other.xml")).exits(0);
    workspace.run("run").exits(0);
    workspace.run(&format!("connection {EAN}")).says(&format!("now about {}", ean(5))).never_says("ready");

    workspace
        .write_profile("orders", "routes = [{ type = 'edsn' }]")
        .run("jobs start orders other.xml --test")
        .exits(0);

    for listing in [&format!("connection {}", ean(5)), "tasks list", "tasks list --format csv --separator semicolon"] {
        assert_eq!(workspace.run(listing).stdout.matches("test").count(), 1, "{listing}");
    }
}

#[test]
fn csv_for_spreadsheets_reads_back_in_and_plain_csv_is_plain() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write("a.xml", move_in("00123")).run("send a.xml").exits(0);
    let export = workspace.run("tasks list --format csv --separator semicolon").stdout;
    let profile = "dictionary.read = { type = 'string', output = true }\nmapping = [{ set.read = 'input[0].reference ~ input[0].row' }]";

    let job = workspace
        .write_profile("read", profile)
        .write("back.csv", &export)
        .run("jobs start read back.csv --json")
        .job();

    assert!(export.starts_with("\u{feff}row;") && job["dictionary"]["read"] == "00123", "{export} {job:?}");
    workspace.run("tasks list --format csv").says("source,task\n").says(",00123,").never_says("\u{feff}");
}
