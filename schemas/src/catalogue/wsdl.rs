//! Reads what a WSDL offers, without compiling its schemas.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::Folder;
use crate::{Element, SchemaError};

const SOAP_BINDING: &str = "http://schemas.xmlsoap.org/wsdl/soap/";

/// One service of a WSDL.
#[derive(Debug)]
pub(super) struct Description {
    pub(super) file: PathBuf,
    pub(super) name: String,
    pub(super) path: String,
    pub(super) operations: Vec<OperationDescription>,
    /// The `xsd:schema` elements under `types`, each with the WSDL that it stands in.
    pub(super) types: Vec<(PathBuf, Element)>,
}

#[derive(Debug)]
pub(super) struct OperationDescription {
    pub(super) name: String,
    pub(super) soap_action: String,
    pub(super) request: ElementName,
    pub(super) reply: ElementName,
}

#[derive(Debug)]
pub(super) struct ElementName {
    pub(super) namespace: Arc<str>,
    pub(super) name: String,
}

impl OperationDescription {
    /// What a user may call it by.
    pub(super) fn names(&self) -> [&str; 2] {
        [&self.name, &self.request.name]
    }
}

pub(super) fn describe(folder: &Folder, file: &Path) -> Result<Vec<Description>, SchemaError> {
    let wsdl = Wsdl::read(folder, file)?;
    let root = &wsdl.documents[0].1;
    if root.name != "definitions" {
        return Err(SchemaError::at(file, root, "this is not a WSDL 1.1 document; download it again"));
    }
    root.children_named("service").map(|service| wsdl.service(service)).collect()
}

/// A WSDL, followed by those that it imports.
struct Wsdl {
    documents: Vec<(PathBuf, Element)>,
}

impl Wsdl {
    fn read(folder: &Folder, file: &Path) -> Result<Self, SchemaError> {
        let mut documents: Vec<(PathBuf, Element)> = Vec::new();
        let mut waiting = vec![file];
        while let Some(file) = waiting.pop() {
            if documents.iter().all(|(known, _)| known != file) {
                let root = folder.parse(file)?;
                for import in root.children_named("import") {
                    waiting.extend(import.attribute("location").map(|at| folder.locate(file, import, at)).transpose()?);
                }
                documents.push((file.to_owned(), root));
            }
        }
        Ok(Self { documents })
    }

    fn service(&self, service: &Element) -> Result<Description, SchemaError> {
        let name = self.require(service, "name")?;
        let port = service.children_named("port").find_map(|port| Some((port, soap_child(port, "address")?)));
        let (port, address) = port.ok_or_else(|| self.error(service, "the service has no SOAP 1.1 port"))?;
        let binding = self.follow(port, "binding", "binding")?;
        let port_type = self.follow(binding, "type", "portType")?;
        let operations = binding.children_named("operation").map(|bound| self.operation(bound, port_type));
        let types = self.documents.iter().flat_map(|(file, root)| {
            let schemas = root.children_named("types").flat_map(|types| types.children_named("schema"));
            schemas.map(|schema| (file.clone(), schema.clone()))
        });
        Ok(Description {
            file: self.documents[0].0.clone(),
            name: name.to_owned(),
            path: address_path(address.attribute("location").unwrap_or_default(), name),
            operations: operations.collect::<Result<_, _>>()?,
            types: types.collect(),
        })
    }

    fn operation(&self, bound: &Element, port_type: &Element) -> Result<OperationDescription, SchemaError> {
        let name = self.require(bound, "name")?;
        let declared = port_type.children_named("operation").find(|declared| declared.attribute("name") == Some(name));
        let declared = declared.ok_or_else(|| self.error(bound, format!("the portType lacks the operation {name}")))?;
        let soap_action =
            soap_child(bound, "operation").and_then(|soap| soap.attribute("soapAction")).unwrap_or_default();
        if !soap_action.chars().all(|c| (' '..='~').contains(&c) && c != '"') {
            return Err(self.error(bound, "the soapAction cannot be sent in a header; use plain ASCII"));
        }
        Ok(OperationDescription {
            name: name.to_owned(),
            soap_action: soap_action.to_owned(),
            request: self.body_element(declared, "input")?,
            reply: self.body_element(declared, "output")?,
        })
    }

    fn body_element(&self, operation: &Element, direction: &str) -> Result<ElementName, SchemaError> {
        let usage = operation
            .child(direction)
            .ok_or_else(|| self.error(operation, format!("the operation has no {direction}")))?;
        let message = self.follow(usage, "message", "message")?;
        let element = message.children_named("part").find_map(|part| part.resolve(part.attribute("element")?));
        let (namespace, name) = element
            .ok_or_else(|| self.error(message, "the message names no element; only document/literal is supported"))?;
        Ok(ElementName { namespace, name: name.to_owned() })
    }

    /// The definition of kind `tag` that an attribute of `from` names.
    fn follow(&self, from: &Element, attribute: &str, tag: &'static str) -> Result<&Element, SchemaError> {
        let name = self.require(from, attribute)?.rsplit(':').next();
        let mut definitions = self.documents.iter().flat_map(|(_, root)| root.children_named(tag));
        definitions
            .find(|definition| definition.attribute("name") == name)
            .ok_or_else(|| self.error(from, format!("the {tag} {} is not defined", name.unwrap_or_default())))
    }

    fn require<'a>(&self, element: &'a Element, attribute: &str) -> Result<&'a str, SchemaError> {
        let missing = || self.error(element, format!("<{}> lacks its {attribute} attribute", element.name));
        element.attribute(attribute).ok_or_else(missing)
    }

    fn error(&self, element: &Element, cause: impl Into<String>) -> SchemaError {
        let holds = |(_, root): &&(PathBuf, Element)| root.descendants().any(|own| std::ptr::eq(own, element));
        SchemaError::at(&self.documents.iter().find(holds).unwrap_or(&self.documents[0]).0, element, cause)
    }
}

fn soap_child<'a>(parent: &'a Element, name: &'a str) -> Option<&'a Element> {
    parent.children_named(name).find(|child| &*child.namespace == SOAP_BINDING)
}

/// The host in a WSDL is never used. Some have no path either, and get EDSN's usual one.
pub(super) fn address_path(location: &str, service: &str) -> String {
    let after_scheme = location.trim().split_once("://").map_or("", |(_, rest)| rest);
    match after_scheme.find('/').map(|start| &after_scheme[start..]) {
        Some(path) if path != "/" => path.to_owned(),
        _ => super::Service::usual_path(service),
    }
}
