//! Logging in with a token, and out again.

use std::sync::Arc;

use axum::Form;
use axum::extract::{Query, State};
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::request::Parts;
use http::{HeaderMap, StatusCode, header};
use maud::html;
use serde::Deserialize;

use super::layout;
use super::visit::Shown;
use crate::admin::{SESSION_LIFETIME, log_in, log_out};
use crate::profiles::Engine;

const COOKIE: &str = "edsn_session=";

#[derive(Deserialize)]
pub struct Login {
    #[serde(default)]
    token: String,
    #[serde(default)]
    back: String,
}

pub fn session(headers: &HeaderMap) -> Option<&str> {
    let mut cookies =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.to_str().unwrap_or_default().split(';'));
    cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE))
}

pub fn is_browsing(head: &Parts) -> bool {
    head.headers.get(header::ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html"))
}

pub fn to_login(head: &Parts) -> Response {
    let back =
        head.uri.path_and_query().filter(|_| head.method == http::Method::GET).map_or("/", |place| place.as_str());
    Redirect::to(&format!("/login?{}", serde_urlencoded::to_string([("back", back)]).unwrap_or_default()))
        .into_response()
}

/// A link must not be able to send an operator on to another site.
pub fn local_address(given: &str) -> &str {
    let is_local = given.starts_with('/')
        && !given[1..].starts_with(['/', '\\'])
        && given.bytes().all(|byte| byte.is_ascii_graphic());
    if is_local { given } else { "/" }
}

pub async fn show(Query(login): Query<Login>) -> Html<String> {
    form(&login.back, false)
}

pub async fn enter(State(engine): State<Arc<Engine>>, headers: HeaderMap, Form(login): Form<Login>) -> Shown {
    let Some(session) = log_in(&engine.gateway.writer, &login.token).await? else {
        tracing::warn!("a login to the console was refused");
        return Ok((StatusCode::UNAUTHORIZED, form(&login.back, true)).into_response());
    };
    // The origin also tells of TLS that a proxy has ended.
    let is_secure = engine.gateway.config.tls.is_some()
        || headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let (seconds, secure) = (SESSION_LIFETIME.as_secs(), if is_secure { "; Secure" } else { "" });
    let cookie = format!("{COOKIE}{session}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(local_address(&login.back))).into_response())
}

pub async fn leave(State(engine): State<Arc<Engine>>, headers: HeaderMap) -> Shown {
    if let Some(session) = session(&headers) {
        log_out(&engine.gateway.writer, session).await?;
    }
    Ok(([(header::SET_COOKIE, format!("{COOKIE}; Path=/; Max-Age=0"))], Redirect::to("/login")).into_response())
}

fn form(back: &str, was_refused: bool) -> Html<String> {
    let card = html! {
        h1 { "Log in" }
        @if was_refused { p .problem role="alert" { "That token is unknown, or may not read." } }
        form .stack method="post" action="/login" {
            input type="hidden" name="back" value=(back);
            label { "Your token" input type="password" name="token" required autofocus autocomplete="current-password"; }
            button .primary { "Log in" }
        }
        p .muted { "An administrator makes one with " code { "edsn-gateway tokens add" } "." }
    };
    Html(layout::alone("Log in", card).into_string())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_addresses_on_this_site_are_followed() {
        let given = ["/tasks?a=1", "//evil.example", "/\\evil.example", "/\t/evil.example", "https://evil.example", ""];
        assert_eq!(given.map(super::local_address), ["/tasks?a=1", "/", "/", "/", "/", "/"]);
    }
}
