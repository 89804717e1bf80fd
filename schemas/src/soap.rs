//! SOAP 1.1 envelopes with one body element.

use crate::{Element, Fault};

/// The envelope's namespace.
pub const NAMESPACE: &str = "http://schemas.xmlsoap.org/soap/envelope/";
/// The `Content-Type` of every message.
pub const CONTENT_TYPE: &str = "text/xml; charset=utf-8";

/// What an envelope carries.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Message(Element),
    Fault(Fault),
}

/// Why a document is not an envelope with one body element.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EnvelopeError {
    #[error("the root element is <{0:.100}>, not a SOAP Envelope")]
    NotSoap(String),
    #[error("the Envelope is not SOAP 1.1; its namespace must be {NAMESPACE}")]
    WrongVersion,
    #[error("the SOAP Body holds {0} elements; it must hold one")]
    NotOneElement(usize),
}

/// A complete document with `message` in its body.
pub fn envelope(message: &Element) -> String {
    wrap(|xml| message.write(xml, "", None))
}

/// The same for a message that [`Element::to_xml`] wrote.
pub fn envelope_around(message: &str) -> String {
    wrap(|xml| xml.push_str(message))
}

/// Takes the one element out of an envelope's body.
pub fn open(document: Element) -> Result<Body, EnvelopeError> {
    if document.name != "Envelope" {
        return Err(EnvelopeError::NotSoap(document.name));
    }
    if &*document.namespace != NAMESPACE {
        return Err(EnvelopeError::WrongVersion);
    }
    let bodies = document.children.into_iter().filter(|child| child.name == "Body");
    let elements: Vec<_> = bodies.flat_map(|body| body.children).collect();
    match <[Element; 1]>::try_from(elements) {
        Ok([fault]) if fault.name == "Fault" && &*fault.namespace == NAMESPACE => Ok(Body::Fault(Fault::read(&fault))),
        Ok([message]) => Ok(Body::Message(message)),
        Err(elements) => Err(EnvelopeError::NotOneElement(elements.len())),
    }
}

/// Whether the first tag of a document, which may be ill-formed or cut off, opens an envelope.
pub fn starts_as_envelope(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]);
    let first_tag = start.split('<').skip(1).find(|tag| !tag.starts_with(['?', '!']));
    let name = first_tag.and_then(|tag| tag.split(|c: char| c.is_whitespace() || c == '>' || c == '/').next());
    name.is_some_and(|name| name.rsplit(':').next() == Some("Envelope"))
}

pub(crate) fn wrap(write_body: impl FnOnce(&mut String)) -> String {
    let mut xml = String::with_capacity(2048);
    xml.extend([r#"<?xml version="1.0" encoding="UTF-8"?><soap:Envelope xmlns:soap=""#, NAMESPACE, r#""><soap:Body>"#]);
    write_body(&mut xml);
    xml + "</soap:Body></soap:Envelope>"
}
