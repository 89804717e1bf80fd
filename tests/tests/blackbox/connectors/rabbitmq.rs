//! RabbitMQ 4, with all its files in a folder of its own.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection};
use rustix::process::Signal;

use super::brokers::Broker;
use super::{PASSWORD, installed, write_certificates};
use crate::support::postgres::free_port;
use crate::support::{Process, Program, Workspace, block_on};

pub struct RabbitMq {
    server: Option<Process>,
    /// Erlang would otherwise leave one running.
    _port_mapper: Process,
    /// Plain, TLS, and Erlang's two.
    ports: [u16; 4],
    folder: Workspace,
}

impl RabbitMq {
    fn resume(&mut self) {
        let root = installed("TEST_RABBITMQ");
        let (home, [_, tls, mapper, node]) = (self.folder.path(""), self.ports);
        let mut server = Program::new(format!("{root}/lib/rabbitmq/sbin/rabbitmq-server"), &home, "")
            .env("HOME", home.to_str().unwrap());
        server = server.env("PATH", &format!("{root}/bin:{}", std::env::var("PATH").unwrap()));
        for (name, file) in [
            ("CONFIG_FILE", "rabbitmq.conf"),
            ("ADVANCED_CONFIG_FILE", "advanced.config"),
            ("MNESIA_BASE", "data"),
            ("LOG_BASE", "log"),
            ("ENABLED_PLUGINS_FILE", "plugins"),
        ] {
            server = server.env(&format!("RABBITMQ_{name}"), home.join(file).to_str().unwrap());
        }
        let server = server.env("RABBITMQ_NODENAME", "test@localhost").env("RABBITMQ_DIST_PORT", &node.to_string());
        let server = server.env(
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS",
            "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        );
        self.server = Some(
            server.env("ERL_EPMD_PORT", &mapper.to_string()).spawn().listening_on(tls).listening_on(self.ports[0]),
        );
    }

    pub fn publish_to(&self, queue: &str, messages: Vec<(BasicProperties, String)>) {
        Self::publish_at(self.ports[0], queue, messages);
    }

    pub fn depth_of(&self, queue: &str) -> usize {
        block_on(Self::channel(self.ports[0], queue)).2
    }

    fn publish_at(port: u16, queue: &str, messages: Vec<(BasicProperties, String)>) {
        block_on(async {
            let (_connection, channel, _) = Self::channel(port, queue).await;
            channel.confirm_select(ConfirmSelectOptions::default()).await.unwrap();
            for (properties, body) in messages {
                let (options, properties) = (BasicPublishOptions::default(), properties.with_delivery_mode(2));
                channel.basic_publish("".into(), queue.into(), options, body.as_bytes(), properties).await.unwrap();
            }
            channel.wait_for_confirms().await.unwrap();
        });
    }

    /// Sends what no client library would: a message whose correlation-id and message-id are not UTF-8.
    pub fn publish_mangled(&self, queue: &str, body: &str) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (relay, broker) = (listener.local_addr().unwrap().port(), self.ports[0]);
        std::thread::spawn(move || {
            let (mut client, mut server) =
                (listener.accept().unwrap().0, TcpStream::connect(("127.0.0.1", broker)).unwrap());
            let (mut answers, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut answers, &mut back));
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = client.read(&mut buffer) {
                let marks: Vec<_> = (0..count).filter(|start| buffer[*start..count].starts_with(b"~~~")).collect();
                marks.into_iter().for_each(|start| buffer[start] = 0xff);
                server.write_all(&buffer[..count]).unwrap();
            }
        });
        let properties = BasicProperties::default().with_correlation_id("~~~".into()).with_message_id("~~~".into());
        Self::publish_at(relay, queue, vec![(properties, body.into())]);
    }

    /// Also the depth of the queue. One whose name starts with `quorum` is of that kind.
    async fn channel(port: u16, queue: &str) -> (Connection, Channel, usize) {
        let url = format!("amqp://office:{}@127.0.0.1:{}", PASSWORD.replace(':', "%3A").replace(' ', "%20"), port);
        let connection = Connection::connect(&url, Default::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        let mut kind = FieldTable::default();
        if queue.starts_with("quorum") {
            kind.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
            // As the default of 20 would be, only sooner.
            kind.insert("x-delivery-limit".into(), AMQPValue::LongInt(if queue == "quorum-strict" { 1 } else { 20 }));
        }
        let queue = channel.queue_declare(queue.into(), QueueDeclareOptions::durable(), kind).await.unwrap();
        (connection, channel, queue.message_count() as usize)
    }
}

impl Broker for RabbitMq {
    fn start() -> Self {
        let (folder, ports) = (Workspace::empty(), [(); 4].map(|()| free_port()));
        write_certificates(&folder);
        let ([plain, tls, mapper, _], home) = (ports, folder.path(""));
        let configuration = format!(
            "listeners.tcp.1 = 127.0.0.1:{plain}\nlisteners.ssl.1 = 127.0.0.1:{tls}\ndefault_user = office\n\
             ssl_options.certfile = {0}server.pem\nssl_options.keyfile = {0}server.key\n",
            home.display()
        );
        folder.write("rabbitmq.conf", configuration).write("plugins", "[].");
        // In the other file, a password with a colon counts as encrypted.
        folder.write("advanced.config", format!(r#"[{{rabbit, [{{default_pass, <<"{PASSWORD}">>}}]}}]."#));
        let _port_mapper = Program::new(
            installed("TEST_RABBITMQ") + "/bin/epmd",
            &home,
            &format!("-address 127.0.0.1 -port {mapper}"),
        )
        .spawn()
        .listening_on(mapper);
        let mut broker = Self { server: None, _port_mapper, ports, folder };
        broker.resume();
        broker.publish(Vec::new());
        broker
    }

    fn restart(&mut self) {
        self.server.take().unwrap().stop_with(Signal::TERM);
        self.resume();
    }

    fn publish(&self, messages: Vec<String>) {
        let identified =
            |message| (BasicProperties::default().with_message_id(fastrand::u64(..).to_string().into()), message);
        self.publish_to("orders", messages.into_iter().map(identified).collect());
    }

    fn depth(&self) -> usize {
        self.depth_of("orders")
    }

    fn examine_own_edges(&self) {
        super::amqp_edges::examine(self);
    }

    fn input(&self) -> String {
        format!("type = 'amqp'\nurl = 'amqps://office@127.0.0.1:{}'", self.ports[1])
    }

    fn folder(&self) -> &Workspace {
        &self.folder
    }
}

/// Killing its start script would leave the server behind.
impl Drop for RabbitMq {
    fn drop(&mut self) {
        self.server.take().map(|server| server.stop_with(Signal::TERM));
    }
}
