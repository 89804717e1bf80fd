//! What the gateway adds to a call, at a steady rate.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::Instant;

use crate::figures::{compare, peak_megabytes, show};
use crate::gateway::{Gateway, TASKS};
use crate::nginx::Nginx;
use crate::support::block_on;
use crate::{load, peers};

const PER_SECOND: u32 = 500;

pub fn run() {
    let hub = &Nginx::hub();
    let through_gateway = || {
        let gateway = Gateway::on_sqlite(hub);
        p99(&format!("{}{TASKS}?wait=10s", gateway.served.url))
    };
    let [through, direct] =
        compare("ms", [("p99 through the gateway", &through_gateway), ("p99 straight to the hub", &|| p99(&hub.url))]);
    show(through - direct, "ms added");

    let idle = Gateway::on_sqlite(hub);
    std::thread::sleep(Duration::from_secs(3));
    show(peak_megabytes(&idle.served.process), "MB when idle");
}

/// Calls start on time however slow the earlier ones are, and count from that time.
fn p99(url: &str) -> f64 {
    let (client, message, start) = (peers::client(), load::message(), Instant::now());
    let mut times = block_on(async {
        let calls = (0..PER_SECOND * 8).map(|number| {
            let request = client.post(url).body(message.replace("order-1001", &number.to_string()));
            let due = start + Duration::from_millis(200) + Duration::from_secs(1) * number / PER_SECOND;
            tokio::spawn(async move {
                tokio::time::sleep_until(due).await;
                let response = request.send().await.unwrap();
                assert!(response.status() == 200 && response.text().await.unwrap().contains("MoveInResponse"));
                due.elapsed()
            })
        });
        try_join_all(calls).await.unwrap()
    });
    times.sort();
    times[times.len() * 99 / 100].as_secs_f64() * 1e3
}
