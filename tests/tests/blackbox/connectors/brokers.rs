//! What holds for both brokers.

use edsn_simulator::Authority;

use super::activemq::ActiveMq;
use super::rabbitmq::RabbitMq;
use super::{PASSWORD, serve, wait_for_problem, without_hub};
use crate::support::{Served, Workspace, heavy_turn, wait_until};

/// A broker with the queue `orders`, and the user `office`.
pub trait Broker {
    fn start() -> Self;
    fn restart(&mut self);
    /// Each message gets an ID, and is on disk when this returns.
    fn publish(&self, messages: Vec<String>);
    fn depth(&self) -> usize;
    /// What only this kind of broker can do.
    fn examine_own_edges(&self);
    /// The `type` and `url` of an input, which has TLS.
    fn input(&self) -> String;
    /// It holds `ca.pem`.
    fn folder(&self) -> &Workspace;
}

#[test]
#[ignore = "needs RabbitMQ 4 at TEST_RABBITMQ"]
fn amqp() {
    examine::<RabbitMq>();
}

#[test]
#[ignore = "needs ActiveMQ and a JDK"]
fn jms() {
    examine::<ActiveMq>();
}

/// A broker takes long to start, so one serves all parts.
fn examine<B: Broker>() {
    let _turn = heavy_turn();
    let mut broker = B::start();
    trouble_is_reported_without_the_password(&broker);
    messages_stay_on_the_broker_during_a_suspension(&broker);
    broker.examine_own_edges();
    kills_and_a_restart_lose_and_double_nothing(&mut broker);
}

pub fn workspace(broker: &impl Broker, ca: &str) -> Workspace {
    let workspace = without_hub();
    let input = format!("[input]\n{}\nqueue = 'orders'\npassword_env = 'PASSWORD'\n{ca}\n", broker.input());
    let output = "[dictionary]\nname = { type = 'string', output = true }\n[[mapping]]\nset = { name = 'input.name' }";
    workspace.write("ca.pem", broker.folder().read("ca.pem")).write_profile("orders", input + output);
    workspace
}

pub fn names(workspace: &Workspace) -> Vec<String> {
    workspace.jobs("--state success").iter().map(|job| job["dictionary"]["name"].as_str().unwrap().to_owned()).collect()
}

pub fn order(number: usize) -> String {
    format!(r#"{{"name": "{number:04}"}}"#)
}

fn trouble_is_reported_without_the_password(broker: &impl Broker) {
    let unverified = workspace(broker, "");
    wait_for_problem(&serve(&unverified, PASSWORD), "certificate");

    // The machine trusts the broker's authority, but `ca` names another.
    let other = workspace(broker, "ca = 'other/ca.pem'");
    other.write("other/ca.pem", Authority::generate().unwrap().identity().certificate_pem());
    let trusting =
        other.gateway("serve").env("PASSWORD", PASSWORD).env("SSL_CERT_FILE", other.path("ca.pem").to_str().unwrap());
    wait_for_problem(&Served::start(trusting), "certificate");

    let workspace = workspace(broker, "ca = 'ca.pem'");
    let served = serve(&workspace, "wrong-secret");
    let problem = wait_for_problem(&served, "refuse");
    workspace.run("profiles list").exits(0).says(&problem).never_says("wrong-secret");
    assert!(!served.process.log().contains("wrong-secret"));
}

fn messages_stay_on_the_broker_during_a_suspension(broker: &impl Broker) {
    let workspace = workspace(broker, "ca = 'ca.pem'");
    let served = serve(&workspace, PASSWORD);
    broker.publish(vec![
        "<?xml version='1.0' encoding='UTF-16'?><order><name>Ané</name></order>".into(),
        "{ broken".into(),
        order(0),
    ]);
    served.wait_for_jobs("success", 2);
    assert_eq!(names(&workspace), ["Ané", "0000"]);
    let failed = workspace.run("jobs list --state error --json").job();
    assert_eq!(workspace.run(&format!("jobs show {} --input", failed.id())).stdout, "{ broken");

    workspace.run("profiles suspend orders").exits(0);
    broker.publish((1..=50).map(order).collect());
    wait_until("all to be on the broker", || broker.depth() == 50);
    assert_eq!(served.count("jobs/count"), 3);
    workspace.run("profiles unsuspend orders").exits(0);
    served.wait_for_jobs("success", 52);
    assert!(names(&workspace)[1..].iter().cloned().eq((0..=50).map(|number| format!("{number:04}"))));
    wait_until("all to be acknowledged", || broker.depth() == 0);
    assert!(!served.process.log().contains(PASSWORD) && !served.process.log().contains("Ané"));
}

fn kills_and_a_restart_lose_and_double_nothing(broker: &mut impl Broker) {
    const COUNT: usize = 5000;
    let workspace = workspace(broker, "ca = 'ca.pem'");
    broker.publish((0..COUNT).map(order).collect());
    let start = || Served::start(workspace.gateway("serve").env("PASSWORD", PASSWORD));
    for round in 1..=5 {
        let served = start();
        served.wait_for_jobs("success", round * COUNT / 12);
        served.process.kill();
    }
    let served = start();
    served.wait_for_jobs("success", COUNT / 2);
    broker.restart();
    served.wait_for_jobs("success", COUNT);
    wait_until("all to be acknowledged", || broker.depth() == 0);
    served.process.wait_for_log("its input works again");
    let mut names = names(&workspace);
    names.sort();
    assert!(names.into_iter().eq((0..COUNT).map(|number| format!("{number:04}"))));
    assert_eq!(served.count("jobs/count"), COUNT);
}
