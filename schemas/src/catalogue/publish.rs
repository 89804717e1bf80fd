//! A service's WSDL and XSDs as a server hands them out.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, escape::escape};

use super::locate::location_attribute;
use super::sources::Sources;
use super::wsdl::{WSDL, address_path, soap_address, soap_ports};
use super::{Catalogue, LookupError};
use crate::xml::decode_xml;
use crate::{Element, SchemaError};

impl Catalogue {
    /// Document `number` of a service, as UTF-8, for a server at `origin` (such as `https://host:8700`).
    ///
    /// Number 0 is the WSDL. Its addresses are at `origin`, it has only SOAP 1.1 ports, and every import points at
    /// what `link` makes of a number. `None` means that the service has no such document.
    pub fn publish(
        &self,
        service: &str,
        number: usize,
        origin: &str,
        link: impl Fn(usize) -> String,
    ) -> Result<Option<String>, LookupError> {
        let entry = self.entry(service)?;
        entry.service()?;
        let sources = Sources::gather(&entry.folder, &entry.versions[0].file)?;
        let Some((file, root)) = sources.documents.get(number) else { return Ok(None) };
        let bytes = entry.folder.read(file)?;
        let text = decode_xml(&bytes, None).map_err(|error| SchemaError::about(file, error))?;
        let published = rewrite(&text, root, |element, service| match sources.targets(element) {
            Some(targets) => Some((location_attribute(element), targets.iter().map(|number| link(*number)).collect())),
            None if element.name == "address" => {
                let own = || address_path(element.attribute("location").unwrap_or_default(), service);
                let path = entry.path.clone().unwrap_or_else(own);
                Some(("location", vec![format!("{origin}{path}")]))
            }
            None => None,
        });
        Ok(Some(published.map_err(|error| SchemaError::about(file, error))?))
    }
}

/// The text is edited rather than written anew, which keeps its prefixes, comments and lines.
///
/// `locations` is given each element with the name of its service, and says which attribute gets which values.
fn rewrite(
    text: &str,
    root: &Element,
    locations: impl Fn(&Element, &str) -> Option<(&'static str, Vec<String>)>,
) -> Result<String, quick_xml::Error> {
    // The file's own declaration may name an encoding that the text no longer has.
    let mut published = String::from(r#"<?xml version="1.0" encoding="UTF-8"?>"#);
    let (mut reader, mut elements, mut service) = (Reader::from_str(text), root.descendants(), "");
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event()?;
        let written = &text[start..reader.buffer_position() as usize];
        let (tag, element) = match &event {
            Event::Eof => return Ok(published),
            Event::Decl(_) => continue,
            Event::Start(tag) | Event::Empty(tag) => (tag, elements.next().unwrap_or(root)),
            _ => {
                published += written;
                continue;
            }
        };
        let is_open = matches!(event, Event::Start(_));
        if element.name == "service" {
            service = element.attribute("name").unwrap_or_default();
        }
        if is_passed_over(element) {
            element.descendants().skip(1).for_each(|_| _ = elements.next());
            if is_open {
                reader.read_to_end(tag.name())?;
            }
        } else if let Some((attribute, values)) = locations(element, service) {
            for value in values.iter().skip(1) {
                published += &(with_attribute(tag, attribute, Some(value)) + "/>");
            }
            published += &(with_attribute(tag, attribute, values.first()) + if is_open { ">" } else { "/>" });
        } else {
            published += written;
        }
    }
}

/// A client takes the first port that it finds, so one that is not served must not be offered.
fn is_passed_over(element: &Element) -> bool {
    &*element.namespace == WSDL
        && match &*element.name {
            "service" => soap_ports(element).next().is_none(),
            "port" => soap_address(element).is_none(),
            _ => false,
        }
}

/// The tag without its closing bracket.
fn with_attribute(tag: &BytesStart, name: &str, value: Option<&String>) -> String {
    let mut text = format!("<{}", tag.name().0);
    for other in tag.attributes().flatten().filter(|other| other.key.0 != name) {
        text += &format!(" {}=\"{}\"", other.key.0, other.value.replace('"', "&quot;"));
    }
    text + &value.map(|value| format!(" {name}=\"{}\"", escape(value))).unwrap_or_default()
}
