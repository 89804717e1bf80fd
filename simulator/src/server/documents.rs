//! What a GET finds: the list of services, and their WSDLs and XSDs.

use std::fmt::Write;

use edsn_schemas::{Catalogue, Service, soap};
use http::request::Parts;
use http::{StatusCode, Uri};

use super::response::{self, Refusal, Response};
use super::{Server, host};

pub(super) fn get(server: &Server, head: &Parts) -> Result<Response, Refusal> {
    // The client's name for us also holds behind a port mapping, and when we listen on 0.0.0.0.
    let host = host(head).map_or_else(|| server.address.to_string(), |host| host.to_string());
    let origin = format!("{}://{host}", server.scheme());
    let catalogue = server.hub.catalogue();
    if head.uri == "/" {
        return Ok(response::whole(StatusCode::OK, response::TEXT, index(catalogue, &origin)));
    }
    let unknown = || (StatusCode::NOT_FOUND, format!("no such document; {origin}/ lists the WSDLs"));
    let (service, number) = wanted(catalogue, &head.uri).ok_or_else(unknown)?;
    let document = catalogue.publish(service.name(), number, &origin, |number| link(&origin, service, number));
    let document = document.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(response::whole(StatusCode::OK, soap::CONTENT_TYPE, document.ok_or_else(unknown)?))
}

fn wanted<'a>(catalogue: &'a Catalogue, uri: &Uri) -> Option<(&'a Service, usize)> {
    let query = || form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let value = |name| query().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    let named = value("wsdl")?;
    let service = if named.is_empty() { at_path(catalogue, uri.path())? } else { catalogue.service(&named).ok()? };
    Some((service, value("import").map_or(Some(0), |number| number.parse().ok())?))
}

fn index(catalogue: &Catalogue, origin: &str) -> String {
    let mut page = format!("This is an EDSN simulator. Its ledger is at {origin}/_sim/ledger\n");
    for service in catalogue.services() {
        _ = match service {
            Ok(service) => {
                let owns_path = at_path(catalogue, path(service)).is_some_and(|first| first.name() == service.name());
                let wsdl = if owns_path { format!("{origin}{}?wsdl", path(service)) } else { link(origin, service, 0) };
                let operations: Vec<_> = service.operations().iter().map(|operation| operation.name()).collect();
                writeln!(page, "\n{}: {}\n{wsdl}", service.name(), operations.join(", "))
            }
            Err(error) => writeln!(page, "\nNot served: {error}"),
        };
    }
    page
}

/// It names the service, because several may share a path.
fn link(origin: &str, service: &Service, number: usize) -> String {
    let name: String = form_urlencoded::byte_serialize(service.name().as_bytes()).collect();
    format!("{origin}/?wsdl={name}&import={number}")
}

fn at_path<'a>(catalogue: &'a Catalogue, wanted: &str) -> Option<&'a Service> {
    catalogue.services().flatten().find(|service| path(service) == wanted)
}

fn path(service: &Service) -> &str {
    service.operations().first().map_or("/", |operation| operation.path())
}
