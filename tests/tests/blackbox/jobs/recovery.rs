//! Retrying a job, and the guards against sending twice.

use super::operator::{Operator, bodies, calling, idempotency_keys, routed, task_of, webhook, with_hub};
use crate::support::{documents, wait_until};

pub const HUB: &str = "type = 'edsn', fail_job = true";
const RESULT: &str = "type = 'file', path = 'out/{{ job.id }}', on_success = '1'";
const ALERT: &str = "type = 'file', path = 'alerts/{{ job.id }}', on_error = '1'";
const UNDO: &str = "type = 'edsn', on_error = '1'";

#[test]
fn while_the_hub_is_down_the_job_keeps_running_and_raises_no_alert() {
    let (hub, workspace) = with_hub("down:10m", &[HUB, RESULT, ALERT]);
    let _served = workspace.serve();
    let job = workspace.enqueue("orders move-in.xml");
    workspace.wait_for_task(|task| task.outcomes().len() >= 3);
    workspace.now(&job).is("running").has_routes("running pending pending");

    hub.set_script("ok");
    workspace.once_ended(&job).is("success").has_routes("success success skipped");
    assert!(!workspace.path("alerts").exists());
}

#[test]
fn retrying_the_tasks_after_fault_4_completes_their_jobs() {
    let (hub, workspace) = with_hub("fault:4*3", &[HUB, RESULT, ALERT]);
    workspace.write_move_ins("in", 3);
    let jobs = [0, 1, 2].map(|n| workspace.start(&format!("orders in/00{n}.xml")).has_routes("error skipped success"));

    workspace.run("tasks retry --fault 4 --yes").exits(0);
    workspace.run("run").exits(0);
    for job in jobs {
        workspace.now(&job).is("success").has_routes("success success skipped");
        assert!(workspace.path("out").join(job.id()).exists());
    }
    assert_eq!((hub.effects(), workspace.tasks("").len()), (3, 3));
}

#[test]
fn a_failed_webhook_is_retried_without_repeating_what_succeeded() {
    let webhook = webhook(&[400, 200]);
    let message = "type = 'message', profile = 'archive'";
    let (hub, workspace) = with_hub("ok", &[HUB, &calling(&webhook), HUB, message]);
    let job = workspace.write_profile("archive", "").start("orders move-in.xml");
    let job = job.is("success").has_routes("success error success success");
    assert_eq!(workspace.jobs("--route-state error"), std::slice::from_ref(&job));

    workspace.after_run(&workspace.act("retry", &job)).has_routes("success success success success");
    assert_eq!((webhook.requests().len(), hub.requests().len()), (2, 2));
    assert_eq!(workspace.jobs("--profile archive").len(), 1);
    assert_eq!(workspace.jobs("--route-state error"), []);
    workspace.refuses("jobs retry", job.id(), "has no failed route");
}

#[test]
fn a_webhook_that_reported_the_failure_reports_the_success_under_a_new_key() {
    for (script, tasks) in [("fault:4", 1), ("reject:201", 2)] {
        let (before, after) = (webhook(&[200]), webhook(&[200]));
        let report = format!("{}, content = 'routes[2].state'", calling(&after));
        let (_hub, workspace) = with_hub(script, &[&calling(&before), HUB, &report]);
        let job = workspace.start("orders move-in.xml").is("error");

        workspace.after_run(&workspace.act("retry", &job)).is("success");
        assert_eq!(bodies(&after), ["error", "success"]);
        assert_ne!(idempotency_keys(&after)[0], idempotency_keys(&after)[1]);
        assert_eq!((before.requests().len(), workspace.tasks("").len()), (1, tasks));
    }
}

#[test]
fn fail_stays_final_and_its_task_needs_force() {
    let (hub, workspace) = with_hub("fault:4", &[HUB, "type = 'fail', on_error = '1'", RESULT]);
    let job = workspace.start("orders move-in.xml").has_routes("error error skipped");
    workspace.refuses("jobs retry --force", job.id(), "ended by Fail");
    workspace.refuses("tasks retry", task_of(&job, 1), "--force");
    workspace.run("tasks retry --fault 4 --yes").says("ended by Fail");
    assert_eq!(workspace.task()["state"], "error");

    workspace.run(&format!("tasks retry --force {}", task_of(&job, 1))).exits(0);
    assert_eq!(workspace.after_run(&job), job);
    assert_eq!(hub.effects(), 1);
}

#[test]
fn after_an_on_error_edsn_route_a_retry_needs_force() {
    let (hub, workspace) = with_hub("fault:4", &[HUB, UNDO]);
    let job = workspace.start("orders move-in.xml").has_routes("error success");
    workspace.refuses("jobs retry", job.id(), "on-error route 2");
    workspace.refuses("tasks retry", task_of(&job, 1), "on-error route 2");

    workspace.after_run(&workspace.act("retry --force", &job)).is("success").has_routes("success success");
    assert_eq!(hub.effects(), 2);
}

#[test]
fn the_task_of_an_on_error_route_that_no_longer_applies_needs_force() {
    let (_hub, workspace) = with_hub("fault:4*2", &[HUB, UNDO]);
    let job = workspace.start("orders move-in.xml").has_routes("error error");
    workspace.after_run(&workspace.act("retry --force", &job)).has_routes("success skipped");
    workspace.refuses("tasks retry", task_of(&job, 2), "has since skipped that route");
}

#[test]
fn a_called_job_needs_force_once_its_caller_has_acted_on_the_failure() {
    // In one process, the called job's task in error would hold back the caller's.
    let (call, undo) = ("type = 'message', profile = 'hub', mode = 'synchronous'", "type = 'edsn', on_error = 1");
    let (_hub, workspace) = with_hub("fault:4", &[call, &format!("{undo}, process = 'undo'")]);
    workspace.write_profile("hub", routed(&["type = 'edsn', process = 'order'"]));
    workspace.start("orders move-in.xml").has_routes("error success");
    let called = workspace.jobs("--profile hub").remove(0);
    workspace.refuses("jobs retry", called.id(), "on-error route 2");
    workspace.refuses("tasks retry", task_of(&called, 1), "on-error route 2");
}

#[test]
fn mending_a_called_job_completes_its_caller() {
    for action in ["retry", "restart"] {
        let (hub, workspace) =
            with_hub("fault:4", &["type = 'message', profile = 'hub', mode = 'synchronous'", RESULT]);
        let job = workspace.write_profile("hub", routed(&[HUB])).start("orders move-in.xml").is("error");
        workspace.act(action, &workspace.jobs("--profile hub")[0]);
        workspace.after_run(&job).is("success").has_routes("success success");
        assert_eq!(hub.effects(), 1);
    }
}

#[test]
fn a_cancelled_task_that_may_have_taken_effect_is_replaced_only_by_force() {
    let (_hub, workspace) = with_hub("reset-after, fault:4*2", &[HUB, HUB]);
    let job = workspace.start("orders move-in.xml").has_routes("error error");
    workspace.run(&format!("tasks cancel {}", task_of(&job, 1))).exits(0);
    workspace.refuses("jobs retry", job.id(), "may have taken effect");
    workspace.refuses("tasks retry", task_of(&job, 2), "may have taken effect");
}

#[test]
fn a_task_in_error_holds_back_its_process_except_for_its_own_job() {
    let in_process = "type = 'edsn', process = 'one'";
    let (hub, workspace) = with_hub("delay:10ms, fault:4", &[in_process, in_process, in_process]);
    workspace.write_profile("other", routed(&[in_process]));
    let first = workspace.start("orders move-in.xml").has_routes("success error success");
    let second = workspace.after_run(&workspace.enqueue("other move-in.xml")).is("running");
    assert_eq!(hub.requests().len(), 3);

    workspace.act("retry", &first);
    workspace.after_run(&second).is("success");
}

#[test]
fn a_retry_frees_the_job_that_has_the_turn_and_is_held_back_by_the_failed_task() {
    let (hub, workspace) = with_hub("fault:4", &[]);
    workspace.write_profile("orders", format!("order_by = '1'\n{}", routed(&["type = 'edsn', process = 'one'"])));
    let first = workspace.start("orders move-in.xml").is("error");
    workspace.write("second.xml", documents::move_in("second"));
    let second = workspace.after_run(&workspace.enqueue("orders second.xml")).is("running");

    workspace.after_run(&workspace.act("retry", &first)).is("success");
    workspace.now(&second).is("success");
    assert_eq!(hub.effects(), 2);
}

#[test]
fn a_test_job_never_reaches_the_real_hub_whatever_is_done_to_it() {
    let (hub, workspace) = with_hub("ok", &[HUB, "type = 'message', profile = 'hub'"]);
    let test_hub = crate::support::Hub::start("fault:4");
    workspace.configure(&format!("hub.test_url = '{}'", test_hub.url())).write_profile("hub", routed(&[HUB]));
    let _served = workspace.serve();
    let job = workspace.start("orders move-in.xml --test").is("error");
    workspace.once_ended(&workspace.act("retry", &job)).is("success");
    wait_until("the called job", || test_hub.effects() == 2);
    workspace.act("restart --force", &job);
    wait_until("the new job and the one that it calls", || test_hub.effects() == 4);
    assert_eq!(hub.requests().len(), 0);
}
