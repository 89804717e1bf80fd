//! The `amqp` input: AMQP 0-9-1, as RabbitMQ speaks it.

mod frames;
mod link;
mod window;

use amq_protocol::protocol::AMQPClass;
use amq_protocol::protocol::basic::{AMQPMethod, Ack, Cancel, Consume, Qos};
use frames::Incoming;
use futures_util::future::BoxFuture;
pub use link::Link;
use window::Window;

use super::broker::PREFETCH;
use crate::connectors::endpoint::Endpoint;
use crate::model::{Name, Problem};
use crate::profiles::{Inlet, Loader, Offer, Section, Source};

const CONSUMER: &str = "edsn-gateway";

pub const SCHEMES: [(&str, u16); 2] = [("amqp", 5672), ("amqps", 5671)];

pub struct Amqp {
    endpoint: Endpoint,
    queue: Name,
}

impl Amqp {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let endpoint = Endpoint::parse(section, loader, &SCHEMES)?;
        Ok(Self { endpoint, queue: section.require("queue")?.value })
    }

    async fn consume(&self, inlet: &Inlet) -> Result<(), String> {
        let (mut link, mut window) = (Link::open(&self.endpoint).await?, Window::default());
        let prefetch = || AMQPMethod::Qos(Qos { prefetch_count: PREFETCH, global: false });
        link.send(prefetch());
        // One at a time, so that the jobs are in the order of the messages.
        loop {
            match link.receive().await.map_err(|error| self.endpoint.trouble(error))? {
                Incoming::Delivery(delivery) => {
                    let offer = Offer::of_message(delivery.id, delivery.content_type.as_deref(), delivery.body);
                    // Letting go would count as a failed delivery, and a quorum queue drops a message after twenty.
                    if offer.key.is_some() {
                        inlet.persist(|| inlet.store(&offer)).await;
                        link.send(acknowledgement(delivery.tag));
                        continue;
                    }
                    if window.is_empty() {
                        link.send(AMQPMethod::Cancel(Cancel { consumer_tag: CONSUMER.into(), nowait: false }));
                    }
                    window.add(inlet, offer, delivery.tag, delivery.is_redelivered).await;
                }
                Incoming::Method(AMQPClass::Basic(AMQPMethod::CancelOk(_))) => {
                    window.tags().for_each(|tag| link.send(acknowledgement(tag)));
                    // An acknowledgement has no answer, but the answer to what follows it shows that it has arrived.
                    link.send(prefetch());
                }
                Incoming::Method(AMQPClass::Basic(AMQPMethod::QosOk(_))) => {
                    window.forget(inlet).await;
                    let (queue, consumer_tag) = (self.queue.as_str().into(), CONSUMER.into());
                    link.send(AMQPMethod::Consume(Consume { queue, consumer_tag, ..Consume::default() }));
                }
                Incoming::Method(_) => inlet.report(None).await,
            }
        }
    }
}

impl Source for Amqp {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { tokio::try_join!(self.consume(inlet), window::forget_leftovers(inlet)).map(drop) })
    }
}

fn acknowledgement(delivery_tag: u64) -> AMQPMethod {
    AMQPMethod::Ack(Ack { delivery_tag, multiple: false })
}
