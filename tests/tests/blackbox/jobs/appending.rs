//! `append`, with the states that a crash can leave.

use super::operator::{Operator, calling, routed, webhook, without_hub};
use crate::support::{Served, Workspace};

const APPEND: &str = "type = 'file', path = 'out/all.csv', append = true, header = 'order;at'";

fn appending(content: &str) -> Workspace {
    let workspace = without_hub();
    workspace.write_profile("orders", routed(&[&format!("{APPEND}, content = \"{content}\"")]));
    workspace
}

#[test]
fn each_job_adds_its_line_and_a_new_file_gets_the_header() {
    let workspace = appending("input.order");
    (0..2).for_each(|_| _ = workspace.start("orders order.json").is("success"));
    assert_eq!(workspace.read("out/all.csv"), "order;at\n1\n1\n");

    std::fs::rename(workspace.path("out/all.csv"), workspace.path("taken.csv")).unwrap();
    workspace.start("orders order.json").is("success");

    assert_eq!(workspace.read("out/all.csv"), "order;at\n1\n");
    workspace.write("out/all.csv", "edited").start("orders order.json").is("success");
    assert_eq!(workspace.read("out/all.csv"), "edited\n1\n");
}

#[test]
fn a_retry_adds_nothing_twice() {
    let (office, workspace) = (webhook(&[400, 200]), without_hub());
    workspace.write_profile("orders", routed(&[&calling(&office), &format!("{APPEND}, content = 'routes[1].state'")]));
    let job = workspace.start("orders order.json").has_routes("error success");
    let first = workspace.read("out/all.csv");

    workspace.act("retry", &job);

    workspace.after_run(&job).has_routes("success success");
    assert_eq!(workspace.read("out/all.csv"), first);
}

#[cfg(target_os = "linux")]
#[test]
fn a_line_that_broke_off_is_finished_by_the_next_job_and_not_repeated_by_its_own() {
    const LIMIT: usize = 40 << 20;
    let workspace = appending("'order ' ~ input.order");
    let served =
        Served::start(workspace.write("out/all.csv", vec![b'\n'; LIMIT - 3]).gateway_after("trap '' XFSZ", "serve"));
    let post = |order| served.post("/v1/profiles/orders/jobs?wait=1m", format!(r#"{{"order": {order}}}"#)).job();
    served.process.limit_file_size(Some(LIMIT as u64));
    let broken = post(1).is("error");
    served.process.limit_file_size(None);

    post(2).is("success");
    workspace.act("retry", &broken);

    served.wait_for_jobs("success", 2);
    assert_eq!(workspace.read("out/all.csv").trim_start(), "order 1\norder 2\n");
}
