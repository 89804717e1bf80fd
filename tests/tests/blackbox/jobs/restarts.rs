//! Restarting a job.

use super::operator::{Operator, routed, with_hub};
use super::recovery::HUB;

#[test]
fn a_restart_makes_a_linked_job_from_the_stored_input_and_cancels_the_old_task() {
    let (hub, workspace) = with_hub("fault:4", &[HUB]);
    let old = workspace.start("orders move-in.xml").is("error");
    let marker = "type = 'file', path = 'restarted', content = 'job.restarted'";
    workspace.write("move-in.xml", "gone").write_profile("orders", routed(&[HUB, marker]));

    let new = workspace.after_run(&workspace.act("restart", &old)).is("success");
    assert_eq!((&new["restarted_from"], &workspace.now(&old)["restarted_as"]), (&old["id"], &new["id"]));
    assert_eq!((workspace.tasks("--state cancelled").len(), hub.effects()), (1, 1));
    assert_eq!(workspace.read("restarted"), "true");
    workspace.refuses("jobs retry --force", old.id(), "was restarted as");
    workspace.refuses("jobs restart --force", old.id(), "was already restarted");
}

#[test]
fn a_restart_needs_force_when_a_task_was_ready_is_in_doubt_or_is_marked() {
    for (script, profile, why) in [
        ("ok", "orders", "which took effect"),
        ("reset-after, fault:4", "orders", "may have taken effect"),
        ("reset-after, fault:3, fault:4", "orders", "possible duplicate"),
        ("ok", "caller", "which took effect"),
    ] {
        let (hub, workspace) = with_hub(script, &[HUB]);
        workspace.write_profile("caller", routed(&["type = 'message', profile = 'orders'"]));
        let job = workspace.after_run(&workspace.enqueue(&format!("{profile} move-in.xml")));
        workspace.refuses("jobs restart", job.id(), why);
        workspace.after_run(&workspace.act("restart --force", &job)).is("success");
        assert_eq!(hub.effects(), 2, "{script}");
    }
}

#[test]
fn restarting_a_job_that_waits_for_the_hub_breaks_it_off() {
    let (hub, workspace) = with_hub("down:10m", &[HUB]);
    let old = workspace.enqueue("orders move-in.xml");
    let running = workspace.configure("hub.retry = { first = '10m', max = '10m' }").spawn("run");
    workspace.wait_for_task(|task| task.outcomes().len() == 1);
    running.kill();

    let new = workspace.act("restart", &old);
    workspace.now(&old).is("error").has_routes("skipped");
    assert_eq!(workspace.task()["state"], "cancelled");
    assert_eq!((hub.effects(), &new["state"]), (0, &"queued".into()));
}

#[test]
fn a_called_job_is_not_retried_after_its_caller_was_restarted() {
    let (_hub, workspace) = with_hub("fault:4", &["type = 'message', profile = 'hub'"]);
    let job = workspace.after_run(&workspace.write_profile("hub", routed(&[HUB])).enqueue("orders move-in.xml"));
    let called = workspace.jobs("--profile hub").remove(0).is("error");
    workspace.act("restart", &job);
    workspace.refuses("jobs retry", called.id(), "was restarted as");
}

#[test]
fn a_caller_goes_on_with_the_restart_of_the_job_that_it_called() {
    let (hub, workspace) = with_hub("ok", &["type = 'message', profile = 'hub'"]);
    workspace.write_profile("hub", format!("error_when_suspended = true\n{}", routed(&[HUB])));
    workspace.run("profiles suspend hub").exits(0);
    let job = workspace.start("orders move-in.xml").is("error");
    workspace.run("profiles unsuspend hub").exits(0);
    workspace.act("restart", &workspace.jobs("--profile hub")[0]);

    workspace.after_run(&workspace.act("retry", &job)).is("success");
    assert_eq!(hub.effects(), 1);
    workspace.refuses("jobs restart", job.id(), "which took effect");
}
