//! `kill -9` and SIGTERM in the middle of a job.

use std::collections::HashMap;
use std::time::Duration;

use wiremock::ResponseTemplate;

use super::operator::{Operator, calling, idempotency_keys, webhook, with_hub};
use crate::support::{Mock, wait_until};

fn slow_at_first(delay: Duration) -> Mock {
    Mock::answering([ResponseTemplate::new(200).set_delay(delay), ResponseTemplate::new(200)])
}

#[test]
fn a_kill_repeats_only_the_unfinished_route_under_the_same_key() {
    let (first, last) = (webhook(&[200]), slow_at_first(Duration::from_secs(600)));
    let message = "type = 'message', profile = 'archive'";
    let (hub, workspace) = with_hub("ok", &["type = 'edsn'", message, &calling(&first), &calling(&last)]);
    let served = workspace.configure("lease = '1s'").write_profile("archive", "").serve();
    let job = workspace.enqueue("orders move-in.xml");
    wait_until("the last route", || last.requests().len() == 1);
    served.process.kill();

    workspace.after_run(&job).is("success");
    assert_eq!((hub.effects(), workspace.jobs("--profile archive").len(), first.requests().len()), (1, 1, 1));
    assert!(matches!(&idempotency_keys(&last)[..], [key, again] if key == again));
}

#[test]
fn jobs_that_are_killed_again_and_again_never_go_back_to_a_finished_route() {
    const JOBS: usize = 60;
    let webhook = Mock::answering([ResponseTemplate::new(200).set_delay(Duration::from_millis(10))]);
    let call = calling(&webhook);
    let (hub, workspace) = with_hub("ok", &[&call, &call, "type = 'edsn'", &call]);
    workspace.configure("lease = '1s'").write_move_ins("in", JOBS);
    // A third kill in a row may set a job aside.
    for (jobs, kills) in [(0..JOBS / 2, [5, 40]), (JOBS / 2..JOBS, [25, 65])] {
        jobs.for_each(|index| _ = workspace.enqueue(&format!("orders in/{index:03}.xml")));
        let earlier = webhook.requests().len();
        for calls in kills {
            let working = workspace.spawn("run");
            wait_until("more calls", || webhook.requests().len() >= earlier + calls);
            working.kill();
        }
        workspace.run("run").exits(0);
    }

    let mut routes: HashMap<String, Vec<String>> = HashMap::new();
    for key in idempotency_keys(&webhook) {
        let (job, route) = key.split_once('-').unwrap();
        routes.entry(job.to_owned()).or_default().push(route.to_owned());
    }
    assert_eq!((routes.len(), hub.effects(), workspace.jobs("--state success").len()), (JOBS, JOBS, JOBS));
    for mut calls in routes.into_values() {
        calls.dedup();
        assert_eq!(calls, ["1-0", "2-0", "4-0"]);
    }
}

#[cfg(unix)]
#[test]
fn sigterm_lets_a_route_end_within_the_grace_and_starts_no_other() {
    for (delay, grace, routes, calls) in [(2, "1m", "success running", 1), (600, "200ms", "running pending", 2)] {
        let (first, second) = (slow_at_first(Duration::from_secs(delay)), webhook(&[200]));
        let (_hub, workspace) = with_hub("ok", &[&calling(&first), &calling(&second)]);
        // The lease is so long that only releasing it lets the next run in.
        let job = workspace.configure(&format!("stop_grace = '{grace}'\nlease = '10m'")).enqueue("orders");
        let served = workspace.serve();
        wait_until("the first route", || first.requests().len() == 1);
        served.process.stop_with(rustix::process::Signal::TERM).exits(0);
        workspace.now(&job).has_routes(routes);
        assert_eq!(second.requests().len(), 0);

        workspace.after_run(&job).is("success");
        assert_eq!((first.requests().len(), second.requests().len()), (calls, 1));
    }
}
