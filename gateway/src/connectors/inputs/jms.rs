//! The `jms` input, which reaches a JMS broker over STOMP 1.2.
//!
//! The library's own connection has no TLS and hides reconnections, so only its frames are used.

use std::io;
use std::pin::pin;
use std::time::Duration;

use edsn_schemas::Charset;
use futures_util::future::BoxFuture;
use futures_util::{SinkExt, StreamExt};
use iridium_stomp::{Frame, StompCodec, StompItem, negotiate_heartbeats, parse_heartbeat_header};
use tokio::io::AsyncWriteExt;
use tokio::time::Instant;
use tokio_util::codec::Framed;

use super::broker::PREFETCH;
use crate::connectors::endpoint::{Endpoint, Socket};
use crate::model::{Name, Problem};
use crate::profiles::{Inlet, Loader, Offer, Section, Source};

const HEARTBEAT_MS: u64 = 10_000;
const BEAT_INTERVAL: Duration = Duration::from_millis(HEARTBEAT_MS / 2);
const NO_CONTENT: &str = "it came without content, as a map, object or stream message does, and was left to the \
                          broker's dead letters; send a text or bytes message";
/// Above ActiveMQ's own limit, so that a message that is too large becomes a failed job and blocks nothing.
const MAX_FRAME_BYTES: usize = 128 << 20;

pub const SCHEMES: [(&str, u16); 2] = [("stomp", 61613), ("stomp+ssl", 61614)];

pub struct Jms {
    endpoint: Endpoint,
    destination: String,
}

type Frames = Framed<Socket, StompCodec>;

impl Jms {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let endpoint = Endpoint::parse(section, loader, &SCHEMES)?;
        let queue = section.require::<Name>("queue")?.value.to_string();
        Ok(Self { endpoint, destination: if queue.starts_with('/') { queue } else { format!("/queue/{queue}") } })
    }

    async fn consume(&self, inlet: &Inlet) -> Result<(), String> {
        let endpoint = &self.endpoint;
        let (mut frames, welcome) = log_in(endpoint).await?;
        let (its_beat, wanted) =
            parse_heartbeat_header(welcome.as_ref().and_then(|frame| frame.get_header("heart-beat")).unwrap_or("0,0"));
        let (_, its_beat) = negotiate_heartbeats(HEARTBEAT_MS, HEARTBEAT_MS, its_beat, wanted);

        let subscribe = Frame::new("SUBSCRIBE").header("id", "1").header("destination", &self.destination).receipt("1");
        let subscribe =
            subscribe.header("ack", "client-individual").header("activemq.prefetchSize", PREFETCH.to_string());
        self.send(&mut frames, subscribe).await?;
        let (mut beats, mut heard) = (tokio::time::interval(BEAT_INTERVAL), Instant::now());
        loop {
            tokio::select! {
                frame = receive(&mut frames) => {
                    match frame.map_err(|error| endpoint.trouble(error))? {
                        Some(frame) if frame.command == "MESSAGE" => self.take(inlet, &mut frames, frame).await?,
                        _ => inlet.report(None).await,
                    }
                    heard = Instant::now();
                }
                _ = beats.tick() => {
                    // A large message that is still on its way leaves no room for a heartbeat.
                    let patience = if frames.read_buffer().is_empty() { 3 } else { 60 };
                    if its_beat.is_some_and(|beat| heard.elapsed() > beat * patience) {
                        return Err(endpoint.trouble("the broker has fallen silent"));
                    }
                    endpoint.step(frames.send(StompItem::Heartbeat)).await?;
                }
            }
        }
    }

    async fn take(&self, inlet: &Inlet, frames: &mut Frames, mut message: Frame) -> Result<(), String> {
        let (id, bytes) = (message.get_header("message-id").map(str::to_owned), std::mem::take(&mut message.body));
        let mut offer = Offer::of_message(id, message.get_header("content-type"), bytes);
        let mut answer = Frame::new("ACK");
        // Only a bytes message has a length. Text is UTF-8 whatever its XML says, and the other kinds arrive empty.
        if message.get_header("content-length").is_none() {
            (offer.charset, offer.flaw) = (Some(Charset::UTF_8), offer.bytes.is_empty().then(|| NO_CONTENT.into()));
            if offer.bytes.is_empty() {
                answer = Frame::new("NACK").header("requeue", "false");
            }
        }
        // Letting go would count as a failed delivery, so the connection is kept alive until the store is back.
        let mut stored = pin!(inlet.persist(|| inlet.store(&offer)));
        while tokio::time::timeout(BEAT_INTERVAL, &mut stored).await.is_err() {
            _ = self.endpoint.step(frames.send(StompItem::Heartbeat)).await;
        }
        self.send(frames, answer.header("id", message.get_header("ack").unwrap_or_default())).await
    }

    async fn send(&self, frames: &mut Frames, frame: Frame) -> Result<(), String> {
        self.endpoint.step(frames.send(StompItem::Frame(frame))).await
    }
}

/// Also returns the broker's welcome.
pub async fn log_in(endpoint: &Endpoint) -> Result<(Frames, Option<Frame>), String> {
    let (hello, mut socket) = (hello(endpoint)?, endpoint.connect().await?);
    endpoint.step(async { socket.write_all(hello.as_bytes()).await.and(socket.flush().await) }).await?;
    let mut frames = Framed::new(socket, StompCodec::with_max_frame_size(MAX_FRAME_BYTES));
    endpoint.step(receive(&mut frames)).await.map(|welcome| (frames, welcome))
}

/// Unlike other frames, CONNECT is not escaped.
fn hello(endpoint: &Endpoint) -> Result<String, String> {
    let host =
        Some(endpoint.url.path().trim_start_matches('/')).filter(|name| !name.is_empty()).unwrap_or(endpoint.host());
    let mut hello = format!("CONNECT\naccept-version:1.2\nhost:{host}\nheart-beat:{HEARTBEAT_MS},{HEARTBEAT_MS}\n");
    if let Some((user, password)) = endpoint.login()? {
        if [&user, &password].iter().any(|text| text.contains(['\r', '\n', '\0'])) {
            return Err(endpoint.trouble("STOMP cannot carry a user or password with a line break; choose another"));
        }
        hello += &format!("login:{user}\npasscode:{password}\n");
    }
    Ok(hello + "\n\0")
}

impl Source for Jms {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(self.consume(inlet))
    }
}

/// `None` is a heartbeat.
async fn receive(frames: &mut Frames) -> io::Result<Option<Frame>> {
    match frames.next().await.ok_or_else(|| io::Error::other("the broker closed the connection"))?? {
        StompItem::Frame(frame) if frame.command == "ERROR" => {
            Err(io::Error::other(format!("the broker refuses: {}", frame.get_header("message").unwrap_or_default())))
        }
        StompItem::Frame(frame) => Ok(Some(frame)),
        StompItem::Heartbeat => Ok(None),
    }
}
