//! A compiled service and its operations.

use std::path::PathBuf;
use std::sync::Arc;

use super::folder::Folder;
use super::polls;
use super::sources::Sources;
use super::wsdl::{Description, ElementName};
use crate::model::{Compiler, DeclarationId, Schema};
use crate::{MAX_DOCUMENT_BYTES, SchemaError, Shape};

/// The smart-meter services that came after P4.
const SMART_METER_SERVICES: [&str; 3] =
    ["Subscriptions", "GetHistoricalSmartMeterReadingSeries", "GetHistoricalSmartMeterReadingSeriesDifferential"];

/// One service of a WSDL.
#[derive(Debug)]
pub struct Service {
    name: String,
    origin: Origin,
    operations: Vec<Arc<Operation>>,
}

/// Where a service's WSDL came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Bundled,
    File(PathBuf),
}

/// One call: where it goes, what is sent and what comes back.
#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    service: String,
    name: String,
    path: String,
    soap_action: String,
    is_poll: bool,
    schema: Arc<Schema>,
    request: DeclarationId,
    reply: DeclarationId,
}

impl Service {
    /// The WSDL's service name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where its WSDL came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Its operations, in the WSDL's order.
    pub fn operations(&self) -> &[Arc<Operation>] {
        &self.operations
    }

    /// Whether the service of this name is about readings of smart meters, and came after P4.
    pub fn is_after_p4(name: &str) -> bool {
        SMART_METER_SERVICES.contains(&name)
    }

    /// For a WSDL whose address has no path.
    pub(super) fn usual_path(name: &str) -> String {
        if Self::is_after_p4(name) {
            format!("/b2b/synchroon/{name}")
        } else {
            format!("/b2b/synchroon/Responder{name}RespondingActivity")
        }
    }

    pub(super) fn moved_to(mut self, path: &str) -> Self {
        self.operations.iter_mut().for_each(|operation| Arc::make_mut(operation).path = path.to_owned());
        self
    }

    pub(super) fn set_polls(&mut self, polls: &[String]) {
        for operation in &mut self.operations {
            Arc::make_mut(operation).is_poll = polls.contains(&operation.name);
        }
    }

    /// Minor versions share namespaces, so each service gets a schema of its own.
    pub(super) fn compile(folder: &Folder, description: &Description) -> Result<Self, SchemaError> {
        let documents = Sources::gather(folder, &description.file)?.schemas()?;
        let mut compiler = Compiler::new(&documents)?;
        let mut root = |ElementName { namespace, name }: &ElementName| {
            let missing = || {
                SchemaError::about(
                    &description.file,
                    format!("no imported XSD declares {name} in {namespace}; put its XSD beside this file"),
                )
            };
            compiler.root(namespace, name)?.ok_or_else(missing)
        };
        let roots =
            description.operations.iter().map(|operation| Ok((root(&operation.request)?, root(&operation.reply)?)));
        let roots: Vec<_> = roots.collect::<Result<_, SchemaError>>()?;
        let schema = Arc::new(compiler.finish());
        let operations = description.operations.iter().zip(roots).map(|(operation, (request, reply))| Operation {
            service: description.name.clone(),
            name: operation.name.clone(),
            path: operation.path.clone(),
            soap_action: operation.soap_action.clone(),
            is_poll: polls::is_built_in(&operation.name),
            schema: schema.clone(),
            request,
            reply,
        });
        Ok(Self {
            name: description.name.clone(),
            origin: if folder.is_bundled { Origin::Bundled } else { Origin::File(description.file.clone()) },
            operations: operations.map(Arc::new).collect(),
        })
    }
}

impl Operation {
    /// The name of its service.
    pub fn service(&self) -> &str {
        &self.service
    }

    /// The WSDL's operation name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The path of the WSDL's address.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The SOAPAction, without the quotes that it is sent in.
    pub fn soap_action(&self) -> &str {
        &self.soap_action
    }

    /// The request's body element.
    pub fn request(&self) -> Shape<'_> {
        self.schema.shape(self.request)
    }

    /// The reply's body element.
    pub fn reply(&self) -> Shape<'_> {
        self.schema.shape(self.reply)
    }

    /// Whether the reply is a page of results of earlier requests.
    pub fn is_poll(&self) -> bool {
        self.is_poll
    }

    /// Whether it goes to a grid operator's smart meters, which have rules of their own.
    pub fn is_p4(&self) -> bool {
        self.service == "P4"
    }

    /// Whether a request holds many connections, each with a result that is polled later.
    pub fn is_batch(&self) -> bool {
        let repeats = |content: Shape| content.fields().any(|field| field.repeats);
        self.name.contains("Batch") && self.request().content().is_some_and(repeats)
    }

    /// The size of the largest SOAP document that may be sent.
    pub fn max_bytes(&self) -> usize {
        if self.is_p4() { 5_000_000 } else { MAX_DOCUMENT_BYTES }
    }
}
