//! The `http` route.

use std::path::PathBuf;
use std::time::Duration;

use edsn_schemas::MAX_DOCUMENT_BYTES;
use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use minijinja::Value;
use reqwest::{Client, Proxy, Response};
use serde::Deserialize;
use tokio::sync::OnceCell;
use url::{Origin, Url};

use crate::config::{HttpUrl, Period, Secret, client_config};
use crate::hub::{retry_after, root_cause};
use crate::model::Problem;
use crate::profiles::expression::{Escape, Template, literal_start};
use crate::profiles::{At, Call, Failure, Loader, Outlet, Receipt, Section, retry_for};

pub struct HttpRoute {
    url: Template,
    origin: Origin,
    method: Method,
    headers: Vec<(HeaderName, Header)>,
    timeout: Duration,
    retry_for: Duration,
    ca: Option<PathBuf>,
    proxy: Option<HttpUrl>,
    client: OnceCell<Client>,
}

enum Header {
    Template(Box<Template>),
    Secret(Secret),
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a header is text, { env = \"NAME\" } or { file = \"PATH\" }")]
enum HeaderSource {
    Text(String),
    Variable { env: String },
    File { file: PathBuf },
}

impl HttpRoute {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let url = section.require("url")?;
        let method = section
            .take::<String>("method")?
            .map(|name| name.value.to_uppercase().parse().map_err(|error| name.problem(error)));
        let mut headers = Vec::new();
        if let Some(mut entries) = section.table("headers")? {
            for name in entries.keys() {
                let source = entries.require::<HeaderSource>(&name)?;
                let header = match &source.value {
                    HeaderSource::Text(text) => {
                        Some(Header::Template(loader.inline(&source.holding(text.clone()), Escape::Text)?.into()))
                    }
                    HeaderSource::Variable { env } => loader.secret(Some(env.clone()), None).map(Header::Secret),
                    HeaderSource::File { file } => loader.secret(None, Some(file.clone())).map(Header::Secret),
                };
                let name =
                    name.parse().map_err(|_| source.problem("a header's name has only letters, digits and hyphens"))?;
                headers.extend(header.map(|header| (name, header)));
            }
        }
        Ok(Self {
            origin: fixed_origin(&url)?,
            url: loader.inline(&url, Escape::Url)?,
            method: method.transpose()?.unwrap_or(Method::POST),
            headers,
            timeout: section.get::<Period>("timeout")?.map_or(Duration::from_secs(30), Into::into),
            retry_for: retry_for(section)?,
            ca: section.get::<PathBuf>("ca")?.map(|ca| loader.path(ca)),
            proxy: section.get("proxy")?,
            client: OnceCell::new(),
        })
    }

    async fn call(&self, call: &Call) -> Result<Receipt, Failure> {
        let Call { payload, scope, .. } = call;
        let url =
            Url::parse(&self.url.render(scope).map_err(Failure::Final)?).ok().filter(|url| url.origin() == self.origin);
        let url = url.ok_or_else(|| Failure::Final("a value in the url would change its host".into()))?;
        let client = self.client.get_or_try_init(|| async { self.new_client() }).await.map_err(Failure::Final)?;
        let called = Some(format!("{} {:.200}", self.method, url.path()));
        let mut request = client.request(self.method.clone(), url);
        if !matches!(self.method, Method::GET | Method::HEAD) {
            request = request.header(CONTENT_TYPE, payload.content_type()).body(payload.bytes.clone());
        }
        if call.is_test {
            request = request.header("Edsn-Test", "true");
        }
        let request =
            request.header("Idempotency-Key", &call.key).headers(self.headers(scope).map_err(Failure::Final)?);
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => {
                return Ok(Receipt { is_in_doubt: !error.is_connect(), called, ..self.broken(&error).into() });
            }
        };
        let status = response.status();
        let failure = Failure::of_status(&self.server(), status, call.is_in_doubt, retry_after(response.headers()));
        Ok(Receipt {
            failure,
            status: Some(status.as_u16()),
            is_in_doubt: status.is_server_error(),
            reply_type: response
                .headers()
                .get(CONTENT_TYPE)
                .and_then(|name| Some(format!("{:.200}", name.to_str().ok()?))),
            reply: read(response).await,
            written: None,
            called,
        })
    }

    /// The URL's path and query are left out, because they may hold personal data or a token.
    fn broken(&self, error: &reqwest::Error) -> Failure {
        Failure::passing(format!("no answer from {}: {}", self.origin.ascii_serialization(), root_cause(error)))
    }

    fn headers(&self, scope: &Value) -> Result<HeaderMap, String> {
        let value = |(name, header): &(HeaderName, Header)| {
            let text = match header {
                Header::Template(template) => template.render(scope)?,
                Header::Secret(secret) => secret.reveal()?,
            };
            let value = HeaderValue::from_str(&text)
                .map_err(|_| format!("the header {name} holds a line break or control character"))?;
            Ok((name.clone(), value))
        };
        self.headers.iter().map(value).collect()
    }

    fn new_client(&self) -> Result<Client, String> {
        let tls = client_config(self.ca.as_deref(), None).map_err(|error| error.to_string())?;
        let builder = Client::builder().tls_backend_preconfigured(tls).redirect(reqwest::redirect::Policy::none());
        let builder =
            builder.timeout(self.timeout).user_agent(concat!("edsn-gateway/", env!("CARGO_PKG_VERSION"))).no_proxy();
        let proxy = self.proxy.as_ref().map(|proxy| Proxy::all(proxy.0.clone())).transpose();
        proxy
            .and_then(|proxy| proxy.into_iter().fold(builder, |builder, proxy| builder.proxy(proxy)).build())
            .map_err(|error| root_cause(&error))
    }
}

impl Outlet for HttpRoute {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Receipt> {
        Box::pin(async { self.call(call).await.unwrap_or_else(Receipt::from) })
    }

    fn server(&self) -> String {
        self.origin.ascii_serialization()
    }

    fn address(&self, scope: &Value) -> Result<String, String> {
        let mut address = format!("{} {}", self.method, self.url.render(scope)?);
        for (name, header) in &self.headers {
            let value =
                if let Header::Template(template) = header { template.render(scope)? } else { "(secret)".into() };
            address += &format!("\n{name}: {value}");
        }
        Ok(address)
    }

    fn retry_for(&self) -> Duration {
        self.retry_for
    }
}

/// The status has said how the call went. A body that breaks off, or is over the limit, is no reply.
async fn read(mut response: Response) -> Option<bytes::Bytes> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.ok()? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_DOCUMENT_BYTES {
            return None;
        }
    }
    (!body.is_empty()).then(|| body.into())
}

fn fixed_origin(url: &At<String>) -> Result<Origin, Problem> {
    let start = literal_start(&url.value);
    if start != url.value && !start.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?'])) {
        return Err(url.problem("the host must be written out; put values only after the / that follows it"));
    }
    HttpUrl::try_from(start.to_owned()).map(|parsed| parsed.0.origin()).map_err(|cause| url.problem(cause))
}
