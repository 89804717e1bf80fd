//! Where RabbitMQ would drop or double a message for a careless consumer.

use lapin::BasicProperties;

use super::brokers::{names, order, workspace};
use super::rabbitmq::RabbitMq;
use super::{PASSWORD, serve};
use crate::support::postgres::Postgres;
use crate::support::{Served, Workspace, wait_until};

pub fn examine(broker: &RabbitMq) {
    deliveries_are_held_while_the_store_is_away(broker);
    for kind in ["classic", "quorum"] {
        properties_that_are_not_utf8_block_nothing(broker, &format!("{kind}-mangled"));
        messages_without_an_id_make_one_job_each_across_crashes(broker, &format!("{kind}-anonymous"));
    }
}

fn reading(broker: &RabbitMq, queue: &str) -> Workspace {
    broker.publish_to(queue, Vec::new());
    let workspace = workspace(broker, "ca = 'ca.pem'");
    workspace
        .write_profile("orders", workspace.read("profiles/orders.toml").replace("'orders'", &format!("'{queue}'")));
    workspace
}

fn identified(number: usize) -> (BasicProperties, String) {
    (BasicProperties::default().with_message_id(number.to_string().into()), order(number))
}

fn deliveries_are_held_while_the_store_is_away(broker: &RabbitMq) {
    let (workspace, mut store) = (reading(broker, "quorum-strict"), Postgres::start());
    let served = serve(workspace.store_at(&store.url()), PASSWORD);
    broker.publish_to("quorum-strict", vec![identified(0)]);
    served.wait_for_jobs("success", 1);

    store.crash();
    broker.publish_to("quorum-strict", (1..=40).map(identified).collect());
    served.process.wait_for_log("its input fails");
    // Long enough for a consumer that lets go to do so more often than this queue allows.
    std::thread::sleep(std::time::Duration::from_secs(8));
    store.resume("");
    served.process.wait_for_log("its input works again");
    served.wait_for_jobs("success", 41);
}

fn properties_that_are_not_utf8_block_nothing(broker: &RabbitMq, queue: &str) {
    let workspace = reading(broker, queue);
    broker.publish_mangled(queue, &order(0));
    broker.publish_to(queue, (1..=2).map(identified).collect());
    serve(&workspace, PASSWORD).wait_for_jobs("success", 3);
    assert_eq!(names(&workspace), ["0000", "0001", "0002"]);
    assert_eq!(workspace.jobs("")[0]["source"], "%FF~~");
}

/// Each content comes twice, so that recognising too much shows as well.
fn messages_without_an_id_make_one_job_each_across_crashes(broker: &RabbitMq, queue: &str) {
    const COUNT: usize = 1200;
    let workspace = reading(broker, queue);
    broker.publish_to(queue, (0..COUNT).map(|number| (BasicProperties::default(), order(number / 2))).collect());
    let start = || Served::start(workspace.gateway("serve").env("PASSWORD", PASSWORD));
    for round in 1..=8 {
        let served = start();
        wait_until("progress", || served.count("jobs/count") >= round * COUNT / 10);
        served.process.kill();
    }
    let served = start();
    wait_until("an empty queue", || broker.depth_of(queue) == 0);
    broker.publish_to(queue, vec![identified(COUNT)]);
    workspace.wait_for_job(|job| job["source"] == COUNT.to_string().as_str());
    served.wait_for_jobs("success", served.count("jobs/count"));
    let expected: Vec<_> =
        (0..COUNT).map(|number| number / 2).chain([COUNT]).map(|name| format!("{name:04}")).collect();
    let mut names = names(&workspace);
    names.sort();
    assert!(names == expected, "{queue}: {} jobs", names.len());
}
