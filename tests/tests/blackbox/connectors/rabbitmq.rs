//! Debian's RabbitMQ, with all its files in a folder of its own.

use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Channel, Connection};
use rustix::process::Signal;

use super::brokers::Broker;
use super::{PASSWORD, wait_for_port, write_certificates};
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
        let (home, [_, tls, mapper, node]) = (self.folder.path(""), self.ports);
        let mut server =
            Program::new("/usr/lib/rabbitmq/bin/rabbitmq-server", &home, "").env("HOME", home.to_str().unwrap());
        for (name, file) in [
            ("CONFIG_FILE", "rabbitmq.conf"),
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
        self.server = Some(server.env("ERL_EPMD_PORT", &mapper.to_string()).spawn());
        wait_for_port(tls);
        wait_for_port(self.ports[0]);
    }

    /// Also the depth of the queue.
    async fn channel(&self) -> (Connection, Channel, usize) {
        let url =
            format!("amqp://office:{}@127.0.0.1:{}", PASSWORD.replace(':', "%3A").replace(' ', "%20"), self.ports[0]);
        let connection = Connection::connect(&url, Default::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        let queue =
            channel.queue_declare("orders".into(), QueueDeclareOptions::durable(), Default::default()).await.unwrap();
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
             default_pass = {PASSWORD}\nssl_options.certfile = {0}server.pem\nssl_options.keyfile = {0}server.key\n",
            home.display()
        );
        folder.write("rabbitmq.conf", configuration).write("plugins", "[].");
        let _port_mapper = Program::new("epmd", &home, &format!("-address 127.0.0.1 -port {mapper}")).spawn();
        wait_for_port(mapper);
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
        block_on(async {
            let (_connection, channel, _) = self.channel().await;
            channel.confirm_select(ConfirmSelectOptions::default()).await.unwrap();
            for message in messages {
                let properties = BasicProperties::default()
                    .with_delivery_mode(2)
                    .with_message_id(fastrand::u64(..).to_string().into());
                let options = BasicPublishOptions::default();
                channel
                    .basic_publish("".into(), "orders".into(), options, message.as_bytes(), properties)
                    .await
                    .unwrap();
            }
            channel.wait_for_confirms().await.unwrap();
        });
    }

    fn depth(&self) -> usize {
        block_on(self.channel()).2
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
