//! Where a server that stands in for the hub offers the WSDLs and XSDs.

use std::fmt::Write;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Catalogue, LookupError, Service};

impl Catalogue {
    /// Each service with its operations and the address of its WSDL, as text, for a server at `origin`.
    pub fn index(&self, origin: &str) -> String {
        let mut page = String::new();
        for service in self.services() {
            _ = match service {
                Ok(service) => {
                    let owns_path = self.at_path(path(service)).is_some_and(|first| first.name() == service.name());
                    let wsdl =
                        if owns_path { format!("{origin}{}?wsdl", path(service)) } else { link(origin, service, 0) };
                    let operations: Vec<_> = service.operations().iter().map(|operation| operation.name()).collect();
                    writeln!(page, "\n{}: {}\n{wsdl}", service.name(), operations.join(", "))
                }
                Err(error) => writeln!(page, "\nNot served: {error}"),
            };
        }
        page
    }

    /// The WSDL or XSD that a GET asks for.
    pub fn document_at(&self, origin: &str, path: &str, query: Option<&str>) -> Result<Option<String>, LookupError> {
        let value = |name: &str| {
            let mut pairs = query?.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
            pairs
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| percent_decode_str(value).decode_utf8_lossy())
        };
        let service = value("wsdl")
            .and_then(|named| if named.is_empty() { self.at_path(path) } else { self.service(&named).ok() });
        let number = value("import").map_or(Some(0), |number| number.parse().ok());
        let Some((service, number)) = service.zip(number) else { return Ok(None) };
        self.publish(service.name(), number, origin, |number| link(origin, service, number))
    }

    /// A hub's address may have a path of its own in front.
    fn at_path(&self, wanted: &str) -> Option<&Service> {
        self.services()
            .flatten()
            .find(|service| service.operations().iter().any(|operation| wanted.ends_with(operation.path())))
    }
}

/// It names the service, because several may share a path.
fn link(origin: &str, service: &Service, number: usize) -> String {
    format!("{origin}/?wsdl={}&import={number}", utf8_percent_encode(service.name(), NON_ALPHANUMERIC))
}

fn path(service: &Service) -> &str {
    service.operations().first().map_or("/", |operation| operation.path())
}
