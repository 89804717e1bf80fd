//! Accepts connections, within limits, until the gateway stops.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::HttpService;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use crate::error::{Error, Result};
use crate::queue::{Node, POLL_INTERVAL};

/// Further ones wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 12_000;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// For the head of a request, and so also for an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);

pub type Socket = Either<TcpStream, Box<TlsStream<TcpStream>>>;
type AnyError = Box<dyn std::error::Error + Send + Sync>;

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    /// `setting` is the key that gave the address.
    pub async fn bind(address: SocketAddr, tls: Option<TlsAcceptor>, setting: &str) -> Result<Self> {
        let bound = TcpListener::bind(address).await.and_then(|socket| Ok((socket.local_addr()?, socket)));
        let (address, socket) =
            bound.map_err(Error::io(format!("listen on {address} (set `{setting}` to change it)")))?;
        Ok(Self { socket, address, tls })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    pub fn accept_all<F: Future<Output = ()> + Send>(
        self,
        node: &Arc<Node>,
        connections: usize,
        serve: impl Fn(Socket) -> F + Clone + Send + Sync + 'static,
    ) {
        let (slots, own) = (Arc::new(Semaphore::new(connections)), node.clone());
        node.spawn(node.stopping.clone().run_until_cancelled_owned(async move {
            loop {
                let slot = slots.clone().acquire_owned().await;
                match self.socket.accept().await {
                    Ok((stream, _)) => {
                        let (greeting, serve) = (greet(stream, self.tls.clone(), own.clone()), serve.clone());
                        own.spawn(async move {
                            if let Some(socket) = greeting.await {
                                serve(socket).await;
                            }
                            drop(slot);
                        });
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(POLL_INTERVAL).await;
                    }
                }
            }
        }));
    }
}

/// It raises the process's limit on open files, and leaves a quarter of those to the hub, the store and the routes.
pub fn connections_allowed() -> usize {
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

pub async fn converse<S>(stream: impl AsyncRead + AsyncWrite + Unpin, service: S, node: &Node)
where
    S: HttpService<Incoming, Error: Into<AnyError>, ResBody: Body<Error: Into<AnyError>> + 'static>,
{
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if node.stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        node.abandon.run_until_cancelled(connection).await;
    }
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, node: Arc<Node>) -> Option<Socket> {
    _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return Some(Either::Left(stream)) };
    let handshake = Box::pin(tokio::time::timeout(HEAD_TIMEOUT, tls.accept(stream)));
    let greeted = node.stopping.run_until_cancelled(handshake).await?.ok()?;
    // A probe that only connects is not worth a line.
    if let Some(error) = greeted.as_ref().err().filter(|error| error.kind() == std::io::ErrorKind::InvalidData) {
        tracing::info!("a client's TLS handshake failed: {error}");
    }
    Some(Either::Right(greeted.ok()?.into()))
}
