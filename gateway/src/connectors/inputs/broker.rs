//! What the `amqp` and `jms` inputs have in common.

use std::io;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use crate::config::client_config;
use crate::connectors::endpoint::Endpoint;
use crate::model::{Format, digest};
use crate::profiles::{Offer, charset_of};

/// How many messages a broker may send ahead of their acknowledgements.
pub const PREFETCH: u16 = 16;

pub type Socket = Either<TcpStream, Box<TlsStream<TcpStream>>>;

impl Endpoint {
    pub async fn connect(&self) -> Result<Socket, String> {
        self.step(async {
            let socket = TcpStream::connect((self.host(), self.port)).await?;
            socket.set_nodelay(true)?;
            if !self.is_secure {
                return io::Result::Ok(Either::Left(socket));
            }
            let tls = TlsConnector::from(Arc::new(client_config(self.ca.as_deref(), None).map_err(io::Error::other)?));
            let name = ServerName::try_from(self.host().to_owned()).map_err(io::Error::other)?;
            Ok(Either::Right(Box::new(tls.connect(name, socket).await?)))
        })
        .await
    }

    /// One step, within the time-out.
    pub async fn step<T>(&self, step: impl Future<Output = io::Result<T>>) -> Result<T, String> {
        let answer = tokio::time::timeout(self.timeout, step).await.map_err(|_| self.trouble("it does not answer"))?;
        answer.map_err(|error| self.trouble(error))
    }
}

impl Offer {
    pub fn of_message(id: Option<String>, content_type: Option<&str>, bytes: Vec<u8>) -> Self {
        let (charset, flaw) = match charset_of(content_type.unwrap_or_default()) {
            Ok(charset) => (charset, None),
            Err(cause) => (None, Some(format!("its content type: {cause}"))),
        };
        let format = content_type.and_then(Format::of_media_type);
        // Fetching it again makes no second job. Other bytes under the same ID do, so that nothing is lost.
        let key = id.as_ref().map(|id| format!("{id} {}", digest(&bytes)));
        Self { format, charset, flaw, key, source: id, bytes: bytes.into(), ..Self::default() }
    }
}
