//! A hub that no client should trust. It asks for no certificate, so only the client's own check ends the handshake.

use std::net::SocketAddr;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::server::Acceptor;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::LazyConfigAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::Result;
use crate::certificates::{provider, read_certificates, unusable};
use crate::{Identity, StartError};

/// The furthest that a client has gone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Contact {
    None,
    Handshake,
    Sent,
}

pub(super) struct Impostor {
    pub address: SocketAddr,
    contact: watch::Receiver<Contact>,
    task: AbortOnDropHandle<()>,
}

impl Impostor {
    pub(super) async fn start(address: SocketAddr, identity: &Identity) -> Result<Self> {
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .with_no_client_auth()
            .with_single_cert(read_certificates(identity.certificate_pem())?, identity.key()?)
            .map_err(unusable)?;
        let listener = TcpListener::bind(address).await.map_err(|cause| StartError::Listen { address, cause })?;
        let (address, config, (notes, contact)) =
            (listener.local_addr()?, Arc::new(config), watch::channel(Contact::None));
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(listen(stream, config.clone(), notes.clone()));
            }
        }));
        Ok(Self { address, contact, task })
    }

    pub(super) async fn wait_for(&self, contact: Contact) {
        _ = self.contact.clone().wait_for(|reached| *reached >= contact).await;
    }

    /// Returns once the port is free.
    pub(super) async fn stop(self) -> Contact {
        self.task.abort();
        _ = self.task.await;
        *self.contact.borrow()
    }
}

async fn listen(stream: TcpStream, config: Arc<ServerConfig>, notes: watch::Sender<Contact>) -> std::io::Result<()> {
    let note = |reached: Contact| notes.send_modify(|contact| *contact = reached.max(*contact));
    let hello = LazyConfigAcceptor::new(Acceptor::default(), stream).await?;
    note(Contact::Handshake);
    let mut stream = hello.into_stream(config).await?;
    stream.read_u8().await?;
    note(Contact::Sent);
    Ok(())
}
