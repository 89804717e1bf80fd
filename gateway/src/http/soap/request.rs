//! Reads a client's call as the hub would, and finds the party that sends it.

use std::sync::Arc;

use bytes::Bytes;
use edsn_schemas::soap::{self, Body};
use edsn_schemas::{Catalogue, Element, HEADER, Header, Operation, Package};
use http::request::Parts;
use hyper::body::Incoming;
use uuid::Uuid;

use super::Front;
use super::answer::Refusal;
use super::connection::Client;
use crate::config::PartySettings;
use crate::error::Error;
use crate::gateway::{Gateway, weigh};
use crate::http::body::{Place, Unread, content_type};
use crate::model::{Name, Problem, Request, RequestKey, Submission, digest};
use crate::queue::Relay;
use crate::requests::{ReadOptions, dropped_header};

const MAX_VIOLATIONS: usize = 10;

pub async fn read(front: &Front, head: &Parts, body: Incoming, client: &Client) -> Result<(Relay, Place), Refusal> {
    let (bytes, place) = front.room.read(&head.headers, body).await.map_err(|unread| match unread {
        Unread::Compressed | Unread::TooLarge(_) => Refusal::invalid(unread),
        Unread::TooSlow | Unread::CutOff => Refusal::unfinished(unread),
    })?;
    let size = bytes.len();
    let package = || Package::read(content_type(&head.headers), bytes).map_err(Refusal::invalid);
    Ok((weigh(size, || parse(front, head, package()?, client))?, place))
}

fn parse(front: &Front, head: &Parts, package: Package, client: &Client) -> Result<Relay, Refusal> {
    let envelope =
        Element::parse_with_charset(&package.envelope, package.charset.as_deref()).map_err(Refusal::invalid)?;
    let is_signed = envelope.at(&["Header", "Security", "Signature"]).is_some();
    // It goes on labelled as UTF-8.
    let signed = (is_signed && str::from_utf8(&package.envelope).is_ok()).then(|| package.envelope.clone());
    let warning = dropped_header(&envelope).filter(|_| signed.is_none());
    let Body::Message(message) = soap::open(envelope).map_err(Refusal::invalid)? else {
        return Err(Refusal::invalid("this is a SOAP fault, not a request"));
    };
    let operation = operation(&front.gateway.catalogue, head.uri.path(), &message)?;
    let violations = operation.request().validate(&message);
    if !violations.is_empty() {
        return Err(Error::Invalid(violations.into_iter().take(MAX_VIOLATIONS).map(Problem::from).collect()).into());
    }
    let header = Header::of(&message);
    let (name, settings) = sender(&front.gateway, header, client)?;
    let written =
        header.message_id.ok_or_else(|| Refusal::invalid("its MessageID is empty; give each request a new UUID"))?;
    let message_id = Uuid::try_parse(written).ok();
    let key = RequestKey {
        name: message_id.map_or_else(|| written.to_owned(), |id| id.to_string()),
        alias: None,
        digest: content(name, &message, package.attachments.iter().map(|file| &file.bytes)),
        source: None,
    };
    let options = ReadOptions { attachments: &package.attachments, ..ReadOptions::sent_by(&settings.party) };
    let mut request = Request::of(operation, message, &options).map_err(Error::Invalid)?;
    request.source = Some("the SOAP front".into());
    request.warnings.extend(warning);
    let (submission, node) = (Submission::new(name.clone()), front.node.tenure.node());
    Ok(Relay { submission, request, key, message_id: message_id.map(Into::into), signed, node })
}

/// The path only decides between services that share a request.
fn operation(catalogue: &Catalogue, path: &str, message: &Element) -> Result<Arc<Operation>, Refusal> {
    catalogue.operation_for(message, None).or_else(|error| {
        let mut candidates =
            catalogue.service_names().filter_map(|name| catalogue.operation_for(message, Some(name)).ok());
        candidates.find(|one| path.ends_with(one.path())).ok_or_else(|| Refusal::invalid(error))
    })
}

fn sender<'a>(gateway: &'a Gateway, header: Header, client: &Client) -> Result<(&'a Name, &'a PartySettings), Refusal> {
    let id = header.sender.unwrap_or_default();
    let names_it =
        |subject: &String| subject.split(|character: char| !character.is_ascii_digit()).any(|number| number == id);
    if let Some(subject) = client.subject.as_ref().filter(|subject| !names_it(subject)) {
        return Err(Refusal::security(format!(
            "the SenderID {id:.40} is not in the subject of the client's certificate ({subject:.200}); use one that names it"
        )));
    }
    // One EAN can have a party for each role.
    let parties = gateway.config.parties.iter().filter(|(_, settings)| settings.party.id.as_str() == id);
    parties.min_by_key(|(_, settings)| header.sender_role != Some(&settings.party.role.to_string())).ok_or_else(|| {
        Refusal::security(format!("the gateway has no party with the SenderID {id:.40}; add it to gateway.toml"))
    })
}

/// Of the header, only what changes the request's effect. Clients renew the rest with each try.
fn content<'a>(party: &Name, message: &Element, files: impl Iterator<Item = &'a Bytes>) -> String {
    let fields = [&["Source", "SenderID"][..], &["Destination", "Receiver", "ReceiverID"], &["TestRequest"]];
    let fields = fields.map(|path| message.child(HEADER).and_then(|header| header.text_at(path)).unwrap_or_default());
    let parts = message.children.iter().filter(|child| child.name != HEADER).map(Element::to_xml);
    let parts: Vec<_> = parts.chain(files.map(|bytes| digest(bytes))).collect();
    digest(format!("{party}\t{}\t{}\t{}", message.name, fields.join("\t"), parts.join("\t")).as_bytes())
}
