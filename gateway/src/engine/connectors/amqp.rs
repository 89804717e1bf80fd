//! The `amqp` input: AMQP 0-9-1, as RabbitMQ speaks it.

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use lapin::tcp::OwnedTLSConfig;
use lapin::types::{FieldTable, ShortString};
use lapin::uri::{AMQPUri, AMQPUserInfo};
use lapin::{Connection, ConnectionProperties};

use super::endpoint::Endpoint;
use super::{PREFETCH, Source};
use crate::engine::Offer;
use crate::engine::inputs::Inlet;
use crate::engine::profile::{Loader, Section};
use crate::error::Problem;
use crate::id::Name;
use crate::store::Format;

pub struct Amqp {
    endpoint: Endpoint,
    queue: Name,
}

impl Amqp {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let endpoint = Endpoint::parse(section, loader, [("amqp", 5672), ("amqps", 5671)])?;
        Ok(Self { endpoint, queue: section.require("queue")?.value })
    }

    async fn connect(&self) -> Result<Connection, String> {
        let endpoint = &self.endpoint;
        let mut uri: AMQPUri = endpoint.url.as_str().parse().map_err(|error| endpoint.trouble(error))?;
        if let Some((username, password)) = endpoint.login()? {
            uri.authority.userinfo = AMQPUserInfo { username, password };
        }
        let read = |ca| {
            std::fs::read_to_string(ca).map_err(|error| endpoint.trouble(format_args!("cannot read `ca`: {error}")))
        };
        let tls =
            OwnedTLSConfig { cert_chain: endpoint.ca.as_ref().map(read).transpose()?, ..OwnedTLSConfig::default() };
        let properties = ConnectionProperties::default().with_connection_name("edsn-gateway".into());
        let runtime = lapin::runtime::default_runtime().map_err(|error| endpoint.trouble(error))?;
        endpoint.step(Connection::connect_uri_with_config(uri, properties, tls, runtime)).await
    }

    /// Dropping the connection gives the broker back all that was not acknowledged.
    async fn consume(&self, inlet: &Inlet) -> Result<(), String> {
        let (endpoint, connection) = (&self.endpoint, self.connect().await?);
        let channel = endpoint.step(connection.create_channel()).await?;
        endpoint.step(channel.basic_qos(PREFETCH, BasicQosOptions::default())).await?;
        let queue = ShortString::from(self.queue.as_str());
        let consume =
            channel.basic_consume(queue, ShortString::default(), BasicConsumeOptions::default(), FieldTable::default());
        let mut deliveries = endpoint.step(consume).await?;
        inlet.report(None).await;
        // One at a time, so that the jobs are in the order of the messages.
        while let Some(delivery) = deliveries.next().await {
            let mut delivery = delivery.map_err(|error| endpoint.trouble(error))?;
            let id = delivery.properties.message_id().as_ref().map(ToString::to_string).filter(|id| !id.is_empty());
            let format =
                delivery.properties.content_type().as_ref().and_then(|name| Format::of_media_type(name.as_str()));
            let offer =
                Offer { format, source: id.clone(), ..Offer::identified(id, std::mem::take(&mut delivery.data)) };
            inlet.store(&offer).await?;
            endpoint.step(delivery.ack(BasicAckOptions::default())).await?;
        }
        Err(endpoint.trouble("the broker ended the subscription; check that the queue exists"))
    }
}

impl Source for Amqp {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(self.consume(inlet))
    }
}
