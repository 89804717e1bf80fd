//! A web server, and the ways in which the gateway proves itself to it.

use std::path::PathBuf;
use std::time::Duration;

use bstr::ByteSlice;
use bytes::Bytes;
use edsn_schemas::MAX_DOCUMENT_BYTES;
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::{Client, Proxy, RequestBuilder, Response};
use rustls::ClientConfig;
use url::Url;

use super::oauth::OAuth2;
use super::signature::Signing;
use crate::config::{HttpUrl, Identity, IdentityFiles, Period, certificate_flaw, client_config, tls_error};
use crate::connectors::endpoint::Endpoint;
use crate::hub::root_cause;
use crate::model::Problem;
use crate::profiles::{Failure, Loader, Section};

pub struct WebServer {
    /// Its origin is that of every call.
    pub url: Url,
    timeout: Duration,
    ca: Option<PathBuf>,
    proxy: Option<HttpUrl>,
    identity: Option<IdentityFiles>,
    oauth2: Option<OAuth2>,
    signing: Option<Signing>,
    /// With the bytes of the certificate that it shows, so that renewing that needs no restart.
    client: Mutex<Option<(Option<Vec<u8>>, Client)>>,
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
}

/// A call without an answer.
pub struct Unanswered {
    pub failure: Failure,
    pub may_have_arrived: bool,
}

impl WebServer {
    pub fn parse(url: Url, section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let (certificate, key) = (section.take::<PathBuf>("certificate")?, section.get::<PathBuf>("key")?);
        let password = loader.secret(section.get("password_env")?, section.get("password_file")?);
        let identity = match certificate {
            Some(file) if url.scheme() != "https" && !section.is_for_tests() => {
                return Err(file.problem("http:// has no TLS, so it would not be shown; use https://"));
            }
            None if key.is_some() || password.is_some() => {
                return Err(
                    section.problem("there is a key or password but no certificate; add certificate = \"FILE\"")
                );
            }
            file => file.map(|file| IdentityFiles {
                certificate: loader.path(file.value),
                key: key.map(|key| loader.path(key)),
                password,
            }),
        };
        Ok(Self {
            url,
            timeout: section.get::<Period>("timeout")?.map_or(Duration::from_secs(30), Into::into),
            ca: section.get::<PathBuf>("ca")?.map(|ca| loader.path(ca)),
            proxy: section.get("proxy")?,
            identity,
            oauth2: section.take("oauth2")?.map(|keys| OAuth2::parse(keys, loader)).transpose()?,
            signing: section.take("sign")?.map(|keys| Signing::parse(keys, loader)).transpose()?,
            client: Mutex::default(),
        })
    }

    pub fn name(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Adds the token and the signature. After a 401 it calls once more, with a new token.
    pub async fn call(
        &self,
        id: &str,
        body: &[u8],
        request: impl Fn(&Client) -> RequestBuilder,
    ) -> Result<Answer, Unanswered> {
        let (client, mut refused) = (self.client().map_err(Failure::Final)?, None);
        loop {
            let token = match &self.oauth2 {
                Some(oauth2) => Some(oauth2.token(&client, refused.as_deref()).await?),
                None => None,
            };
            let signature = self.signing.as_ref().map(|signing| signing.headers(id, body)).transpose();
            let signature = signature.map_err(Failure::Final)?.into_iter().flatten();
            let request = signature.fold(request(&client), |request, (name, value)| request.header(name, value));
            let response = token.iter().fold(request, RequestBuilder::bearer_auth).send().await;
            let response = response.map_err(|error| Unanswered {
                failure: Failure::passing(unreachable_cause(&self.name(), &error)),
                may_have_arrived: !error.is_connect(),
            })?;
            if response.status() == StatusCode::UNAUTHORIZED && token.is_some() && refused.is_none() {
                refused = token;
                continue;
            }
            let (status, headers) = (response.status(), response.headers().clone());
            // An answer is stored, and may quote the request.
            let mask = |body: Bytes| token.iter().fold(body, |body, token| body.replace(token, "***").into());
            return Ok(Answer { status, headers, body: read_body(response).await.map(mask) });
        }
    }

    /// Gets a token and connects, without making a request.
    pub async fn probe(&self) -> Result<(), String> {
        let client = self.client()?;
        self.signing.iter().try_for_each(|signing| signing.headers("", b"").map(drop))?;
        if let Some(oauth2) = &self.oauth2 {
            oauth2.token(&client, None).await.map_err(Failure::into_cause)?;
        }
        let first_hop = self.proxy.as_ref().map_or(&self.url, |proxy| &proxy.0);
        Endpoint::of_web_server(first_hop, self.timeout).knock(self.tls()?).await
    }

    fn client(&self) -> Result<Client, String> {
        let shown = self.identity.as_ref().and_then(|files| std::fs::read(&files.certificate).ok());
        let mut held = self.client.lock();
        match &*held {
            Some((earlier, client)) if *earlier == shown => Ok(client.clone()),
            _ => Ok(held.insert((shown, self.new_client()?)).1.clone()),
        }
    }

    fn new_client(&self) -> Result<Client, String> {
        let builder =
            Client::builder().tls_backend_preconfigured(self.tls()?).redirect(reqwest::redirect::Policy::none());
        let builder =
            builder.timeout(self.timeout).user_agent(concat!("edsn-gateway/", env!("CARGO_PKG_VERSION"))).no_proxy();
        let proxy = self.proxy.as_ref().map(|proxy| Proxy::all(proxy.0.clone())).transpose();
        proxy
            .and_then(|proxy| proxy.into_iter().fold(builder, |builder, proxy| builder.proxy(proxy)).build())
            .map_err(|error| root_cause(&error))
    }

    fn tls(&self) -> Result<ClientConfig, String> {
        let load = |files| Identity::load(files).and_then(|own| own.check_validity(Timestamp::now()).map(|()| own));
        let identity = self.identity.as_ref().map(load).transpose();
        identity.and_then(|own| client_config(self.ca.as_deref(), own.as_ref())).map_err(|error| error.to_string())
    }
}

impl From<Failure> for Unanswered {
    fn from(failure: Failure) -> Self {
        Self { failure, may_have_arrived: false }
    }
}

/// The URL's path and query are left out, because they may hold personal data or a token.
pub fn unreachable_cause(server: &str, error: &reqwest::Error) -> String {
    let cause = match (certificate_flaw(error, "ca"), tls_error(error)) {
        (Some(flaw), _) => format!("its certificate {flaw}"),
        (None, Some(alert @ rustls::Error::AlertReceived(_))) => {
            format!("{alert}; if it wants a client certificate, check `certificate`")
        }
        _ => root_cause(error),
    };
    format!("no answer from {server}: {cause}")
}

/// The status has said how the call went. A body that breaks off, or is over the limit, is no reply.
pub async fn read_body(mut response: Response) -> Option<Bytes> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.ok()? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_DOCUMENT_BYTES {
            return None;
        }
    }
    Some(body.into())
}
