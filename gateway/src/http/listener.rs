//! Accepts connections, within limits, until the gateway stops.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::Token;
use crate::profiles::Engine;
use crate::queue::{Node, POLL_INTERVAL};

/// Further ones wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 12_000;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// For the head of a request, and so also for an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub async fn bind(gateway: &Gateway) -> Result<Self> {
        let (address, tls) =
            (gateway.config.listen, gateway.config.tls.as_ref().map(super::tls::acceptor).transpose()?);
        if !address.ip().is_loopback() && gateway.store.all::<Token>().await?.is_empty() {
            return Err(Error::NotAllowed(format!(
                "listen = \"{address}\" would let anyone on the network send messages; use 127.0.0.1, or make a token with `tokens add`"
            )));
        } else if !address.ip().is_loopback() && tls.is_none() {
            tracing::warn!("tokens and messages cross the network unencrypted; set `tls`, or put a TLS proxy in front");
        }
        let bound = TcpListener::bind(address).await.and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, socket) = bound.map_err(Error::io(format!("listen on {address} (set `listen` to change it)")))?;
        Ok(Self { socket, address, tls })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    pub fn serve(self, engine: Arc<Engine>, node: &Arc<Node>) {
        let connections = connections_allowed();
        let router = super::router(engine, node.clone(), connections - connections / 6);
        node.spawn(node.stopping.clone().run_until_cancelled_owned(self.accept(router, node.clone(), connections)));
    }

    async fn accept(self, router: Router, node: Arc<Node>, connections: usize) {
        let slots = Arc::new(Semaphore::new(connections));
        loop {
            let slot = slots.clone().acquire_owned().await;
            match self.socket.accept().await {
                Ok((stream, _)) => {
                    let conversation = greet(stream, self.tls.clone(), router.clone(), node.clone());
                    node.spawn(async move { (conversation.await, slot) });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
            }
        }
    }
}

/// It raises the process's limit on open files, and leaves a quarter of those to the hub, the store and the routes.
fn connections_allowed() -> usize {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.unwrap_or(u64::MAX).min(MAX_CONNECTIONS as u64 * 2);
        _ = setrlimit(Resource::Nofile, Rlimit { current: limit.current.map(|files| files.max(wanted)), ..limit });
        getrlimit(Resource::Nofile).current.map_or(MAX_CONNECTIONS, |files| MAX_CONNECTIONS.min(files as usize / 4 * 3))
    }
    #[cfg(not(unix))]
    MAX_CONNECTIONS
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router, node: Arc<Node>) {
    _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return converse(stream, router, node).await };
    let handshake = tokio::time::timeout(HEAD_TIMEOUT, tls.accept(stream));
    if let Some(Ok(Ok(stream))) = node.stopping.run_until_cancelled(handshake).await {
        converse(stream, router, node).await;
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router, node: Arc<Node>) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    if node.stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        node.abandon.run_until_cancelled(connection).await;
    }
}
