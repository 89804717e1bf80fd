//! Debian's ActiveMQ, fed by a Java JMS producer.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use super::brokers::{Broker, order, workspace};
use super::{PASSWORD, serve, without_hub, write_certificates};
use crate::support::postgres::free_port;
use crate::support::{Process, Program, Workspace, wait_until};

const HOME: &str = "/usr/share/activemq";

pub struct ActiveMq {
    server: Option<Process>,
    /// OpenWire, and STOMP over TLS.
    ports: [u16; 2],
    folder: Workspace,
}

impl ActiveMq {
    fn resume(&mut self) {
        let keys = "-Djavax.net.ssl.keyStore=server.p12 -Djavax.net.ssl.keyStorePassword=server";
        let start = format!(
            "{keys} -Dactivemq.home={HOME} -Dactivemq.base=. -jar {HOME}/bin/activemq.jar start xbean:file:broker.xml"
        );
        let server = Program::new("java", &self.folder.path(""), &start).spawn();
        self.server = Some(self.ports.into_iter().fold(server, Process::listening_on));
    }

    fn client(&self, messages: &[String], measured: &str) -> usize {
        let arguments = format!("-cp {HOME}/lib/*:. Client tcp://127.0.0.1:{} office", self.ports[0]);
        let client = Program::new("java", &self.folder.path(""), &arguments)
            .arg(PASSWORD)
            .arg(measured)
            .stdin(&messages.join("\n"));
        client.run().exits(0).stdout.trim().parse().unwrap()
    }
}

impl Broker for ActiveMq {
    fn start() -> Self {
        let (folder, ports) = (Workspace::empty(), [(); 2].map(|()| free_port()));
        write_certificates(&folder);
        let (beans, core, [openwire, stomp]) =
            ("http://www.springframework.org/schema/beans", "http://activemq.apache.org/schema/core", ports);
        let configuration = format!(
            "<beans xmlns='{beans}' xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance'
                    xsi:schemaLocation='{beans} {beans}/spring-beans-2.0.xsd {core} {core}/activemq-core.xsd'>
               <broker xmlns='{core}' useJmx='false' dataDirectory='data'>
                 <plugins><simpleAuthenticationPlugin><users>
                   <authenticationUser username='office' password='{PASSWORD}' groups='all'/>
                 </users></simpleAuthenticationPlugin></plugins>
                 <transportConnectors>
                   <transportConnector uri='tcp://127.0.0.1:{openwire}'/>
                   <transportConnector uri='stomp+ssl://127.0.0.1:{stomp}'/>
                 </transportConnectors>
               </broker>
             </beans>"
        );
        folder.write("broker.xml", configuration);
        let javac = Program::new("javac", &folder.path(""), &format!("-cp {HOME}/lib/* -d ."));
        javac.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/java/Client.java")).run().exits(0);
        let mut broker = Self { server: None, ports, folder };
        broker.resume();
        broker
    }

    fn restart(&mut self) {
        self.server.take().unwrap().kill();
        self.resume();
    }

    fn publish(&self, messages: Vec<String>) {
        self.client(&messages, "orders");
    }

    fn depth(&self) -> usize {
        self.client(&[], "orders")
    }

    fn examine_own_edges(&self) {
        let workspace = workspace(self, "ca = 'ca.pem'");
        let served = serve(&workspace, PASSWORD);
        self.publish(vec!["map".into(), order(1)]);
        served.wait_for_jobs("success", 1);
        workspace.run("jobs list --state error --json").says("dead letters");
        wait_until("the map among the dead letters", || self.client(&[], "ActiveMQ.DLQ") == 1);
    }

    fn input(&self) -> String {
        format!("type = 'jms'\nurl = 'stomp+ssl://office@127.0.0.1:{}'", self.ports[1])
    }

    fn folder(&self) -> &Workspace {
        &self.folder
    }
}

/// ActiveMQ forgives an escaped password, but the protocol and other brokers do not.
#[test]
fn the_password_goes_out_as_it_is() {
    let (workspace, listener) = (without_hub(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("stomp://office@{}", listener.local_addr().unwrap());
    workspace.write_profile(
        "orders",
        format!("[input]\ntype = 'jms'\nurl = '{url}'\nqueue = 'q'\npassword_env = 'PASSWORD'"),
    );
    let _served = serve(&workspace, "a:b\\c");
    let mut lines = BufReader::new(listener.accept().unwrap().0).lines().map(Result::unwrap);
    assert_eq!(lines.find(|line| line.starts_with("passcode")).unwrap(), "passcode:a:b\\c");
}
