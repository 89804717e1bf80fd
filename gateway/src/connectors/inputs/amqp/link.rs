//! One logged-in AMQP channel. It keeps itself alive, however long its user is busy with the store.

use std::io;
use std::time::Duration;

use amq_protocol::frame::{AMQPFrame, ProtocolVersion, gen_frame};
use amq_protocol::protocol::{AMQPClass, basic, channel, connection};
use amq_protocol::types::{AMQPValue, FieldTable};
use amq_protocol::uri::{AMQPUri, AMQPUserInfo};
use futures_util::StreamExt;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::codec::FramedRead;
use tokio_util::task::AbortOnDropHandle;

use super::frames::{self, Assembly, Incoming};
use crate::connectors::endpoint::{Endpoint, Socket};

const HEARTBEAT_SECONDS: u16 = 30;
const HEARTBEAT: Duration = Duration::from_secs(HEARTBEAT_SECONDS as u64);
const CHANNEL: u16 = 1;

/// Dropping it gives the broker back all that was not acknowledged.
pub struct Link {
    outgoing: UnboundedSender<AMQPFrame>,
    /// The prefetch bounds it.
    incoming: UnboundedReceiver<io::Result<Incoming>>,
    _conversation: AbortOnDropHandle<()>,
}

impl Link {
    pub async fn open(endpoint: &Endpoint) -> Result<Self, String> {
        let mut uri: AMQPUri = endpoint.url.as_str().parse().map_err(|error| endpoint.trouble(error))?;
        if let Some((username, password)) = endpoint.login()? {
            uri.authority.userinfo = AMQPUserInfo { username, password };
        }
        let (reader, writer) = tokio::io::split(endpoint.connect().await?);
        let ((outgoing, to_write), (read, incoming)) = (unbounded_channel(), unbounded_channel());
        let conversation = tokio::spawn(async move {
            let ended = tokio::try_join!(keep_reading(reader, &read), keep_writing(writer, to_write));
            ended.err().into_iter().for_each(|error| _ = read.send(Err(error)));
        });
        let mut link = Self { outgoing, incoming, _conversation: AbortOnDropHandle::new(conversation) };
        endpoint.step(link.log_in(uri)).await.map(|()| link)
    }

    pub fn send(&self, method: basic::AMQPMethod) {
        self.write(AMQPFrame::Method(CHANNEL, AMQPClass::Basic(method)));
    }

    pub async fn receive(&mut self) -> io::Result<Incoming> {
        self.incoming.recv().await.unwrap_or_else(|| Err(closed()))
    }

    async fn log_in(&mut self, uri: AMQPUri) -> io::Result<()> {
        use connection::AMQPMethod::{Open, StartOk, Tune, TuneOk};
        let on_connection = |method| AMQPFrame::Method(0, AMQPClass::Connection(method));
        self.write(AMQPFrame::ProtocolHeader(ProtocolVersion::amqp_0_9_1()));
        self.receive().await?;
        let AMQPUserInfo { username, password } = uri.authority.userinfo;
        self.write(on_connection(StartOk(connection::StartOk {
            client_properties: client_properties(),
            mechanism: "PLAIN".into(),
            response: format!("\0{username}\0{password}").into(),
            locale: "en_US".into(),
        })));
        let Incoming::Method(AMQPClass::Connection(Tune(limits))) = self.receive().await? else {
            return Err(io::Error::other("the broker wants more than a user and a password"));
        };
        let tuning =
            connection::TuneOk { channel_max: CHANNEL, frame_max: limits.frame_max, heartbeat: HEARTBEAT_SECONDS };
        self.write(on_connection(TuneOk(tuning)));
        self.write(on_connection(Open(connection::Open { virtual_host: uri.vhost.into() })));
        self.receive().await?;
        self.write(AMQPFrame::Method(CHANNEL, AMQPClass::Channel(channel::AMQPMethod::Open(channel::Open {}))));
        self.receive().await.map(drop)
    }

    /// A connection that has ended says why at the next `receive`.
    fn write(&self, frame: AMQPFrame) {
        _ = self.outgoing.send(frame);
    }
}

fn client_properties() -> FieldTable {
    let (mut properties, mut capabilities) = (FieldTable::default(), FieldTable::default());
    for name in ["authentication_failure_close", "consumer_cancel_notify"] {
        capabilities.insert(name.into(), AMQPValue::Boolean(true));
    }
    properties.insert("capabilities".into(), AMQPValue::FieldTable(capabilities));
    properties.insert("connection_name".into(), AMQPValue::LongString("edsn-gateway".into()));
    properties
}

async fn keep_reading(reader: ReadHalf<Socket>, read: &UnboundedSender<io::Result<Incoming>>) -> io::Result<()> {
    let (mut frames, mut assembly) = (FramedRead::new(reader, frames::codec()), Assembly::default());
    loop {
        let next = tokio::time::timeout(HEARTBEAT * 2, frames.next()).await;
        let frame = next.map_err(|_| io::Error::other("the broker has fallen silent"))?.ok_or_else(closed)??;
        assembly.add(frame.freeze())?.into_iter().for_each(|incoming| _ = read.send(Ok(incoming)));
    }
}

async fn keep_writing(mut writer: WriteHalf<Socket>, mut frames: UnboundedReceiver<AMQPFrame>) -> io::Result<()> {
    while let Some(frame) =
        tokio::time::timeout(HEARTBEAT / 3, frames.recv()).await.unwrap_or(Some(AMQPFrame::Heartbeat))
    {
        let (bytes, _) = gen_frame(&frame)(Vec::new().into()).map_err(io::Error::other)?.into_inner();
        writer.write_all(&bytes).await?;
        writer.flush().await?;
    }
    Ok(())
}

fn closed() -> io::Error {
    io::Error::other("the broker closed the connection")
}
