//! Reads what a WSDL offers, without compiling its schemas.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::Folder;
use super::locate::{Reference, target_namespace};
use crate::{Element, SchemaError};

pub(super) const WSDL: &str = "http://schemas.xmlsoap.org/wsdl/";
const SOAP_BINDING: &str = "http://schemas.xmlsoap.org/wsdl/soap/";

/// One service of a WSDL.
#[derive(Debug)]
pub(super) struct Description {
    pub(super) file: PathBuf,
    pub(super) name: String,
    pub(super) operations: Vec<OperationDescription>,
}

#[derive(Debug)]
pub(super) struct OperationDescription {
    pub(super) name: String,
    /// That of its port.
    pub(super) path: String,
    pub(super) soap_action: String,
    pub(super) request: ElementName,
    pub(super) reply: ElementName,
}

#[derive(Debug, PartialEq)]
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

/// A service's name, with its description or why it has none.
pub(super) type Described = (String, Result<Description, SchemaError>);

/// The services with a SOAP 1.1 port. A WSDL that only serves to be imported has none.
pub(super) fn describe(folder: &Folder, file: &Path) -> Result<Vec<Described>, SchemaError> {
    let root = folder.parse(file)?;
    if root.name != "definitions" {
        return Err(SchemaError::at(file, &root, "this is not a WSDL 1.1 document; download it again"));
    }
    let is_usable = |service: &&Element| soap_ports(service).next().is_some();
    let Some(first) = root.child("service") else { return Ok(Vec::new()) };
    if !root.children_named("service").any(|service| is_usable(&service)) {
        let cause = "no service here has a SOAP 1.1 port, and SOAP 1.2 and HTTP ports are not supported; \
                     get the WSDL for SOAP 1.1";
        return Err(SchemaError::at(file, first, cause));
    }
    let wsdl = Wsdl::read(folder, file, root)?;
    let services = wsdl.documents[0].1.children_named("service").filter(is_usable);
    services
        .map(|service| {
            let name = wsdl.require(service, "name")?;
            Ok((name.to_owned(), wsdl.service(service, name)))
        })
        .collect()
}

pub(super) fn soap_ports(service: &Element) -> impl Iterator<Item = (&Element, &Element)> {
    service.children_named("port").filter_map(|port| Some((port, soap_address(port)?)))
}

pub(super) fn soap_address(port: &Element) -> Option<&Element> {
    soap_child(port, "address")
}

/// A WSDL, followed by those that it imports.
struct Wsdl {
    documents: Vec<(PathBuf, Element)>,
}

impl Wsdl {
    fn read(folder: &Folder, file: &Path, root: Element) -> Result<Self, SchemaError> {
        let (mut documents, mut next) = (vec![(file.to_owned(), root)], 0);
        while let Some((file, root)) = documents.get(next) {
            let mut imported = Vec::new();
            for import in Reference::all_in(file, root).filter(|_| root.name == "definitions") {
                let files = import.locate(folder)?;
                if files.is_empty() && import.location().is_some() {
                    return Err(import.missing());
                }
                imported.extend(files);
            }
            for file in imported {
                if documents.iter().all(|(known, _)| known != file) {
                    documents.push((file.to_owned(), folder.parse(file)?));
                }
            }
            next += 1;
        }
        Ok(Self { documents })
    }

    fn service(&self, service: &Element, name: &str) -> Result<Description, SchemaError> {
        let mut operations: Vec<OperationDescription> = Vec::new();
        for (port, address) in soap_ports(service) {
            let path = address_path(address.attribute("location").unwrap_or_default(), name);
            let binding = self.follow(port, "binding", "binding")?;
            let port_type = self.follow(binding, "type", "portType")?;
            for bound in binding.children_named("operation") {
                let mut operation = self.operation(bound, port_type, &path)?;
                match operations.iter().find(|known| known.name.eq_ignore_ascii_case(&operation.name)) {
                    // The same operation at a second address, as for HTTP and HTTPS.
                    Some(known) if known.request == operation.request => continue,
                    Some(_) => operation.name = format!("{}.{}", self.require(port, "name")?, operation.name),
                    None => {}
                }
                operations.push(operation);
            }
        }
        if operations.is_empty() {
            return Err(self.error(service, "the service has no operations; download the WSDL again"));
        }
        Ok(Description { file: self.documents[0].0.clone(), name: name.to_owned(), operations })
    }

    fn operation(&self, bound: &Element, port_type: &Element, path: &str) -> Result<OperationDescription, SchemaError> {
        let name = self.require(bound, "name")?;
        let declared = port_type.children_named("operation").find(|declared| declared.attribute("name") == Some(name));
        let declared = declared
            .ok_or_else(|| self.error(bound, format!("the portType lacks the operation {name}; correct its name")))?;
        let soap_action =
            soap_child(bound, "operation").and_then(|soap| soap.attribute("soapAction")).unwrap_or_default();
        if !soap_action.chars().all(|c| (' '..='~').contains(&c) && c != '"') {
            return Err(self.error(bound, "the soapAction cannot be sent in a header; use plain ASCII"));
        }
        Ok(OperationDescription {
            name: name.to_owned(),
            path: path.to_owned(),
            soap_action: soap_action.to_owned(),
            request: self.body_element(declared, bound, "input")?,
            reply: self.body_element(declared, bound, "output")?,
        })
    }

    /// The part of a message that the binding puts in the Body, rather than in a header or an attachment.
    fn body_element(&self, declared: &Element, bound: &Element, direction: &str) -> Result<ElementName, SchemaError> {
        let one_way = || format!("the operation has no {direction}; only request and reply is supported, so remove it");
        let usage = declared.child(direction).ok_or_else(|| self.error(declared, one_way()))?;
        let message = self.follow(usage, "message", "message")?;
        let bindings = || bound.child(direction).into_iter().flat_map(Element::descendants);
        let listed = bindings().find(|one| one.name == "body").and_then(|body| body.attribute("parts"));
        let is_of_message =
            |header: &Element| self.follow(header, "message", "message").is_ok_and(|own| std::ptr::eq(own, message));
        let elsewhere = bindings().filter(|one| one.name == "content" || one.name == "header" && is_of_message(one));
        let elsewhere: Vec<_> = elsewhere.filter_map(|one| one.attribute("part")).collect();
        let parts = message.children_named("part").filter(|part| {
            let name = part.attribute("name").unwrap_or_default();
            !elsewhere.contains(&name) && listed.is_none_or(|listed| listed.split_whitespace().any(|one| one == name))
        });
        let elements: Vec<_> = parts.filter_map(|part| Some((part, part.attribute("element")?))).collect();
        let cause = match elements[..] {
            [(part, element)] => match part.resolve(element) {
                Some((namespace, name)) => return Ok(ElementName { namespace, name: name.to_owned() }),
                None => format!("the prefix of {element} is not declared; add its xmlns"),
            },
            [] => "the message puts no element in the Body; get the WSDL for document/literal".to_owned(),
            _ => "the message puts several elements in the Body; name one in `parts` of its soap:body".to_owned(),
        };
        Err(self.error(message, cause))
    }

    /// The definition of kind `tag` that an attribute of `from` names. The namespace decides among equal names.
    fn follow(&self, from: &Element, attribute: &str, tag: &'static str) -> Result<&Element, SchemaError> {
        let written = self.require(from, attribute)?;
        let name = written.rsplit(':').next().unwrap_or_default();
        let namespace = from.resolve(written).map(|(namespace, _)| namespace);
        let definitions = self.documents.iter().filter_map(|(_, root)| {
            Some((root, root.children_named(tag).find(|definition| definition.attribute("name") == Some(name))?))
        });
        let best = definitions.min_by_key(|(root, _)| namespace.as_deref() != Some(target_namespace(root)));
        let missing = || format!("the {tag} {name} is not defined; correct its name, or import the WSDL that has it");
        best.map(|(_, definition)| definition).ok_or_else(|| self.error(from, missing()))
    }

    fn require<'a>(&self, element: &'a Element, attribute: &str) -> Result<&'a str, SchemaError> {
        let missing = || self.error(element, format!("<{}> lacks its {attribute} attribute; add it", element.name));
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
