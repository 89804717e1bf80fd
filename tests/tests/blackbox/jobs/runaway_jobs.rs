//! No job can keep the gateway from running.

use std::time::Duration;

use wiremock::ResponseTemplate;

use super::bench::{Bench, assert_holds, routes};
use super::operator::{Operator, calling, idempotency_keys};
use crate::support::{Mock, wait_until};

#[test]
fn a_template_that_nests_or_hoards_fails_its_job_only() {
    let (bench, route) = (Bench::new(), routes(&["type = 'file', path = 'out', template = 'a.txt'"]));
    let nesting = "{% set ns = namespace(all=[]) %}{% for row in input %}{% set ns.all = [ns.all, row] %}{% endfor %}";
    let hoarding = format!("{{% set all %}}{{% for row in input %}}{}{{% endfor %}}{{% endset %}}", "x".repeat(5000));
    for (template, cause) in [(nesting, "nests deeper"), (&hoarding, "limit of 16 MiB")] {
        let served = bench.write("profiles/a.txt", template).write_profile("main", &route).serve();
        let job = served.post("/v1/profiles/main/jobs?wait=1m", format!("[{}0]", "0,".repeat(60_000))).is(200).job();
        assert_holds(&job.is("error")["error"], cause);
    }
}

#[test]
fn a_job_that_was_running_at_four_crashes_is_set_aside_and_can_be_retried() {
    let mut answers = vec![ResponseTemplate::new(200).set_delay(Duration::from_secs(3600)); 4];
    answers.push(ResponseTemplate::new(200));
    let (bench, mock) = (Bench::new(), Mock::answering(answers));
    bench.write_profile("main", routes(&[calling(&mock) + ", timeout = '1h'"]));
    let job = bench.enqueue("main");
    for calls in 1..=4 {
        let served = bench.serve();
        wait_until("the call", || mock.requests().len() == calls);
        served.process.kill();
    }
    let _served = bench.serve();
    assert_holds(&bench.once_ended(&job).is("error")["error"], "set aside");

    bench.act("retry", &job);
    bench.once_ended(&job).is("success");
    assert_eq!(idempotency_keys(&mock), vec![idempotency_keys(&mock)[0].clone(); 5]);
}
