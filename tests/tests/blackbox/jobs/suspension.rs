//! Suspended and inactive profiles.

use super::operator::{Operator, routed, with_hub, without_hub};
use super::reload::version;
use crate::support::{Workspace, wait_until};

fn suspended(profile: &str) -> Workspace {
    let workspace = without_hub();
    workspace.write_profile("orders", profile).run("profiles suspend orders --reason maintenance").exits(0);
    workspace
}

#[test]
fn each_input_follows_the_state_of_its_profile() {
    let workspace = without_hub();
    for (state, setting) in [("active", ""), ("suspended", ""), ("inactive", "active = false")] {
        let folder = format!("'folder', path = 'in/{state}', settle = '20ms'");
        for (input, kind) in [
            ("http", "'http'"),
            ("message", "'message'"),
            ("folder", &folder),
            ("schedule", "'schedule', cron = '* * * * * *'"),
        ] {
            let name = format!("{state}-{input}");
            workspace.write_profile(&name, format!("{setting}\ninput = {{ type = {kind} }}"));
            if state == "suspended" {
                workspace.run(&format!("profiles suspend {name}")).exits(0);
            }
        }
        workspace.write_profile(state, routed(&[&format!("type = 'message', profile = '{state}-message'")]));
        workspace.write(&format!("in/{state}/order.json"), "{}");
    }
    let served = workspace.serve();
    for (state, status, route) in
        [("active", 202, "success"), ("suspended", 202, "success"), ("inactive", 409, "error")]
    {
        served.post(&format!("/v1/profiles/{state}-http/jobs"), "{}").is(status);
        workspace.start(&format!("{state} order.json")).has_routes(route);
    }
    // By then the others have had their chance too.
    wait_until("three turns of the schedule", || {
        workspace.jobs("--profile active-schedule --state success").len() >= 3
    });
    for input in ["http", "message", "folder"] {
        for (state, outcome) in [("active", "success"), ("suspended", "suspended")] {
            workspace.wait_for_job(|job| job["profile"] == format!("{state}-{input}") && job["state"] == outcome);
        }
        assert_eq!(workspace.jobs(&format!("--profile inactive-{input}")), []);
    }
    for state in ["suspended", "inactive"] {
        assert_eq!(workspace.jobs(&format!("--profile {state}-schedule")), []);
    }

    workspace.run("profiles activate inactive-folder").exits(0);
    workspace.run("profiles unsuspend suspended-schedule").exits(0);
    for profile in ["inactive-folder", "suspended-schedule"] {
        workspace.wait_for_job(|job| job["profile"] == profile);
    }
    workspace.run("profiles deactivate active-http").exits(0);
    served.post("/v1/profiles/active-http/jobs", "{}").is(409).says("inactive");
}

#[test]
fn a_running_job_finishes_during_a_suspension() {
    let (hub, workspace) = with_hub("down:10m", &["type = 'edsn'", "type = 'file', path = 'out'"]);
    let _served = workspace.serve();
    let running = workspace.enqueue("orders move-in.xml");
    workspace.wait_for_job(|job| job["state"] == "running");
    workspace.run("profiles suspend orders").exits(0);
    let queued = workspace.start("orders move-in.xml");

    hub.set_script("ok");
    workspace.once_ended(&running).has_routes("success success");
    workspace.now(&queued).is("suspended");
}

#[test]
fn a_removed_job_does_not_run_and_rejoins_the_queue_when_restarted() {
    let workspace = suspended("");
    let [kept, during, after] = [(); 3].map(|()| workspace.start("orders order.json").is("suspended"));
    let [during, after] = [during, after].map(|job| workspace.act("remove", &job).is("removed"));
    let rejoined = workspace.act("restart", &during).is("suspended");
    assert_eq!(workspace.profile("orders")["queued"], 2);
    workspace.run("run").exits(3).says("2 jobs not finished");

    workspace.run("profiles unsuspend orders").exits(0);
    workspace.after_run(&rejoined).is("success");
    workspace.now(&after).is("removed");
    workspace.refuses("jobs remove", kept.id(), "is success");
    workspace.after_run(&workspace.act("restart", &after)).is("success");
}

#[test]
fn with_error_when_suspended_the_input_is_kept_as_a_failed_job() {
    let workspace = suspended("error_when_suspended = true");
    let job = workspace.run("jobs start orders order.json --json").exits(1).says("is suspended").job().is("error");
    assert_eq!(workspace.run(&format!("jobs show --input {}", job.id())).stdout, workspace.read("order.json"));
    workspace.act("restart", &job).is("suspended");
}

#[test]
fn a_synchronous_call_to_a_suspended_profile_fails_and_queues_nothing() {
    let workspace = suspended("");
    workspace.write_profile("caller", routed(&["type = 'message', profile = 'orders', mode = 'synchronous'"]));
    let job = workspace.start("caller order.json").is("error").has_routes("error");
    assert_eq!(workspace.jobs("--profile orders"), []);

    workspace.run("profiles unsuspend orders").exits(0);
    workspace.after_run(&workspace.act("retry", &job)).is("success");
}

#[test]
fn a_suspension_has_a_reason_and_may_have_a_start_and_an_end() {
    let workspace = suspended(&version("old"));
    workspace.run("profiles list").says("suspended").says("maintenance");
    workspace.refuses("profiles suspend --from 1h", "orders", "is suspended now");
    workspace.run("profiles unsuspend orders").exits(0);
    workspace.refuses("profiles suspend --from 2h --until yesterday", "orders", "end before it begins");
    workspace.run("profiles suspend orders --from 1h --until 2h").exits(0);
    workspace.start("orders").is("success");

    let _served = workspace.serve();
    workspace.run("profiles suspend orders --from 500ms").exits(0);
    wait_until("the start", || workspace.profile("orders")["state"] == "suspended");
    let job = workspace.write_profile("orders", version("new")).start("orders").is("suspended");
    workspace.run("profiles suspend orders --until 2s").exits(0);
    assert_eq!(workspace.read(&format!("out/{}", workspace.once_ended(&job).id())), "new");
}

#[test]
fn a_mapping_can_suspend_profiles_unless_the_job_is_a_test() {
    for (call, ends, states) in [
        ("suspend_profile()", "error", ["suspended", "active", "suspended"]),
        ("set_suspended('other', true)", "success", ["active", "suspended", "suspended"]),
        ("set_suspended('orders', false)", "success", ["active"; 3]),
    ] {
        let workspace = suspended("");
        workspace.write_profile("own", format!("[[mapping]]\ndo = \"{call}\"")).write_profile("other", "");
        let current = || ["own", "other", "orders"].map(|name| workspace.profile(name)["state"].clone());
        let test = workspace.start("own --test").is(ends);
        assert!(test["notes"][0].to_string().contains("a real job would have"), "{test}");
        assert_eq!(current(), ["active", "active", "suspended"]);

        let queued = workspace.start("orders");
        workspace.start("own").is(ends);
        assert_eq!(current(), states);
        workspace.after_run(&queued).is(if states[2] == "active" { "success" } else { "suspended" });
    }
}

#[test]
fn an_edit_waits_for_the_end_of_the_suspension_and_comes_before_the_queue() {
    let workspace = suspended(&version("old"));
    let (job, old) = (workspace.start("orders"), workspace.profile("orders")["version"].clone());
    std::fs::remove_file(workspace.path("profiles/orders.toml")).unwrap();
    workspace.run("profiles reload").exits(0).says("not applied while it is suspended");
    let served = workspace.write_profile("orders", version("new")).serve();
    served.process.wait_for_log("not applied while it is suspended");
    assert_eq!(workspace.profile("orders")["version"], old);

    workspace.run("profiles unsuspend orders").exits(0);
    assert_eq!(workspace.read(&format!("out/{}", workspace.once_ended(&job).id())), "new");
}

#[test]
fn the_queue_of_a_deleted_profile_is_kept_until_the_file_is_back() {
    let workspace = suspended("");
    let job = workspace.start("orders");
    std::fs::remove_file(workspace.path("profiles/orders.toml")).unwrap();
    workspace.run("profiles unsuspend orders").exits(0);
    assert!(workspace.after_run(&job).is("queued")["held"].to_string().contains("file is gone"));
    workspace.write_profile("orders", "").after_run(&job).is("success");
}
