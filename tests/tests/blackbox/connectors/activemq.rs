//! Debian's ActiveMQ, fed by a Java JMS producer.

use super::brokers::Broker;
use super::{PASSWORD, wait_for_port, write_certificates};
use crate::support::postgres::free_port;
use crate::support::{Process, Program, Workspace};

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
        self.server = Some(Program::new("java", &self.folder.path(""), &start).spawn());
        self.ports.into_iter().for_each(wait_for_port);
    }

    fn client(&self, messages: &[String]) -> usize {
        let arguments = format!("-cp {HOME}/lib/*:. Client tcp://127.0.0.1:{} office", self.ports[0]);
        let client = Program::new("java", &self.folder.path(""), &arguments).arg(PASSWORD).stdin(&messages.join("\n"));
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
        self.client(&messages);
    }

    fn depth(&self) -> usize {
        self.client(&[])
    }

    fn input(&self) -> String {
        format!("type = 'jms'\nurl = 'stomp+ssl://office@127.0.0.1:{}'", self.ports[1])
    }

    fn folder(&self) -> &Workspace {
        &self.folder
    }
}
