//! Who may call what.

use std::net::IpAddr;

use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, Method, StatusCode, header};
use utoipa::PartialSchema;
use utoipa::openapi::OpenApi;
use utoipa::openapi::path::{ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};

use super::api::problem::{Answer, ProblemDetails};
use super::console::{self, session};
use crate::admin::{Caller, token_of_session};
use crate::cached::Cached;
use crate::gateway::Gateway;
use crate::model::{Access, Role, Token, digest};

const SUBMISSIONS: [&str; 3] = ["/v1/tasks", "/v1/profiles/{name}/jobs", "/v1/validate"];

#[derive(Default)]
pub struct Door {
    tokens: Cached<Vec<Token>>,
    access: Cached<Option<Access>>,
}

/// Anything that is not named here needs a token, so a new route is closed from the start.
pub fn role_for(method: &Method, route: &str) -> Option<Role> {
    match route {
        "/healthz" | "/readyz" => None,
        _ if console::PUBLIC.contains(&route) => None,
        _ if matches!(*method, Method::GET | Method::HEAD) => Some(Role::Read),
        _ if SUBMISSIONS.contains(&route) => Some(Role::Submit),
        _ => Some(Role::Operate),
    }
}

/// Writes each route's role into the document, and gives operators' actions their `reason`.
pub fn describe(description: &mut OpenApi) {
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("token", scheme);
    for (route, item) in &mut description.paths.paths {
        for (method, operation) in [(Method::GET, &mut item.get), (Method::POST, &mut item.post)] {
            let Some((role, operation)) = role_for(&method, route).zip(operation.as_mut()) else { continue };
            operation.security = Some(vec![SecurityRequirement::new("token", [role.to_string()])]);
            if role == Role::Operate {
                let reason = ParameterBuilder::new()
                    .name("reason")
                    .parameter_in(ParameterIn::Query)
                    .schema(Some(String::schema()));
                let reason = reason.required(Default::default()).description(Some("Why you do this, for the audit"));
                operation.parameters.get_or_insert_default().push(reason.build().into());
            }
        }
    }
}

impl Door {
    pub async fn admit(&self, gateway: &Gateway, head: &Parts, role: Role) -> Answer<Caller> {
        let tokens = self.tokens.get(gateway.store.all()).await?;
        let is_closed = self.access.get(gateway.store.get(Access::ID)).await?.iter().any(|access| access.is_closed);
        if tokens.is_empty() && !is_closed && gateway.config.listen.ip().is_loopback() {
            // A web page in the operator's browser can reach loopback by rebinding its own name.
            return match text(&head.headers, header::HOST.as_str()).is_none_or(is_loopback) {
                true => Ok(Caller(None)),
                false => {
                    Err(forbidden("the Host header names another machine; call this gateway as 127.0.0.1 or localhost"))
                }
            };
        }
        let bearer = text(&head.headers, header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let shown = match (bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")), session(&head.headers)) {
            (Some((_, secret)), _) => Some(digest(secret.trim().as_bytes())),
            (None, Some(session)) => token_of_session(&gateway.store, session).await?,
            (None, None) => None,
        };
        let Some(token) = tokens.iter().find(|token| Some(&token.digest) == shown.as_ref()) else {
            let detail = "the token is missing, unknown or revoked; send `Authorization: Bearer TOKEN`";
            return Err(ProblemDetails::new(StatusCode::UNAUTHORIZED, detail));
        };
        let caller = Caller(Some(token.clone()));
        if caller.may(role) {
            Ok(caller)
        } else {
            Err(forbidden(format!("the token {} lacks the role {role}; use one that has it", token.name)))
        }
    }
}

/// A page of another site may link here, and nothing more.
pub fn require_own_site(head: &Parts) -> Answer<()> {
    let header = |name| text(&head.headers, name);
    let is_link = head.method == Method::GET && header("sec-fetch-dest") == Some("document");
    let is_own = match header("sec-fetch-site") {
        Some(site) => matches!(site, "same-origin" | "none") || is_link,
        None => header("origin").is_none_or(|origin| origin.split_once("://").map(|(_, site)| site) == header("host")),
    };
    is_own
        .then_some(())
        .ok_or_else(|| forbidden("a page of another site may not call this gateway; call it from your server instead"))
}

fn forbidden(detail: impl ToString) -> ProblemDetails {
    ProblemDetails::new(StatusCode::FORBIDDEN, detail)
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
