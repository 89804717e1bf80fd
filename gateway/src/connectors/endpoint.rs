//! A server that a connector logs in to.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;
use url::{Position, Url};

use crate::config::{Period, Secret, certificate_flaw};
use crate::model::Problem;
use crate::profiles::{Loader, Section};

const WAIT_FOR_REFUSAL: Duration = Duration::from_millis(200);

pub type Socket = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub struct Endpoint {
    pub url: Url,
    pub is_secure: bool,
    pub port: u16,
    pub ca: Option<PathBuf>,
    /// For each step of a conversation.
    pub timeout: Duration,
    password: Option<Secret>,
}

impl Endpoint {
    /// `schemes` are the plain one and, if there is one, that with TLS; each with its usual port.
    pub fn parse(section: &mut Section, loader: &mut Loader, schemes: &[(&str, u16)]) -> Result<Self, Problem> {
        let given = section.require::<String>("url")?;
        let (plain, secure) = (schemes[0].0, schemes.get(1).map(|(scheme, _)| *scheme));
        let advice = || match secure {
            Some(secure) => given.problem(format!("write it like \"{secure}://user@host\", or {plain}:// without TLS")),
            None => given.problem(format!("write it like \"{plain}://user@host\"")),
        };
        let url = Url::parse(&given.value).ok().filter(Url::has_host).ok_or_else(advice)?;
        let (_, usual_port) = *schemes.iter().find(|(scheme, _)| *scheme == url.scheme()).ok_or_else(advice)?;
        if url.password().is_some() {
            return Err(given.problem("a URL may not hold a password; use password_env or password_file"));
        }
        let is_secure = Some(url.scheme()) == secure;
        let ca = if secure.is_some() { section.take::<PathBuf>("ca")? } else { None };
        if let Some((ca, secure)) = ca.as_ref().zip(secure).filter(|_| !is_secure && !section.is_for_tests()) {
            return Err(ca.problem(format!("{plain}:// has no TLS, so nothing would be verified; use {secure}://")));
        }
        Ok(Self {
            port: url.port().unwrap_or(usual_port),
            url,
            is_secure,
            ca: ca.map(|ca| loader.path(ca.value)),
            timeout: section.get::<Period>("timeout")?.map_or(Duration::from_secs(30), Into::into),
            password: loader.secret(section.get("password_env")?, section.get("password_file")?),
        })
    }

    pub fn of_web_server(url: &Url, timeout: Duration) -> Self {
        let port = url.port_or_known_default().unwrap_or_default();
        Self { url: url.clone(), is_secure: url.scheme() == "https", port, ca: None, timeout, password: None }
    }

    pub fn name(&self) -> String {
        format!("{}://{}", self.url.scheme(), &self.url[Position::BeforeHost..Position::AfterPort])
    }

    /// The URL's path.
    pub fn folder(&self) -> String {
        percent_decode_str(self.url.path().trim_matches('/')).decode_utf8_lossy().into_owned()
    }

    #[cfg(feature = "sftp")]
    pub fn has_password(&self) -> bool {
        self.password.is_some()
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// The user and the password, if the URL names a user.
    pub fn login(&self) -> Result<Option<(String, String)>, String> {
        let user = percent_decode_str(self.url.username()).decode_utf8_lossy().into_owned();
        let password = self.password.as_ref().map(Secret::reveal).transpose()?;
        Ok((!user.is_empty()).then(|| (user, password.unwrap_or_default())))
    }

    /// Names the server. The password is taken out, in case the server has repeated it.
    pub fn trouble(&self, cause: impl Display) -> String {
        let password = self.password.as_ref().and_then(|secret| secret.reveal().ok()).filter(|text| !text.is_empty());
        let cause = password.iter().fold(cause.to_string(), |cause, password| cause.replace(password, "***"));
        format!("{}: {:.300}", self.name(), cause.replace(char::is_control, " "))
    }

    #[cfg(any(feature = "amqp", feature = "jms", feature = "sftp"))]
    pub async fn connect(&self) -> Result<Socket, String> {
        self.connect_with(|| crate::config::client_config(self.ca.as_deref(), None).map_err(io::Error::other)).await
    }

    /// Connects and says nothing. With TLS 1.3, a server refuses a client's certificate just after the handshake.
    pub async fn knock(&self, tls: ClientConfig) -> Result<(), String> {
        let Either::Right(mut socket) = self.connect_with(|| Ok(tls)).await? else { return Ok(()) };
        match tokio::time::timeout(WAIT_FOR_REFUSAL, socket.read_u8()).await {
            Ok(Err(error)) => {
                Err(self.trouble(format_args!("{error}; if it wants a client certificate, check `certificate`")))
            }
            _ => Ok(()),
        }
    }

    /// One step, within the time-out.
    pub async fn step<T>(&self, step: impl Future<Output = io::Result<T>>) -> Result<T, String> {
        let answer = tokio::time::timeout(self.timeout, step).await.map_err(|_| self.trouble("it does not answer"))?;
        answer.map_err(|error| match certificate_flaw(&error, "ca") {
            Some(flaw) => self.trouble(format_args!("its certificate {flaw}")),
            None => self.trouble(error),
        })
    }

    async fn connect_with(&self, tls: impl FnOnce() -> io::Result<ClientConfig>) -> Result<Socket, String> {
        self.step(async {
            let socket = TcpStream::connect((self.host(), self.port)).await.map_err(|error| {
                io::Error::other(format!("cannot connect: {error}; check the url, and that the server runs"))
            })?;
            socket.set_nodelay(true)?;
            if !self.is_secure {
                return io::Result::Ok(Either::Left(socket));
            }
            let name = ServerName::try_from(self.host().to_owned()).map_err(io::Error::other)?;
            Ok(Either::Right(Box::new(TlsConnector::from(Arc::new(tls()?)).connect(name, socket).await?)))
        })
        .await
    }
}

impl AsRef<Endpoint> for Endpoint {
    fn as_ref(&self) -> &Self {
        self
    }
}
