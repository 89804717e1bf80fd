//! What every request must pass before its handler sees it.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::uri::Authority;
use http::{HeaderMap, Method, StatusCode, header};
use utoipa::openapi::path::ParameterIn;
use utoipa::openapi::{OpenApi, RefOr};

use super::problem::{self, ProblemDetails};

/// The query parameters of each route, taken from the OpenAPI document so that the two agree.
pub struct Guard(HashMap<String, HashMap<Method, Vec<String>>>);

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    match require_own_site(request.headers()).and_then(|()| guard.require_known_parameters(&request)) {
        Ok(()) => problem::from_plain_refusal(next.run(request).await).await,
        Err(problem) => problem.into_response(),
    }
}

impl Guard {
    pub fn new(description: &OpenApi) -> Self {
        let routes = description.paths.paths.iter().map(|(path, item)| {
            let methods = [(Method::GET, &item.get), (Method::POST, &item.post)].into_iter();
            let names = methods.filter_map(|(method, operation)| {
                let all = operation.as_ref()?.parameters.iter().flatten();
                let in_query = all.filter_map(|parameter| match parameter {
                    RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => Some(parameter.name.clone()),
                    _ => None,
                });
                Some((method, in_query.collect()))
            });
            (path.clone(), names.collect())
        });
        Self(routes.collect())
    }

    /// A misspelt `test` or filter must not be passed over: it would act on the wrong things.
    fn require_known_parameters(&self, request: &Request) -> Result<(), ProblemDetails> {
        let route = request.extensions().get::<MatchedPath>().and_then(|path| self.0.get(path.as_str()));
        let Some(known) = route.and_then(|methods| methods.get(request.method())) else { return Ok(()) };
        let mut given = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let Some((unknown, _)) = given.find(|(name, _)| !known.iter().any(|known| known == name)) else {
            return Ok(());
        };
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        let detail = format!("there is no query parameter {unknown:.100}; this route takes {known}");
        Err(ProblemDetails::new(StatusCode::BAD_REQUEST, detail))
    }
}

/// A web page in the operator's browser can reach loopback, by a form or by rebinding its own name.
fn require_own_site(headers: &HeaderMap) -> Result<(), ProblemDetails> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST);
    let refusal = if !host.is_none_or(is_loopback) {
        "the Host header names another machine; call this gateway as 127.0.0.1 or localhost"
    } else if text(header::ORIGIN).is_some_and(|origin| origin.split_once("://").map(|(_, site)| site) != host) {
        "a page of another site may not call this gateway; call it from your server instead"
    } else {
        return Ok(());
    };
    Err(ProblemDetails::new(StatusCode::FORBIDDEN, refusal))
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
