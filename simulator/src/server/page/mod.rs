//! The page at `/_sim/`. Its script uses the same JSON as any other client.

use std::net::IpAddr;

use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, LOCATION, ORIGIN};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};

use super::response::{self, Refusal, Response};
use super::{Server, control, host};

const POLICY: &str = "default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'";

pub(super) fn file(head: &Parts) -> Option<Response> {
    let (kind, text) = match head.uri.path().strip_prefix(control::PREFIX).filter(|_| head.method == Method::GET)? {
        "" => {
            let mut response = response::whole(StatusCode::FOUND, response::TEXT, "see /_sim/\n".into());
            response.headers_mut().insert(LOCATION, HeaderValue::from_static("/_sim/"));
            return Some(response);
        }
        "/" => ("text/html; charset=utf-8", include_str!("page.html")),
        "/page.css" => ("text/css; charset=utf-8", include_str!("page.css")),
        "/page.js" => ("text/javascript; charset=utf-8", include_str!("page.js")),
        _ => return None,
    };
    let mut response = response::whole(StatusCode::OK, kind, text.into());
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    Some(response)
}

/// Browsers name the page that makes a change. Only this one may, and only under a name that no other site can
/// point at this machine.
pub(super) fn refuse_other_pages(server: &Server, head: &Parts) -> Result<(), Refusal> {
    let Some(origin) = head.headers.get(ORIGIN).filter(|_| head.method != Method::GET) else { return Ok(()) };
    let is_json = head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    let own = host(head).filter(|host| *origin == format!("{}://{host}", server.scheme()));
    let Some(own) = own.filter(|_| is_json && head.uri.path().starts_with(control::PREFIX)) else {
        return Err((
            StatusCode::FORBIDDEN,
            "other web pages may not change the simulator; send no Origin header".into(),
        ));
    };
    let name = own.host().trim_matches(['[', ']']);
    let is_known = |known: &str| known.eq_ignore_ascii_case(name);
    if name.parse::<IpAddr>().is_ok() || is_known("localhost") || server.names.iter().any(|known| is_known(known)) {
        return Ok(());
    }
    Err((
        StatusCode::FORBIDDEN,
        format!("to change it from a page under this name, start the simulator with --host {name:.100}"),
    ))
}
