//! The hub's socket: listening, being down, and the faults that happen on the wire.

mod connection;
mod control;
mod documents;
mod ledger_query;
mod page;
mod register;
mod response;
mod tls;

use std::future::ready;
use std::io;
use std::net::{Shutdown, SocketAddr};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::uri::Authority;
use parking_lot::Mutex;
pub(crate) use tls::acceptor;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::Script;
use crate::hub::Hub;
use crate::sessions::Sessions;

const BACKLOG: u32 = 4096;
/// A failed `accept` mostly means that file descriptors have run out, which takes time to pass.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// What the port and its connections share.
pub(crate) struct Server {
    pub hub: Hub,
    pub address: SocketAddr,
    pub stopped: CancellationToken,
    tls: Option<TlsAcceptor>,
    names: Vec<String>,
    sessions: Weak<Sessions>,
    last_request: Mutex<Instant>,
    orders: mpsc::UnboundedSender<Order>,
}

pub(crate) struct Surroundings {
    pub tls: Option<TlsAcceptor>,
    /// The host names under which the page may make changes.
    pub names: Vec<String>,
    pub sessions: Weak<Sessions>,
}

/// Completes when the port should open again.
pub(crate) type Outage = BoxFuture<'static, ()>;

struct Order {
    /// `None` opens the port.
    outage: Option<Outage>,
    done: oneshot::Sender<()>,
}

enum Port {
    Open(TcpListener),
    /// Bound but not listening: connections are refused, and nobody else is given the port.
    Down(TcpSocket, Outage),
}

impl Server {
    /// The task ends once `stopped` is cancelled and every connection has closed.
    pub(crate) fn start(
        hub: Hub,
        socket: TcpSocket,
        Surroundings { tls, names, sessions }: Surroundings,
        outage: Option<Outage>,
    ) -> io::Result<(Arc<Self>, JoinHandle<()>)> {
        let address = socket.local_addr()?;
        let port = Port::new(socket, outage)?;
        let (orders, inbox) = mpsc::unbounded_channel();
        let (stopped, last_request) = (CancellationToken::new(), Instant::now().into());
        let server = Arc::new(Self { hub, address, stopped, tls, names, sessions, last_request, orders });
        Ok((server.clone(), tokio::spawn(server.run(port, inbox).in_current_span())))
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    pub(crate) async fn set_script(&self, script: Script) {
        self.set_outage(begin(&self.hub, script)).await;
    }

    pub(crate) async fn reset(&self) {
        self.hub.reset();
        self.set_outage(None).await;
    }

    pub(crate) fn idle_for(&self) -> Duration {
        self.last_request.lock().elapsed()
    }

    pub(crate) async fn close_port(&self) {
        self.set_outage(Some(std::future::pending().boxed())).await;
    }

    /// The client's name for us also holds behind a port mapping, and when we listen on 0.0.0.0.
    fn url_for(&self, head: &Parts, port: u16) -> String {
        let own = || SocketAddr::new(self.address.ip(), port).to_string();
        format!("{}://{}", self.scheme(), host(head).map_or_else(own, |host| format!("{}:{port}", host.host())))
    }

    /// Returns once the port refuses connections or, without an outage, accepts them.
    async fn set_outage(&self, outage: Option<Outage>) {
        let (done, is_done) = oneshot::channel();
        // Either fails only when the server has stopped, and then there is nothing to wait for.
        _ = self.orders.send(Order { outage, done });
        _ = is_done.await;
    }

    async fn run(self: Arc<Self>, port: Port, inbox: mpsc::UnboundedReceiver<Order>) {
        let connections = TaskTracker::new();
        if let Some(Err(error)) = self.stopped.run_until_cancelled(self.keep_port(port, inbox, &connections)).await {
            tracing::error!("cannot listen on {} again after being down: {error}", self.address);
            self.stopped.cancel();
        }
        connections.close();
        connections.wait().await;
        self.hub.close_state_file();
    }

    async fn keep_port(
        self: &Arc<Self>,
        mut port: Port,
        mut inbox: mpsc::UnboundedReceiver<Order>,
        connections: &TaskTracker,
    ) -> io::Result<()> {
        let mut closing = self.stopped.child_token();
        let mut count = 0;
        loop {
            tokio::select! {
                biased;
                Some(Order { outage, done }) = inbox.recv() => {
                    if outage.is_some() {
                        std::mem::replace(&mut closing, self.stopped.child_token()).cancel();
                    }
                    port = port.change(outage, self.address)?;
                    _ = done.send(());
                }
                accepted = port.accept() => match accepted {
                    Some(stream) => {
                        count += 1;
                        connections.spawn(connection::serve(self.clone(), stream, count, closing.clone()).in_current_span());
                    }
                    None => port = port.change(None, self.address)?,
                }
            }
        }
    }
}

/// Gives the hub its script. A leading `down` starts at once.
pub(crate) fn begin(hub: &Hub, script: Script) -> Option<Outage> {
    hub.set_script(script).map(|duration| outage(duration, ready(())))
}

/// An outage that lasts until `duration` after `begins` completes.
fn outage(duration: Duration, begins: impl Future + Send + 'static) -> Outage {
    tracing::info!("down for {}", humantime::format_duration(duration));
    begins.map(drop).then(move |()| tokio::time::sleep(duration)).boxed()
}

impl Port {
    fn new(socket: TcpSocket, outage: Option<Outage>) -> io::Result<Self> {
        match outage {
            Some(outage) => Ok(Self::Down(socket, outage)),
            None => socket.listen(BACKLOG).map(Self::Open),
        }
    }

    fn change(self, outage: Option<Outage>, address: SocketAddr) -> io::Result<Self> {
        match self {
            Self::Open(_) if outage.is_none() => Ok(self),
            Self::Open(listener) => {
                // A child process that is just being started holds a copy of the listener, so
                // closing ours is not enough. Not every system can shut a listener down.
                _ = socket2::SockRef::from(&listener).shutdown(Shutdown::Both);
                drop(listener);
                Self::new(bind(address)?, outage)
            }
            Self::Down(socket, _) => Self::new(socket, outage),
        }
    }

    /// The next connection, or `None` when the outage is over.
    async fn accept(&mut self) -> Option<TcpStream> {
        loop {
            match self {
                Self::Down(_, outage) => return outage.map(|()| None).await,
                Self::Open(listener) => match listener.accept().await {
                    Ok((stream, _)) => return Some(stream),
                    Err(error) => tracing::warn!("cannot accept a connection: {error}"),
                },
            }
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
    }
}

fn host(head: &Parts) -> Option<Authority> {
    head.headers.get(http::header::HOST)?.as_bytes().try_into().ok()
}

pub(crate) fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Windows needs no leave to rebind, and would take this as leave to share a port in use.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok(socket)
}
