//! One logged-in FTP connection. Every step has a time-out.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use jiff::tz::Offset;
use regex::bytes::Regex;
use rustls::client::Resumption;
use suppaftp::tokio::AsyncRustlsFtpStream;
use suppaftp::types::FileType;
use suppaftp::{FtpError, FtpResult, Mode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::names::{self, Verbatim};
use super::tickets::Tickets;
use crate::config::client_config;
use crate::connectors::endpoint::Endpoint;
use crate::connectors::file_server::{Session, Stamp, unless_refused};
use crate::model::{FileName, Problem};
use crate::profiles::{Failure, Loader, Section};

const CHUNK_BYTES: usize = 64 * 1024;

pub struct Ftp {
    ftp: AsyncRustlsFtpStream,
    endpoint: Arc<Endpoint>,
    tickets: Arc<Tickets>,
}

impl Session for Ftp {
    const PROTOCOL: &'static str = "ftp";
    type Server = Endpoint;

    fn server(section: &mut Section, loader: &mut Loader) -> Result<Endpoint, Problem> {
        Endpoint::parse(section, loader, &[("ftp", 21), ("ftps", 21)])
    }

    async fn open(endpoint: &Arc<Endpoint>) -> Result<Self, Failure> {
        let login = endpoint.login().map_err(Failure::Final)?;
        let (user, password) = login.unwrap_or_else(|| ("anonymous".into(), "anonymous".into()));
        let connect = async {
            let socket =
                TcpStream::connect((endpoint.host(), endpoint.port)).await.map_err(FtpError::ConnectionError)?;
            let server = socket.set_nodelay(true).and(socket.peer_addr()).map_err(FtpError::ConnectionError)?.ip();
            // A server behind NAT names an address that cannot be reached, and a hostile one any address.
            let mut ftp =
                AsyncRustlsFtpStream::connect_with_stream(socket).await?.passive_stream_builder(move |named| {
                    let address = SocketAddr::new(server, named.port());
                    Box::pin(async move { TcpStream::connect(address).await.map_err(FtpError::ConnectionError) })
                });
            ftp.set_mode(if server.is_ipv6() { Mode::ExtendedPassive } else { Mode::Passive });
            Ok(ftp)
        };
        let mut ftp = step(endpoint, "connect", connect).await?;
        let tickets = Arc::new(Tickets::default());
        if endpoint.is_secure {
            let mut tls =
                client_config(endpoint.ca.as_deref(), None).map_err(|error| Failure::Final(error.to_string()))?;
            tls.resumption = Resumption::store(tickets.clone());
            let connector = suppaftp::tokio::AsyncRustlsConnector::from(TlsConnector::from(Arc::new(tls)));
            ftp = step(endpoint, "start TLS", ftp.into_secure(connector, endpoint.host())).await?;
        }
        step(endpoint, "log in", ftp.login(user, password)).await?;
        ftp.set_encoding(Verbatim).await;
        step(endpoint, "choose binary transfer", ftp.transfer_type(FileType::Binary)).await?;
        let mut session = Self { ftp, endpoint: endpoint.clone(), tickets };
        session.enter(&endpoint.folder()).await.map(|()| session)
    }

    async fn enter(&mut self, folder: &str) -> Result<(), Failure> {
        if folder.is_empty() { Ok(()) } else { step(&self.endpoint, "enter the folder", self.ftp.cwd(folder)).await }
    }

    async fn folder(&mut self) -> Result<String, Failure> {
        step(&self.endpoint, "ask for the folder", self.ftp.pwd()).await
    }

    async fn is_alive(&mut self) -> bool {
        step(&self.endpoint, "ping", self.ftp.noop()).await.is_ok()
    }

    async fn make_folder(&mut self, path: &str) -> Result<(), Failure> {
        step(&self.endpoint, "make a folder", self.ftp.mkdir(path)).await
    }

    async fn names(&mut self) -> Result<Vec<String>, Failure> {
        self.prepare_transfer().await?;
        // Some servers refuse to list an empty folder.
        let listed = step(&self.endpoint, "list the folder", unless_absent(self.ftp.nlst(None))).await?;
        Ok(listed.into_iter().flatten().filter_map(|path| Some(path.rsplit('/').next()?.to_owned())).collect())
    }

    async fn stamp(&mut self, path: &str) -> Result<Option<Stamp>, Failure> {
        let Some(size) = step(&self.endpoint, "measure a file", unless_absent(self.ftp.size(path))).await? else {
            return Ok(None);
        };
        let time = unless_refused(step(&self.endpoint, "date a file", self.ftp.mdtm(path)).await)?;
        Ok(Some((size, time.and_then(|time| Offset::UTC.to_timestamp(time).ok()))))
    }

    async fn read_from(&mut self, path: &str, offset: usize, limit: usize) -> Result<Vec<u8>, Failure> {
        self.prepare_transfer().await?;
        let (endpoint, action) = (&self.endpoint, "read a file");
        if offset > 0 {
            step(endpoint, action, self.ftp.resume_transfer(offset)).await?;
        }
        let (mut data, mut bytes) = (step(endpoint, action, self.ftp.retr_as_stream(path)).await?, Vec::new());
        while step(endpoint, action, async { data.read_buf(&mut bytes).await.map_err(FtpError::ConnectionError) })
            .await?
            > 0
        {
            if bytes.len() > limit {
                return Err(Failure::passing(endpoint.trouble("a file grew while it was read")));
            }
        }
        step(endpoint, action, data.finish()).await.map(|()| bytes)
    }

    async fn write(&mut self, path: &str, bytes: &[u8]) -> Result<(), Failure> {
        self.upload(path, bytes, false).await
    }

    async fn append(&mut self, path: &str, bytes: &[u8]) -> Result<(), Failure> {
        self.upload(path, bytes, true).await
    }

    async fn rename(&mut self, from: &str, to: &str) -> Result<(), Failure> {
        step(&self.endpoint, "rename the file", self.ftp.rename(from, to)).await
    }

    async fn delete(&mut self, path: &str) -> Result<(), Failure> {
        step(&self.endpoint, "delete the file", self.ftp.rm(path)).await
    }

    async fn close(mut self) {
        _ = step(&self.endpoint, "log out", self.ftp.quit()).await;
    }

    fn text_of(name: &FileName) -> String {
        names::text_of(name)
    }

    fn name_of(text: &str) -> FileName {
        names::name_of(text)
    }
}

impl Ftp {
    /// Logs in anew if the server would refuse another data connection.
    async fn prepare_transfer(&mut self) -> Result<(), Failure> {
        if !self.tickets.are_spent() {
            return Ok(());
        }
        let folder = self.folder().await?;
        step(&self.endpoint, "log out", self.ftp.quit()).await?;
        *self = Self::open(&self.endpoint).await?;
        self.enter(&folder).await
    }

    async fn upload(&mut self, path: &str, bytes: &[u8], appends: bool) -> Result<(), Failure> {
        self.prepare_transfer().await?;
        let (endpoint, action) = (&self.endpoint, "write the file");
        let mut data = match appends {
            true => step(endpoint, action, self.ftp.append_with_stream(path)).await?,
            false => step(endpoint, action, self.ftp.put_with_stream(path)).await?,
        };
        for chunk in bytes.chunks(CHUNK_BYTES) {
            step(endpoint, action, async { data.write_all(chunk).await.map_err(FtpError::ConnectionError) }).await?;
        }
        step(endpoint, action, data.finish()).await
    }
}

/// Only 550 means that there is no such file. Any other refusal must be reported.
async fn unless_absent<T>(step: impl Future<Output = FtpResult<T>>) -> FtpResult<Option<T>> {
    match step.await {
        Err(FtpError::UnexpectedResponse(reply)) if reply.status.code() == 550 => Ok(None),
        result => result.map(Some),
    }
}

/// Some servers answer one client too many with the code for a wrong password, so only the words tell.
fn is_full(reply: &[u8]) -> bool {
    static FULL: LazyLock<Regex> = LazyLock::new(|| {
        let crowd = "(clients|connections|users|sessions|hosts)";
        Regex::new(&format!(
            "(?i)(maximum|too many|limit).*{crowd}|(client|connection|user|session) limit|already (connected|logged)"
        ))
        .expect("it is valid")
    });
    FULL.is_match(reply)
}

/// In FTP a 4xx is passing and a 5xx final. The server's own words are left out, since they may quote a path.
async fn step<T>(endpoint: &Endpoint, action: &str, step: impl Future<Output = FtpResult<T>>) -> Result<T, Failure> {
    let trouble = |cause: &dyn std::fmt::Display| endpoint.trouble(format_args!("cannot {action}: {cause}"));
    match tokio::time::timeout(endpoint.timeout, step).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(FtpError::UnexpectedResponse(reply))) if reply.status.code() == 530 && is_full(&reply.body) => {
            Err(Failure::passing(trouble(&"the server has too many clients; if it lasts, lower `connections`")))
        }
        Ok(Err(FtpError::UnexpectedResponse(reply))) => {
            let code = reply.status.code();
            let remedy = if code == 530 {
                "check the user, the password, and whether the server needs ftps://"
            } else {
                "see the server's log"
            };
            let cause = trouble(&format_args!("the server answered {code} ({}); {remedy}", reply.status));
            Err(if code >= 500 { Failure::Final(cause) } else { Failure::passing(cause) })
        }
        Ok(Err(error @ FtpError::SecureError(_))) => {
            Err(Failure::passing(trouble(&format_args!("{error}; check `ca` and the host's name"))))
        }
        Ok(Err(error)) => Err(Failure::passing(trouble(&error))),
        Err(_) => Err(Failure::passing(trouble(&"the server does not answer"))),
    }
}
