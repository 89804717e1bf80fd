//! Reads a request: which operation it calls, and whether the hub accepts it.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use edsn_schemas::signature::{self, Algorithm, SignatureError};
use edsn_schemas::{
    Attachment, Catalogue, Element, Fault, FaultCode, HEADER, Header, LookupError, Operation, Package, soap,
};

use super::{Request, Signing};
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
    pub attachments: Vec<Attachment>,
    pub signed: Option<Algorithm>,
}

/// A request's parts, before its operation is known.
struct Opened {
    package: Package,
    token: Result<Vec<u8>, SignatureError>,
    message: Element,
}

impl Reading {
    pub(super) fn of(request: &Request, catalogue: &Catalogue, signing: Option<&Signing>) -> Self {
        let opened = open(request);
        let message = opened.as_ref().map(|opened| &opened.message);
        let header = message.map(Header::of).unwrap_or_default();
        let routed = message.map_err(Clone::clone).and_then(|message| route(message, request, catalogue));
        let operation = routed.as_ref().ok().cloned();
        Self {
            sender: header.sender.map(str::to_owned),
            message_id: header.message_id.map(str::to_owned),
            correlation_id: header.correlation_id.map(str::to_owned),
            violations: operation.as_ref().map(|operation| violations(operation, request)).unwrap_or_default(),
            operation,
            call: routed.and_then(|operation| opened?.admit(operation, request.subject.as_deref(), signing)),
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
        self.attachments.iter().for_each(|file| file.bytes.hash(&mut hasher));
        hasher.finish()
    }
}

impl Opened {
    fn admit(self, operation: Arc<Operation>, subject: Option<&str>, signing: Option<&Signing>) -> Result<Call, Fault> {
        let Self { package, token, message } = self;
        if package.envelope.len() > operation.max_bytes() {
            let details = Some(format!("a message is at most {} bytes", operation.max_bytes()));
            return Err(Fault { code: Some(FaultCode(1)), text: "Protocol error".into(), details });
        }
        let violations = operation.request().validate(&message);
        if !violations.is_empty() {
            return Err(invalid(violations.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")));
        }
        check_manifest(&message, &package.attachments)?;

        let insecure = |details| Fault {
            code: Some(FaultCode(if operation.is_p4() { 3 } else { 4 })),
            ..Fault::standard(FaultCode(4), Some(details))
        };
        let check = |signing: &Signing| signing.check(&package, &token.map_err(|error| error.to_string())?);
        let checked = signing.filter(|_| operation.is_p4()).map(check).transpose();
        let (signed, signer) = checked.map_err(|why| insecure(format!("the request is refused: {why}")))?.unzip();
        for subject in subject.into_iter().chain(signer.as_deref()) {
            if let Some(sender) = Header::of(&message).sender
                && !subject.split(|character: char| !character.is_ascii_digit()).any(|number| number == sender)
            {
                return Err(insecure(format!(
                    "the SenderID {sender:.40} is not in the certificate's subject ({subject:.200})"
                )));
            }
        }
        Ok(Call { operation, message, attachments: package.attachments, signed })
    }
}

fn open(request: &Request) -> Result<Opened, Fault> {
    let package = Package::read(&request.content_type, request.body.clone()).map_err(invalid)?;
    let envelope = Element::parse_with_charset(&package.envelope, package.charset.as_deref()).map_err(invalid)?;
    let token = signature::token(&envelope);
    match soap::open(envelope).map_err(invalid)? {
        soap::Body::Message(message) => Ok(Opened { package, token, message }),
        soap::Body::Fault(_) => Err(invalid("the SOAP Body holds a Fault; it must hold a request")),
    }
}

fn check_manifest(message: &Element, attachments: &[Attachment]) -> Result<(), Fault> {
    let listed: BTreeSet<_> = Attachment::listed_in(message).into_iter().map(Attachment::name_in).collect();
    let attached: BTreeSet<_> = attachments.iter().map(|file| Attachment::name_in(&file.id)).collect();
    let mismatch = |name| invalid(format!("{name:.100} must be both an item of the Manifest and a part's Content-ID"));
    listed.symmetric_difference(&attached).next().map(mismatch).map_or(Ok(()), Err)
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
    request.soap_action.as_ref().is_some_and(|action| action.trim_matches('"') == operation.soap_action())
}

fn invalid(reason: impl ToString) -> Fault {
    Fault::standard(FaultCode(2), Some(reason.to_string()))
}
