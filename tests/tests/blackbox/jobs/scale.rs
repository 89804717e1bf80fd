//! Long queues.

use jiff::Timestamp;

use super::operator::{calling, idempotency_keys, routed, webhook, without_hub};
use crate::support::{Job, heavy_turn, size};

const JOBS: &str = "/v1/profiles/orders/jobs";

#[test]
#[ignore = "runs thousands of jobs"]
fn a_long_queue_survives_a_kill_and_each_job_runs_once_oldest_first() {
    let count = size(2500, 10_000);
    let _turn = heavy_turn();
    let (workspace, webhook) = (without_hub(), webhook(&[200]));
    let served = workspace.write_profile("orders", routed(&[&calling(&webhook)])).serve();
    workspace.run("profiles suspend orders").exits(0);
    let mut accepted = served.post_all(JOBS, (0..count).map(|number| format!("[{number}]")));
    served.process.kill();
    accepted.sort();

    let served = workspace.serve();
    assert_eq!(served.get("/v1/jobs/count?state=suspended")["count"], count);
    workspace.run("profiles unsuspend orders").exits(0);
    served.wait_for_jobs("success", count);

    let mut keys = idempotency_keys(&webhook);
    keys.sort();
    assert!(keys.iter().map(|key| key.split_once('-').unwrap().0).eq(&accepted), "{} calls", keys.len());
    let times =
        |job: &Job| ["created_at", "started_at"].map(|name| job[name].as_str().unwrap().parse::<Timestamp>().unwrap());
    let mut times: Vec<_> = workspace.jobs("").iter().map(times).collect();
    times.sort();
    assert!(times.is_sorted_by_key(|[_, started]| started));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "runs thousands of jobs"]
fn jobs_that_wait_for_the_hub_cost_no_thread_and_little_memory() {
    use crate::support::documents::move_in;
    let count = size(10_000, 100_000);
    let _turn = heavy_turn();
    let (_hub, workspace) = super::operator::with_hub("down:1h", &["type = 'edsn'"]);
    let served = workspace.configure("hub.retry = { first = '1s', max = '10s' }").serve();
    let peaks = [0..count / 2, count / 2..count].map(|numbers| {
        served.post_all(JOBS, numbers.clone().map(|number| move_in(&number.to_string())));
        served.wait_for_jobs("running", numbers.end);
        served.process.status_figure("VmHWM")
    });
    let threads = served.process.status_figure("Threads");
    let figures = format!("{count} jobs: {threads} threads, {peaks:?} kB halfway and at the end");
    println!("{figures}");
    // A smaller run must show no growth that would break the limit at the full size.
    let at_full_size =
        peaks[1] + (peaks[1] - peaks[0]) * 100_000usize.saturating_sub(count) as u64 / (count as u64 / 2);
    let cores = std::thread::available_parallelism().unwrap().get() as u64;
    assert!(threads < 100 + cores && at_full_size < 150_000, "{figures}");
}
