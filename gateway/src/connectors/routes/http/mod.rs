//! The `http` route.

mod oauth;
mod server;
mod signature;

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use minijinja::Value;
use server::{Answer, Unanswered, WebServer};
use url::Url;

use crate::config::{HeaderSource, HttpUrl, Secret};
use crate::hub::retry_after;
use crate::model::Problem;
use crate::profiles::expression::{Escape, Template, literal_start};
use crate::profiles::{At, Call, Failure, Loader, Outlet, Receipt, Section, retry_for};

pub struct HttpRoute {
    server: WebServer,
    url: Template,
    method: Method,
    /// A later one takes the place of an earlier one with its name.
    headers: Vec<(HeaderName, Header)>,
    retry_for: Duration,
}

enum Header {
    Template(Box<Template>),
    Secret(Secret),
}

impl HttpRoute {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let base = section.require("url")?;
        let server = WebServer::parse(fixed_start(&base)?, section, loader)?;
        let url = section
            .take::<String>("path")?
            .map_or(base.holding(base.value.clone()), |path| path.holding(joined(&base.value, &path.value)));
        let method = section
            .take::<String>("method")?
            .map(|name| name.value.to_uppercase().parse().map_err(|error| name.problem(error)));
        let mut headers = Vec::new();
        if let Some(shared) = section.inherited::<BTreeMap<String, HeaderSource>>("headers")? {
            for (name, source) in &shared.value {
                headers.extend(Header::parse(name, shared.holding(source.clone()), loader)?);
            }
        }
        if let Some(mut entries) = section.table("headers")? {
            for name in entries.keys() {
                headers.extend(Header::parse(&name, entries.require(&name)?, loader)?);
            }
        }
        Ok(Self {
            server,
            url: loader.inline(&url, Escape::Url)?,
            method: method.transpose()?.unwrap_or(Method::POST),
            headers,
            retry_for: retry_for(section)?,
        })
    }

    pub async fn probe(&self) -> Result<(), String> {
        for (_, header) in &self.headers {
            if let Header::Secret(secret) = header {
                secret.reveal()?;
            }
        }
        self.server.probe().await
    }

    async fn call(&self, call: &Call) -> Result<Receipt, Failure> {
        let Call { payload, scope, .. } = call;
        let url = Url::parse(&self.url.render(scope).map_err(Failure::Final)?).ok();
        let url = url.filter(|url| url.origin() == self.server.url.origin());
        let url = url.ok_or_else(|| Failure::Final("a value in the url would change its host".into()))?;
        let called = Some(format!("{} {:.200}", self.method, url.path()));
        let (headers, has_body) =
            (self.headers(scope).map_err(Failure::Final)?, !matches!(self.method, Method::GET | Method::HEAD));
        let answer = self.server.call(&call.key, if has_body { &payload.bytes } else { b"" }, |client| {
            let mut request = client.request(self.method.clone(), url.clone());
            if has_body {
                request = request.header(CONTENT_TYPE, payload.content_type()).body(payload.bytes.clone());
            }
            if call.is_test {
                request = request.header("Edsn-Test", "true");
            }
            request.header("Idempotency-Key", &call.key).headers(headers.clone())
        });
        Ok(match answer.await {
            Err(Unanswered { failure, may_have_arrived }) => {
                Receipt { is_in_doubt: may_have_arrived, called, ..failure.into() }
            }
            Ok(Answer { status, headers, body }) => Receipt {
                failure: Failure::of_status(&self.server(), status, call.is_in_doubt, retry_after(&headers)),
                status: Some(status.as_u16()),
                is_in_doubt: status.is_server_error(),
                reply_type: headers.get(CONTENT_TYPE).and_then(|name| Some(format!("{:.200}", name.to_str().ok()?))),
                reply: body.filter(|body| !body.is_empty()),
                written: None,
                called,
            },
        })
    }

    fn headers(&self, scope: &Value) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        for (name, header) in &self.headers {
            let text = match header {
                Header::Template(template) => template.render(scope)?,
                Header::Secret(secret) => secret.reveal()?,
            };
            let value = HeaderValue::from_str(&text)
                .map_err(|_| format!("the header {name} holds a line break or control character"))?;
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

impl Header {
    fn parse(name: &str, source: At<HeaderSource>, loader: &mut Loader) -> Result<Option<(HeaderName, Self)>, Problem> {
        let header = match &source.value {
            HeaderSource::Text(text) => {
                Some(Self::Template(loader.inline(&source.holding(text.clone()), Escape::Text)?.into()))
            }
            HeaderSource::Variable { env } => loader.secret(Some(env.clone()), None).map(Self::Secret),
            HeaderSource::File { file } => loader.secret(None, Some(file.clone())).map(Self::Secret),
        };
        let name = name.parse().map_err(|_| source.problem("a header's name has only letters, digits and hyphens"))?;
        Ok(header.map(|header| (name, header)))
    }
}

impl Outlet for HttpRoute {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Receipt> {
        Box::pin(async { self.call(call).await.unwrap_or_else(Receipt::from) })
    }

    fn server(&self) -> String {
        self.server.name()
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

/// Both may have a query.
fn joined(base: &str, path: &str) -> String {
    let (start, query) = base.split_once('?').map_or((base, None), |(start, query)| (start, Some(query)));
    let query = query.map(|query| format!("{}{query}", if path.contains('?') { '&' } else { '?' }));
    format!("{}/{}{}", start.trim_end_matches('/'), path.trim_start_matches('/'), query.unwrap_or_default())
}

fn fixed_start(url: &At<String>) -> Result<Url, Problem> {
    let start = literal_start(&url.value);
    if start != url.value && !start.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?'])) {
        return Err(url.problem("the host must be written out; put values only after the / that follows it"));
    }
    HttpUrl::try_from(start.to_owned()).map(|parsed| parsed.0).map_err(|cause| url.problem(cause))
}
