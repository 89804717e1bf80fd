//! Opens connections: TCP, a proxy's tunnel, TLS. A failure here means that nothing was sent.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{Method, Request, request};
use http_body_util::Full;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

use super::client::Exchange;
use super::tls_errors;
use super::verdict::Verdict;
use crate::config::{CredentialError, Identity, ServiceSettings, client_config};
use crate::model::Cause;

pub struct Connector {
    url: Url,
    tls: Option<TlsConnector>,
    proxy: Option<Url>,
    proxy_authorization: Option<String>,
}

pub struct Connection {
    pub sender: SendRequest<Full<Bytes>>,
    driver: AbortOnDropHandle<hyper::Result<()>>,
    verdict: Verdict,
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Connector {
    pub fn new(url: Url, settings: &ServiceSettings, identity: Option<&Identity>) -> Result<Self, CredentialError> {
        let secure = url.scheme() == "https";
        // A `ca` that is named but unreadable is a mistake even while the URL is plain HTTP.
        let tls = (secure || settings.ca.is_some()).then(|| client_config(settings.ca.as_deref(), identity));
        let tls = tls.transpose()?.filter(|_| secure);
        let login = settings.proxy.as_ref().zip(settings.proxy_password.as_ref()).map(|(proxy, password)| {
            let user = percent_encoding::percent_decode_str(proxy.username()).decode_utf8_lossy();
            Ok(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.reveal()?))))
        });
        Ok(Self {
            url,
            tls: tls.map(|config| Arc::new(config).into()),
            proxy: settings.proxy.clone(),
            proxy_authorization: login.transpose().map_err(CredentialError::Secret)?,
        })
    }

    /// A request for `path` below the URL's own path, unless the URL already ends in it.
    pub fn post(&self, path: &str) -> request::Builder {
        let prefix = self.url.path().trim_end_matches('/');
        let path = format!("{}{path}", prefix.strip_suffix(path).unwrap_or(prefix));
        let request = Request::post("/")
            .header(HOST, authority(&self.url))
            .header(USER_AGENT, concat!("edsn-gateway/", env!("CARGO_PKG_VERSION")));
        match (&self.proxy, &self.tls) {
            (Some(_), None) => self.authorized(request.uri(format!("http://{}{path}", authority(&self.url)))),
            _ => request.uri(path),
        }
    }

    pub async fn connect(&self) -> Result<Connection, (Cause, String)> {
        let unreachable = |error: &dyn std::error::Error| (Cause::Connection, self.failure(error));
        let tcp = TcpStream::connect(host_and_port(self.proxy.as_ref().unwrap_or(&self.url))).await;
        let tcp = tcp.and_then(|tcp| tcp.set_nodelay(true).map(|()| tcp)).map_err(|error| unreachable(&error))?;
        let (mut stream, verdict): (Box<dyn Stream>, _) = (Box::new(tcp), Verdict::default());
        if let Some(tls) = &self.tls {
            if self.proxy.is_some() {
                stream = self.tunnel(stream).await.map_err(|error| unreachable(&*error))?;
            }
            let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
            let name = ServerName::try_from(host).map_err(|error| unreachable(&error))?;
            let secured = tls.connect(name, stream).await;
            let secured = secured.map_err(|error| (Cause::Tls, tls_errors::handshake_failure(&error)))?;
            stream = Box::new(verdict.listen_to(secured));
        }
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(|error| unreachable(&error))?;
        Ok(Connection { sender, driver: AbortOnDropHandle::new(tokio::spawn(driver)), verdict })
    }

    pub fn failure(&self, why: impl std::fmt::Display) -> String {
        let through = self.proxy.as_ref().map(|proxy| format!(" through the proxy {}", authority(proxy)));
        format!("cannot connect to {}{}: {why}", authority(&self.url), through.unwrap_or_default())
    }

    async fn tunnel(
        &self,
        stream: Box<dyn Stream>,
    ) -> Result<Box<dyn Stream>, Box<dyn std::error::Error + Send + Sync>> {
        let (mut sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        let _driver = AbortOnDropHandle::new(tokio::spawn(driver.with_upgrades()));
        let target = host_and_port(&self.url);
        let request = self.authorized(Request::builder().method(Method::CONNECT).uri(&target).header(HOST, &target));
        let response = sender.send_request(request.body(Full::<Bytes>::default())?).await?;
        if !response.status().is_success() {
            return Err(format!("the proxy answered {}", response.status()).into());
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)))
    }

    fn authorized(&self, request: request::Builder) -> request::Builder {
        self.proxy_authorization.iter().fold(request, |request, login| request.header(PROXY_AUTHORIZATION, login))
    }
}

impl Connection {
    /// What a request's failure means.
    pub async fn explain(self, error: &hyper::Error, unsent: bool) -> Exchange {
        // An error that came before the request was taken up is reported by the driver.
        let earlier = if unsent { self.driver.await.ok().and_then(Result::err) } else { None };
        let error = earlier.as_ref().unwrap_or(error);
        let cause = tls_errors::meaning(error);
        if tls_errors::is_certificate_alert(error) && (unsent || self.verdict.is_awaited()) {
            Exchange::NotSent(Cause::Tls, cause)
        } else if unsent {
            Exchange::NotSent(Cause::Connection, format!("the hub closed the connection at once: {cause}"))
        } else {
            Exchange::NoAnswer(format!("the connection broke after sending: {cause}"))
        }
    }
}

fn authority(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn host_and_port(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
}
