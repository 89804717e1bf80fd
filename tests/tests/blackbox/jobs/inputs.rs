//! The `folder` and `schedule` inputs, and the order of jobs.

use std::fs;

use super::operator::{Operator, routed, with_hub, without_hub};
use crate::support::{Workspace, wait_for, wait_until};

const COPY: &str = "type = 'file', path = 'out/{{ job.source }}', overwrite = true";

pub fn watching(settings: &str) -> Workspace {
    let workspace = without_hub();
    workspace.write_profile("drop", format!("{}[input]\ntype = 'folder'\npath = 'in'\n{settings}", routed(&[COPY])));
    workspace
}

#[test]
fn files_become_jobs_oldest_first_and_then_leave_the_folder() {
    let workspace = watching("settle = '20ms'");
    let files: Vec<_> = (0..40).map(|number| format!("{number:02}.json")).collect();
    for (file, size) in files.iter().zip([50_000, 1].into_iter().cycle()) {
        workspace.write(&format!("in/{file}"), format!("[{}0]", "0,".repeat(size)));
    }
    let _served = workspace.serve();
    wait_until("an empty folder", || workspace.names("in").is_empty());
    assert_eq!(workspace.jobs("").iter().map(|job| job["source"].as_str().unwrap()).collect::<Vec<_>>(), files);
}

#[test]
fn move_to_keeps_every_file_also_under_a_name_that_was_used_before() {
    let workspace = watching("settle = '20ms'\nmove_to = 'in/done'");
    let _served = workspace.serve();
    for count in 1..=2 {
        workspace.write("in/order.part", "{}");
        fs::rename(workspace.path("in/order.part"), workspace.path("in/order.json")).unwrap();
        wait_until("the move", || workspace.names("in/done").len() == count);
    }
    assert_eq!(workspace.names("in/done"), [&format!("{}-order.json", workspace.jobs("")[1].id()), "order.json"]);
}

#[test]
fn a_half_written_file_is_not_picked_up() {
    let workspace = watching("settle = '1s'");
    let waiting = [
        ".hidden.json",
        "Thumbs.db",
        "a.xml.filepart",
        "b.json.crdownload",
        "desktop.ini",
        "half.json",
        "upload.PART",
        "upload.tmp",
        "~lock.json",
    ];
    for name in waiting {
        workspace.write(&format!("in/{name}"), if name == "half.json" { r#"{"order":"# } else { "{}" });
    }
    let _served = workspace.write("in/whole.json", "{}").serve();
    wait_until("only the whole file to go", || workspace.names("in") == waiting);

    workspace.write("in/half.json", r#"{"order": 1}"#);
    workspace.wait_for_job(|job| job["source"] == "half.json" && job["state"] == "success");
    assert_eq!((workspace.read("out/half.json").as_str(), workspace.jobs("").len()), (r#"{"order": 1}"#, 2));
}

#[test]
fn an_unreadable_file_becomes_a_failed_job_that_keeps_its_bytes() {
    let workspace = watching("settle = '20ms'");
    let _served = workspace.serve();
    for (name, content) in [("cut.json", r#"{"order":"#), ("cut.xml", "<order><id>"), ("empty.xml", "")] {
        let job = workspace.write(&format!("in/{name}"), content).wait_for_job(|job| job["source"] == name).is("error");
        assert!(job["error"].as_str().unwrap().contains("the input cannot be used"), "{job}");
        assert_eq!(workspace.run(&format!("jobs show --input {}", job.id())).exits(0).stdout, content);
    }
    wait_until("an empty folder", || workspace.names("in").is_empty());
}

#[test]
fn a_file_over_the_limit_is_set_aside_whole() {
    const SIZE: usize = 17 << 20;
    let workspace = watching("settle = '20ms'");
    let _served = workspace.write("in/big.json", vec![b' '; SIZE]).serve();
    wait_until("the move", || workspace.names("in/refused") == ["big.json"]);
    workspace.jobs("").remove(0).is("error");
    assert_eq!(workspace.read("in/refused/big.json").len(), SIZE);
}

#[test]
fn a_file_that_cannot_be_moved_is_reported_and_makes_one_job_even_after_a_crash() {
    let workspace = watching("settle = '20ms'\nmove_to = 'done'");
    let served = workspace.write("done", "in the way").write("in/order.json", "{}").serve();
    wait_until("the report", || workspace.profile("drop")["input_problem"].to_string().contains("order.json"));
    served.process.kill();

    fs::remove_file(workspace.path("done")).unwrap();
    let _served = workspace.serve();
    wait_until("the move", || workspace.names("done") == ["order.json"]);
    assert_eq!(workspace.jobs("").len(), 1);
}

#[test]
fn a_schedule_starts_one_job_for_each_time_however_many_gateways_run() {
    let workspace = without_hub();
    let route = routed(&["type = 'file', path = 'out/{{ job.id }}', content = 'input.time'"]);
    workspace.write_profile("clock", format!("{route}[input]\ntype = 'schedule'\ncron = '* * * * * *'"));
    let _served = [workspace.serve(), workspace.serve()];
    let jobs = wait_for("three jobs", || Some(workspace.jobs("--state success")).filter(|jobs| jobs.len() >= 3));
    let times: Vec<jiff::Timestamp> =
        jobs.iter().map(|job| workspace.read(&format!("out/{}", job.id())).parse().unwrap()).collect();
    assert!(times.is_sorted_by(|earlier, later| earlier < later), "{times:?}");
}

#[test]
fn jobs_with_the_same_order_by_value_run_one_at_a_time_and_others_pass_them() {
    let (hub, workspace) = with_hub("down:10m", &[]);
    let profile = "order_by = 'line'\ndictionary.line = { type = 'string', input = true }\n";
    workspace.write_profile("orders", profile.to_owned() + &routed(&["type = 'edsn'"])).write_move_ins("in", 5);
    let mut lines = ["a", "a", "a", "a", "b"].into_iter();
    let [first, removed, second, third, other] = [0, 1, 2, 3, 4]
        .map(|n| workspace.enqueue(&format!("orders in/00{n}.xml --set line={}", lines.next().unwrap())));
    let _served = workspace.serve();
    wait_until("one job of each line", || workspace.jobs("--state running").len() == 2);
    workspace.now(&other).is("running");
    assert!(workspace.now(&second).is("queued")["held"].to_string().contains("order_by"));
    workspace.act("remove", &removed);

    hub.set_script("reject:201*2");
    let spans = [first, second, third].map(|job| workspace.once_ended(&job));
    let times = spans.iter().flat_map(|job| ["started_at", "ended_at"].map(|field| job[field].as_str().unwrap()));
    assert!(times.map(|time| time.parse::<jiff::Timestamp>().unwrap()).is_sorted(), "{spans:?}");
}
