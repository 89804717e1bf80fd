//! What every request must pass before its handler sees it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{Method, StatusCode};
use utoipa::openapi::path::ParameterIn;
use utoipa::openapi::{OpenApi, RefOr};

use super::access::{self, Door};
use super::api::problem::{self, Answer, Explanation, ProblemDetails};
use super::console::{is_browsing, refusal, to_login};
use crate::gateway::Gateway;
use crate::model::Role;

const EMPTY_BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Guard {
    gateway: Arc<Gateway>,
    door: Door,
    /// What each route takes, from the OpenAPI document so that the two agree.
    routes: HashMap<String, HashMap<Method, Takes>>,
}

struct Takes {
    parameters: Vec<String>,
    body: bool,
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let is_browsing = is_browsing(&head);
    let response = match guard.admit(&mut head, body).await {
        Ok((role, body)) => {
            let answer = async { problem::from_plain_refusal(next.run(Request::from_parts(head, body)).await).await };
            match role {
                // An operator's action runs to its end, also if the caller hangs up.
                Some(Role::Operate) => {
                    tokio::spawn(answer).await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
                }
                _ => answer.await,
            }
        }
        Err(problem) => match problem.into_response() {
            response if response.status() == StatusCode::UNAUTHORIZED && is_browsing => to_login(&head),
            response => response,
        },
    };
    match response.extensions().get() {
        Some(Explanation(detail)) if is_browsing => refusal(response.status(), detail),
        _ => response,
    }
}

impl Guard {
    pub fn new(gateway: Arc<Gateway>, description: &OpenApi) -> Self {
        let routes = description.paths.paths.iter().map(|(path, item)| {
            let methods = [(Method::GET, &item.get), (Method::POST, &item.post)].into_iter();
            let names = methods.filter_map(|(method, operation)| {
                let all = operation.as_ref()?.parameters.iter().flatten();
                let in_query = all.filter_map(|parameter| match parameter {
                    RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => Some(parameter.name.clone()),
                    _ => None,
                });
                Some((
                    method,
                    Takes { parameters: in_query.collect(), body: operation.as_ref()?.request_body.is_some() },
                ))
            });
            (path.clone(), names.collect())
        });
        Self { gateway, door: Door::default(), routes: routes.collect() }
    }

    async fn admit(&self, head: &mut Parts, body: Body) -> Answer<(Option<Role>, Body)> {
        access::require_own_site(head)?;
        let route = head.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
        let role = access::role_for(&head.method, route);
        if let Some(role) = role {
            let caller = self.door.admit(&self.gateway, head, role).await?;
            head.extensions.insert(caller);
        }
        let route = head.extensions.get::<MatchedPath>().and_then(|path| self.routes.get(path.as_str()));
        let Some(takes) = route.and_then(|methods| methods.get(&head.method)) else { return Ok((role, body)) };
        takes.require_known_parameters(head)?;
        Ok((role, if takes.body || head.method.is_safe() { body } else { require_empty(body).await? }))
    }
}

impl Takes {
    /// A misspelt `test` or filter must not be passed over: it would act on the wrong things.
    fn require_known_parameters(&self, head: &Parts) -> Answer<()> {
        let known = &self.parameters;
        let mut given = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let Some((unknown, _)) = given.find(|(name, _)| !known.iter().any(|known| known == name)) else {
            return Ok(());
        };
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        let detail = format!("there is no query parameter {unknown:.100}; this route takes {known}");
        Err(ProblemDetails::new(StatusCode::BAD_REQUEST, detail))
    }
}

/// Nor must a `dry_run` or a filter that was sent as an action's body. Some clients always send an empty object.
async fn require_empty(body: Body) -> Answer<Body> {
    match tokio::time::timeout(EMPTY_BODY_TIMEOUT, to_bytes(body, 16)).await {
        Ok(Ok(bytes)) if matches!(bytes.trim_ascii(), b"" | b"{}" | b"null") => Ok(Body::empty()),
        _ => Err(ProblemDetails::new(
            StatusCode::BAD_REQUEST,
            "this route takes no body; give its options as query parameters, such as ?dry_run=true",
        )),
    }
}
