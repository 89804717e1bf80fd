//! `for_each`, on every type of route.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::bench::assert_holds;
use super::operator::{
    EACH_MOVE_IN, Operator, bodies, calling, idempotency_keys, order, routed, webhook, with_hub, without_hub,
};
use crate::support::documents::ean;
use crate::support::{Hub, Mock, Workspace, heavy_turn, wait_until};

/// One call at a time, so that the script's steps meet the items in order.
fn with_order(script: &str, lines: usize, routes: &[&str]) -> (Hub, Workspace) {
    let (hub, workspace) = with_hub(script, routes);
    order(&workspace, (0..lines).map(ean)).configure("hub.concurrency = 1");
    (hub, workspace)
}

#[test]
fn each_record_has_its_own_result_and_a_later_route_reads_them_all() {
    let office = webhook(&[200]);
    let content = "{'all': routes.hub.items, 'codes': routes.hub.rejections, 'single': routes.hub.reply is defined}";
    let report = format!("{}, content = \"{content}\"", calling(&office));
    let (hub, workspace) = with_order("ok, reject:201", 3, &[EACH_MOVE_IN, &report]);

    let job = workspace.start("orders order.json").has_routes("error success").has_items(1, "success error success");

    assert_holds(&job["routes"][0]["error"], "1 of 3 items failed; item 2: task_");
    let told: Value = bodies(&office)[0].parse().unwrap();
    assert_eq!((&told["codes"][0]["code"], &told["single"]), (&json!("201"), &json!(false)));
    assert_eq!((&told["all"][1]["item"]["ean"], &told["all"][1]["rejections"]), (&json!(ean(1)), &told["codes"]));
    assert_eq!(told["all"][2]["task"]["reference"], "line-2");
    assert!(told["all"][2]["reply"]["MoveInResponseEnvelope"].to_string().contains(&ean(2)));
    assert_eq!(hub.id_pattern(), "ABC");
}

#[test]
fn a_retry_redoes_only_the_items_that_failed_or_have_news() {
    let office = webhook(&[200]);
    let report =
        format!("{}, for_each = 'routes.hub.items', content = 'item.item.number ~ item.state ~ now'", calling(&office));
    let (hub, workspace) = with_order("ok, reject:201, fault:4", 4, &[EACH_MOVE_IN, &report]);
    let job = workspace.start("orders order.json").has_items(1, "success error error success");

    workspace.act("retry", &job);

    workspace.after_run(&job).has_routes("success success").has_items(1, "success success success success");
    assert_eq!((hub.effects(), hub.requests().len()), (4, 6));
    let told = Vec::from_iter(bodies(&office).iter().map(|body| body[..6].to_owned()));
    assert_eq!(told, ["0succe", "1error", "2error", "3succe", "1succe", "2succe"]);
    assert_eq!(HashSet::<_>::from_iter(idempotency_keys(&office)).len(), 6);
}

#[test]
fn a_retry_sends_the_follow_up_of_an_item_that_has_now_succeeded_and_no_other() {
    let successes = "routes.hub.items | selectattr('state', 'eq', 'success')";
    let follow_up = format!("type = 'edsn', for_each = \"{successes}\", template = 'next.xml'");
    let (hub, workspace) = with_order("reject:201", 2, &[EACH_MOVE_IN, &follow_up]);
    let template = workspace.read("profiles/each.xml").replace("item.", "item.item.").replace("line-", "next-");
    let job = workspace.write("profiles/next.xml", template).start("orders order.json").has_routes("error success");

    workspace.act("retry", &job);

    workspace.after_run(&job).has_routes("success success").has_items(2, "success success");
    assert_eq!(hub.references(), ["line-0", "line-1", "next-1", "line-0", "next-0"]);
}

#[test]
fn retrying_one_task_leaves_the_other_items_as_they_are() {
    let (hub, workspace) = with_order("fault:4, reject:201", 0, &[EACH_MOVE_IN]);
    let job =
        order(&workspace, [ean(0), ean(1), "123".into()]).start("orders order.json").has_items(1, "error error error");

    workspace.run(&format!("tasks retry {}", job["routes"][0]["items"][0]["task"].as_str().unwrap())).exits(0);

    workspace.after_run(&job).is("error").has_items(1, "success error error");
    assert_eq!(hub.requests().len(), 3);
}

#[test]
fn an_invalid_item_fails_alone_unless_the_route_refuses() {
    for (setting, items, effects) in [("", "success error success", 2), (", bad_rows = 'refuse'", "", 0)] {
        let (hub, workspace) = with_hub("", &[&format!("{EACH_MOVE_IN}{setting}")]);
        let job = order(&workspace, [ean(0), "123".into(), ean(2)]).start("orders order.json").is("error");
        assert_holds(&job.has_items(1, items)["error"], "item 2: the request is not valid");
        assert_eq!(hub.effects(), effects);
    }
}

#[test]
fn equal_records_are_two_items_and_each_names_its_own_process() {
    let (hub, workspace) = with_order("", 0, &[&format!("{EACH_MOVE_IN}, process = 'p-{{{{ item.number }}}}'")]);
    let line = |number| json!({ "ean": ean(number), "number": number });
    workspace.write("order.json", json!({ "lines": [line(0), line(0), line(1)] }).to_string());

    workspace.start("orders order.json").has_items(1, "success success success");

    assert_eq!((hub.id_pattern(), hub.effects()), ("ABC".into(), 3));
    assert_eq!(Vec::from_iter(workspace.tasks("").iter().map(|task| task.text("process"))), ["p-0", "p-0", "p-1"]);
}

#[test]
fn the_rows_of_a_sheet_are_read_as_cells_and_sent_once() {
    let (hub, workspace) = with_order("", 0, &["type = 'edsn', for_each = 'input', template = 'row.xml'"]);
    let template = workspace.read("profiles/each.xml").replace("2027-03-01", "{{ item.day }}");
    let sheet = |rows| {
        (0..rows).fold("EAN;Number;Day\n".to_owned(), |sheet, row| sheet + &format!("{};{row};1-3-2027\n", ean(row)))
    };
    workspace.write("profiles/row.xml", template).write("two.csv", sheet(2)).write("three.csv", sheet(3));

    workspace.start("orders two.csv").has_items(1, "success success");
    workspace.start("orders three.csv").is("success").has_items(1, "skipped skipped success");

    assert_eq!(hub.references(), ["line-0", "line-1", "line-2"]);
}

#[test]
fn no_record_is_a_success_and_an_absent_list_is_named() {
    let (office, workspace) = (webhook(&[200]), without_hub());
    let each = |list, route: &str| format!("{route}, for_each = '{list}'");
    let kinds = ["type = 'edsn'", &calling(&office), "type = 'message', profile = 'orders'", "type = 'fail'"];
    let routes =
        Vec::from_iter(kinds.iter().map(|route| each("[]", route)).chain([each("input.lines", "type = 'edsn'")]));
    workspace.write_profile("orders", routed(&Vec::from_iter(routes.iter().map(String::as_str))));

    let job = workspace.start("orders order.json").has_routes("success success success success error");

    assert_holds(&job["routes"][4]["error"], "`input.lines` is undefined: `input` has order");
    assert_eq!((office.requests().len(), workspace.jobs("").len()), (0, 1));
}

#[test]
fn calls_go_in_order_and_a_passing_failure_keeps_its_key() {
    let office = webhook(&[200, 503, 200, 400, 200]);
    let (_hub, workspace) =
        with_order("", 4, &[&format!("{}, for_each = 'input.lines', content = 'item.number'", calling(&office))]);
    let job = workspace.start("orders order.json").is("error").has_items(1, "success success error success");

    workspace.act("retry", &job);

    workspace.after_run(&job).is("success");
    let keys = idempotency_keys(&office);
    assert_eq!(bodies(&office), ["0", "1", "1", "2", "3", "2"]);
    assert!(keys[1] == keys[2] && HashSet::<_>::from_iter(&keys).len() == 5, "{keys:?}");
}

#[test]
fn a_server_that_stays_away_is_waited_for_once_and_not_for_each_item() {
    let office = webhook(&[503]);
    let (_hub, workspace) =
        with_order("", 20, &[&format!("{}, for_each = 'input.lines', retry_for = '1s'", calling(&office))]);

    assert_holds(&workspace.start("orders order.json").is("error")["error"], "20 of 20 items failed");

    assert_eq!(HashSet::<_>::from_iter(idempotency_keys(&office).into_iter().rev().take(20)).len(), 20);
}

#[test]
fn each_item_calls_a_profile_and_a_retry_starts_only_the_failed_one_anew() {
    let call = "type = 'message', profile = 'line', mode = 'synchronous', for_each = 'input.lines', content = 'item'";
    let sum = "type = 'file', path = 'sum', content = \"routes[1].items | map(attribute='reply.twice') | list\", on_success = 1";
    let (_hub, workspace) = with_order("", 3, &[call, sum]);
    let line = "dictionary.twice = { type = 'integer', output = true }\n[[mapping]]\nset.twice = 'input.number * 2'\n";
    workspace.write_profile("line", format!("{line}[[mapping]]\nif = 'twice == 2'\nfail = {{}}"));
    let job = workspace.start("orders order.json").is("error").has_items(1, "success error success");

    workspace.write_profile("line", line).act("retry", &job);

    workspace.after_run(&job).is("success");
    assert_eq!((workspace.read("sum"), workspace.jobs("--profile line").len()), ("[0,2,4]".into(), 4));
}

#[test]
fn fail_fires_on_the_first_item_that_has_a_record() {
    let fail = "type = 'fail', for_each = 'input.lines', input = 'item.number', message = 'line {{ item.number }}'";
    let (_hub, workspace) = with_order("", 3, &[fail, EACH_MOVE_IN]);
    assert_eq!(workspace.start("orders order.json").has_routes("error skipped")["error"], "line 1");
}

#[test]
fn a_restart_or_a_pause_stops_the_calls_of_a_running_route() {
    let office = Mock::with(ResponseTemplate::new(200).set_delay(Duration::from_millis(20)));
    let (_hub, workspace) =
        with_order("", 3000, &[&format!("{}, for_each = 'input.lines', content = 'item'", calling(&office))]);
    let (_served, job) = (workspace.serve(), workspace.enqueue("orders order.json"));
    let goes_on = || {
        let before = office.requests().len();
        std::thread::sleep(Duration::from_millis(500));
        office.requests().len() > before
    };
    wait_until("the first calls", goes_on);

    workspace.run("services pause").exits(0);
    wait_until("the pause", || !goes_on());
    workspace.run("services resume").exits(0);
    wait_until("more calls", goes_on);
    workspace.run("profiles suspend orders").exits(0);
    workspace.act("restart", &job);
    wait_until("the end", || !goes_on());

    let keys = idempotency_keys(&office);
    assert!(keys.len() < 3000 && HashSet::<_>::from_iter(&keys).len() == keys.len());
}

#[test]
fn each_item_attaches_its_own_files_also_in_a_submission_that_is_stored_in_slices() {
    let files = "attachments = [{ name = '{{ item.number }}.csv', content = \"'row ' ~ item.number\" }, { name = 'big', path = 'big' }]";
    let (hub, workspace) = with_order("", 3, &[&format!("{EACH_MOVE_IN}, {files}")]);

    workspace.write("big", vec![0xff; 3 << 20]).start("orders order.json").is("success");

    for (entry, number) in hub.requests().iter().zip(0..) {
        let text = String::from_utf8_lossy(&entry.request);
        assert!(
            text.contains(&format!("<{number}.csv>"))
                && text.contains(&format!("row {number}"))
                && text.len() > 3 << 20
        );
    }
    assert_eq!(hub.effects(), 3);
}

#[test]
fn a_thousand_items_that_are_killed_again_and_again_each_have_one_effect_and_one_row() {
    const ITEMS: usize = 1000;
    let (_turn, office, mut random) = (heavy_turn(), webhook(&[200]), fastrand::Rng::with_seed(1));
    let call = format!("{}, for_each = 'input.lines', content = 'item.number'", calling(&office));
    let rows = "type = 'file', path = 'rows', append = true, header = 'ean', for_each = 'routes.hub.items', content = 'item.task.ean'";
    let (hub, workspace) = with_hub("", &[EACH_MOVE_IN, &call, rows]);
    let job = order(&workspace, (0..ITEMS).map(ean)).configure("lease = '1s'").enqueue("orders order.json");
    let written = || std::fs::read_to_string(workspace.path("rows")).unwrap_or_default().lines().count();

    for step in 0..9 {
        let (served, moment) = (workspace.serve(), step * ITEMS / 3 + random.usize(..ITEMS / 4));
        let done = || hub.effects() + office.requests().len() + written();
        while let reached = done()
            && reached <= moment
        {
            wait_until("progress", || done() > reached);
        }
        served.process.kill();
    }

    workspace.after_run(&job).has_routes("success success success");
    assert_eq!((hub.effects(), HashSet::<_>::from_iter(idempotency_keys(&office)).len()), (ITEMS, ITEMS));
    assert!(office.requests().len() < ITEMS + 20);
    assert!(
        workspace.read("rows").lines().map(str::to_owned).eq(["ean".into()].into_iter().chain((0..ITEMS).map(ean)))
    );
}
