//! The `jms` input, which reaches a JMS broker over STOMP 1.2.
//!
//! The library's own connection has no TLS and hides reconnections, so only its frames are used.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{SinkExt, StreamExt};
use iridium_stomp::{Frame, StompCodec, StompItem, negotiate_heartbeats, parse_heartbeat_header};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::codec::Framed;
use tokio_util::either::Either;

use super::endpoint::Endpoint;
use super::{PREFETCH, Source};
use crate::credentials::client_config;
use crate::engine::Offer;
use crate::engine::expression::declare_utf8;
use crate::engine::inputs::Inlet;
use crate::engine::profile::{Loader, Section};
use crate::error::Problem;
use crate::id::Name;
use crate::store::Format;

const HEARTBEAT_MS: u64 = 10_000;
/// Above ActiveMQ's own limit, so that a message that is too large becomes a failed job and blocks nothing.
const MAX_FRAME_BYTES: usize = 128 << 20;

pub struct Jms {
    endpoint: Endpoint,
    destination: String,
}

type Frames = Framed<Either<TcpStream, Box<TlsStream<TcpStream>>>, StompCodec>;

impl Jms {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let endpoint = Endpoint::parse(section, loader, [("stomp", 61613), ("stomp+ssl", 61614)])?;
        let queue = section.require::<Name>("queue")?.value.to_string();
        Ok(Self { endpoint, destination: if queue.starts_with('/') { queue } else { format!("/queue/{queue}") } })
    }

    async fn connect(&self) -> io::Result<Frames> {
        let endpoint = &self.endpoint;
        let socket = TcpStream::connect((endpoint.host(), endpoint.port)).await?;
        socket.set_nodelay(true)?;
        let stream = if endpoint.is_secure {
            let tls =
                TlsConnector::from(Arc::new(client_config(endpoint.ca.as_deref(), None).map_err(io::Error::other)?));
            let name = ServerName::try_from(endpoint.host().to_owned()).map_err(io::Error::other)?;
            Either::Right(Box::new(tls.connect(name, socket).await?))
        } else {
            Either::Left(socket)
        };
        Ok(Framed::new(stream, StompCodec::with_max_frame_size(MAX_FRAME_BYTES)))
    }

    async fn consume(&self, inlet: &Inlet) -> Result<(), String> {
        let endpoint = &self.endpoint;
        let mut frames = endpoint.step(self.connect()).await?;
        let host = Some(endpoint.url.path().trim_start_matches('/'))
            .filter(|name| !name.is_empty())
            .unwrap_or(endpoint.host());
        let mut hello = Frame::new("CONNECT").header("accept-version", "1.2").header("host", host);
        if let Some((user, password)) = endpoint.login()? {
            hello = hello.header("login", user).header("passcode", password);
        }
        self.send(&mut frames, hello.header("heart-beat", format!("{HEARTBEAT_MS},{HEARTBEAT_MS}"))).await?;
        let welcome = endpoint.step(receive(&mut frames)).await?;
        let (its_beat, wanted) =
            parse_heartbeat_header(welcome.as_ref().and_then(|frame| frame.get_header("heart-beat")).unwrap_or("0,0"));
        let (_, its_beat) = negotiate_heartbeats(HEARTBEAT_MS, HEARTBEAT_MS, its_beat, wanted);

        let subscribe = Frame::new("SUBSCRIBE").header("id", "1").header("destination", &self.destination).receipt("1");
        let subscribe =
            subscribe.header("ack", "client-individual").header("activemq.prefetchSize", PREFETCH.to_string());
        self.send(&mut frames, subscribe).await?;
        let (mut beats, mut heard) = (tokio::time::interval(Duration::from_millis(HEARTBEAT_MS / 2)), Instant::now());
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
        let (id, mut bytes) = (message.get_header("message-id").map(str::to_owned), std::mem::take(&mut message.body));
        // A text message comes without a length, and in UTF-8 whatever its XML says.
        if message.get_header("content-length").is_none()
            && let Ok(text) = str::from_utf8(&bytes)
        {
            bytes = declare_utf8(text).into_bytes();
        }
        let format = message.get_header("content-type").and_then(Format::of_media_type);
        inlet.store(&Offer { format, source: id.clone(), ..Offer::identified(id, bytes) }).await?;
        self.send(frames, Frame::new("ACK").header("id", message.get_header("ack").unwrap_or_default())).await
    }

    async fn send(&self, frames: &mut Frames, frame: Frame) -> Result<(), String> {
        self.endpoint.step(frames.send(StompItem::Frame(frame))).await
    }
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
