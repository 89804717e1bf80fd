//! What a GET finds: the list of services, and their WSDLs and XSDs.

use edsn_schemas::soap;
use http::StatusCode;
use http::request::Parts;

use super::response::{self, Refusal, Response};
use super::{Server, host};

pub(super) fn get(server: &Server, head: &Parts) -> Result<Response, Refusal> {
    // The client's name for us also holds behind a port mapping, and when we listen on 0.0.0.0.
    let host = host(head).map_or_else(|| server.address.to_string(), |host| host.to_string());
    let origin = format!("{}://{host}", server.scheme());
    let catalogue = server.hub.catalogue();
    if head.uri == "/" {
        let page = format!(
            "This is an EDSN simulator. Its page is at {origin}/_sim/ and its ledger at {origin}/_sim/ledger\n{}",
            catalogue.index(&origin)
        );
        return Ok(response::whole(StatusCode::OK, response::TEXT, page));
    }
    let unknown = || (StatusCode::NOT_FOUND, format!("no such document; {origin}/ lists the WSDLs"));
    let document = catalogue.document_at(&origin, head.uri.path(), head.uri.query());
    let document = document.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(response::whole(StatusCode::OK, soap::CONTENT_TYPE, document.ok_or_else(unknown)?))
}
