//! Finds the operation and the body element in a caller's XML or JSON.

use std::sync::Arc;

use edsn_schemas::soap::{self, Body};
use edsn_schemas::{Catalogue, Charset, Element, HEADER, Operation};

use super::request::ReadOptions;
use crate::model::Problem;

/// With a warning, if something is left behind.
pub type Found = (Arc<Operation>, Element, Option<Problem>);

pub fn read(catalogue: &Catalogue, bytes: &[u8], options: &ReadOptions) -> Result<Found, Problem> {
    let bytes = &*Charset::apply(options.charset, bytes)?;
    if is_json(bytes) { read_json(catalogue, bytes, options) } else { read_xml(catalogue, bytes, options) }
}

/// By the first visible character, whatever byte order mark or padding comes before it.
fn is_json(bytes: &[u8]) -> bool {
    matches!(bytes.iter().find(|byte| byte.is_ascii_graphic()), Some(b'{' | b'['))
}

fn read_xml(catalogue: &Catalogue, bytes: &[u8], options: &ReadOptions) -> Result<Found, Problem> {
    let document = Element::parse(bytes)?;
    let warning = dropped_header(&document);
    let mut message = if document.name == "Envelope" { unwrap_envelope(document)? } else { document };
    let operation = match options.operation {
        Some(name) => catalogue.operation(name, options.service),
        None => catalogue.operation_for(&message, options.service),
    };
    let operation = operation.map_err(|error| Problem::on_line(message.line, error))?;
    require_request_of(&operation, &message)?;
    if operation.is_poll() {
        // Editors indent inside the empty content element, where the schema allows no white space.
        message.children.iter_mut().for_each(|content| content.text = content.text.trim().to_owned());
    }
    Ok((operation, message, warning))
}

/// Says what an envelope's SOAP Header holds, apart from a misplaced business header.
pub fn dropped_header(envelope: &Element) -> Option<Problem> {
    let header = envelope.child("Header").filter(|_| envelope.name == "Envelope")?;
    let names =
        header.children.iter().filter(|entry| entry.name != HEADER).map(|entry| format!("<{:.60}>", entry.name));
    let names = names.take(5).reduce(|all, name| format!("{all}, {name}"))?;
    let advice = "the gateway writes its own envelope, and signs that where `signature` is set";
    Some(Problem::on_line(header.line, format!("the SOAP Header's {names} is not sent; {advice}")))
}

fn unwrap_envelope(envelope: Element) -> Result<Element, Problem> {
    let line = envelope.line;
    let misplaced_header = envelope.at(&["Header", HEADER]).cloned();
    match soap::open(envelope).map_err(|error| Problem::on_line(line, error))? {
        Body::Fault(_) => Err(Problem::on_line(line, "this is a SOAP fault, not a request")),
        Body::Message(mut message) => {
            message.children.extend(misplaced_header.filter(|_| message.child(HEADER).is_none()));
            Ok(message)
        }
    }
}

/// The outer key names the request. With an operation given, the content alone will do.
fn read_json(catalogue: &Catalogue, bytes: &[u8], options: &ReadOptions) -> Result<Found, Problem> {
    let mut document = Element::parse_json("", bytes)?;
    let line = document.line;
    let name = match (options.operation, document.children.as_slice()) {
        (Some(name), _) => name,
        (None, [only]) => &only.name,
        (None, _) => {
            let advice = "the JSON must have one outer key, the request's name, as in {\"MoveInRequestEnvelope\": {...}}; \
                          or name the operation";
            return Err(Problem::on_line(line, advice));
        }
    };
    let operation = catalogue.operation(name, options.service).map_err(|error| Problem::on_line(line, error))?;
    let shape = operation.request();
    let wrapped = matches!(document.children.as_slice(), [only] if shape.child(&only.name).is_none() && !only.children.is_empty());
    let mut message = if wrapped { document.children.remove(0) } else { document };
    if !wrapped || options.operation.is_none() {
        message.name = shape.name().to_owned();
    }
    require_request_of(&operation, &message)?;
    shape.arrange(&mut message);
    shape.unclear_group(&message).map_or(Ok((operation.clone(), message, None)), |group| Err(group.into()))
}

fn require_request_of(operation: &Operation, message: &Element) -> Result<(), Problem> {
    let (name, wanted) = (operation.name(), operation.request().name());
    if message.name == wanted {
        return Ok(());
    }
    Err(Problem::on_line(message.line, format!("{:.100} is not the request of {name}; that is {wanted}", message.name)))
}
