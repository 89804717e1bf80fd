//! Reads a request: which operation it calls, and whether the hub accepts it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use edsn_schemas::{Catalogue, Element, Fault, FaultCode, HEADER, Header, LookupError, Operation, soap};

use super::Request;
use crate::Violation;

/// All that could be learnt from a request, even a refused one.
pub(super) struct Reading {
    pub operation: Option<Arc<Operation>>,
    pub sender: Option<String>,
    pub message_id: Option<String>,
    pub correlation_id: Option<String>,
    pub violations: Vec<Violation>,
    pub call: Result<Call, Fault>,
}

/// A valid request from the party that it names.
pub(super) struct Call {
    pub operation: Arc<Operation>,
    pub message: Element,
}

impl Reading {
    pub(super) fn of(request: &Request, catalogue: &Catalogue) -> Self {
        let message = open(&request.body);
        let header = message.as_ref().map(Header::of).unwrap_or_default();
        let routed = message.as_ref().map_err(Clone::clone).and_then(|message| route(message, request, catalogue));
        let operation = routed.as_ref().ok().cloned();
        Self {
            sender: header.sender.map(str::to_owned),
            message_id: header.message_id.map(str::to_owned),
            correlation_id: header.correlation_id.map(str::to_owned),
            violations: operation.as_ref().map(|operation| violations(operation, request)).unwrap_or_default(),
            operation,
            call: routed.and_then(|operation| Call { operation, message: message? }.admit(request.subject)),
        }
    }
}

impl Call {
    /// Stands for the content. It leaves out prefixes and the header, whose time a resend may renew.
    pub(super) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.message.name.hash(&mut hasher);
        let content = self.message.children.iter().filter(|child| child.name != HEADER);
        for element in content.flat_map(Element::descendants) {
            (&element.name, &element.text, element.children.len()).hash(&mut hasher);
            element.attributes.iter().for_each(|attribute| (&attribute.name, &attribute.value).hash(&mut hasher));
        }
        hasher.finish()
    }

    fn admit(self, subject: Option<&str>) -> Result<Self, Fault> {
        let violations = self.operation.request().validate(&self.message);
        if !violations.is_empty() {
            return Err(invalid(violations.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")));
        }
        if let Some((subject, sender)) = subject.zip(Header::of(&self.message).sender)
            && !subject.split(|character: char| !character.is_ascii_digit()).any(|number| number == sender)
        {
            let details = format!("the SenderID {sender:.40} is not in the certificate's subject ({subject:.200})");
            let code = if self.operation.service() == "P4" { FaultCode(3) } else { FaultCode(4) };
            return Err(Fault { code: Some(code), ..Fault::standard(FaultCode(4), Some(details)) });
        }
        Ok(self)
    }
}

fn open(body: &[u8]) -> Result<Element, Fault> {
    match soap::open(Element::parse(body).map_err(invalid)?).map_err(invalid)? {
        soap::Body::Message(message) => Ok(message),
        soap::Body::Fault(_) => Err(invalid("the SOAP Body holds a Fault; it must hold a request")),
    }
}

/// Among operations that share a body element the path decides, and then the SOAPAction.
fn route(message: &Element, request: &Request, catalogue: &Catalogue) -> Result<Arc<Operation>, Fault> {
    let services = match catalogue.operation_for(message, None) {
        Ok(operation) if has_action(&operation, request) => return Ok(operation),
        Ok(operation) => vec![operation.service().to_owned()],
        Err(LookupError::SeveralServices { services, .. }) => services,
        Err(error) => return Err(invalid(error)),
    };
    let usable = services.iter().filter_map(|name| catalogue.service(name).ok());
    let candidates = usable.flat_map(|service| service.operations()).filter(|known| known.request().names(message));
    let best = candidates.min_by_key(|known| (known.path() != request.path, !has_action(known, request)));
    best.cloned().ok_or_else(|| invalid(format!("the schemas of {} cannot be used", services.join(" and "))))
}

fn violations(operation: &Operation, request: &Request) -> Vec<Violation> {
    let mut violations = Vec::new();
    if !has_action(operation, request) {
        violations.push(Violation::WrongSoapAction { expected: operation.soap_action().to_owned() });
    }
    if operation.path() != request.path {
        violations.push(Violation::WrongPath { expected: operation.path().to_owned() });
    }
    violations
}

fn has_action(operation: &Operation, request: &Request) -> bool {
    request.soap_action.is_some_and(|action| action.trim_matches('"') == operation.soap_action())
}

fn invalid(reason: impl ToString) -> Fault {
    Fault::standard(FaultCode(2), Some(reason.to_string()))
}
