//! A service's WSDL and XSDs as a server hands them out.

use std::path::Path;
use std::sync::LazyLock;

use quick_xml::escape::{escape, unescape};
use regex::{Captures, Regex};

use super::folder::Folder;
use super::wsdl::address_path;
use super::{Catalogue, LookupError};
use crate::{SchemaError, decode_text};

/// The text is edited rather than written anew, which keeps its prefixes, comments and lines.
static LOCATION: LazyLock<Regex> = LazyLock::new(|| {
    let tag = r"<(?:[^\s<>:]+:)?(import|include|address)\s(?:[^<>]*?\s)?(?:schemaLocation|location)\s*=\s*";
    Regex::new(&format!(r#"({tag})(?:"([^"]*)"|'([^']*)')"#)).expect("the pattern is valid")
});

struct Document<'a> {
    file: &'a Path,
    /// Each location that it refers to, with the index of the document that is meant.
    references: Vec<(String, usize)>,
}

impl Catalogue {
    /// Document `number` of a service, as UTF-8, for a server at `origin` (such as `https://host:8700`).
    ///
    /// Number 0 is the WSDL. Its address is at `origin`, and every import points at what `link`
    /// makes of a number. `None` means that the service has no such document.
    pub fn publish(
        &self,
        service: &str,
        number: usize,
        origin: &str,
        link: impl Fn(usize) -> String,
    ) -> Result<Option<String>, LookupError> {
        let service = self.service(service)?.name();
        let entry = &self.entries[service];
        let documents = documents(&entry.folder, &entry.versions[0].file)?;
        let Some(Document { file, references }) = documents.get(number) else { return Ok(None) };
        let bytes = entry.folder.read(file)?;
        let text = decode_text(&bytes).map_err(|error| SchemaError::about(file, error))?;
        let rewritten = LOCATION.replace_all(without_declaration(&text), |found: &Captures| {
            let written = found.get(3).or(found.get(4)).map_or("", |value| value.as_str());
            let location = unescape(written).unwrap_or_default();
            let target = match references.iter().find(|(known, _)| *known == location) {
                _ if &found[2] == "address" => format!("{origin}{}", address_path(&location, service)),
                Some((_, number)) => link(*number),
                None => return found[0].to_owned(),
            };
            format!("{}\"{}\"", &found[1], escape(target))
        });
        Ok(Some(format!(r#"<?xml version="1.0" encoding="UTF-8"?>{rewritten}"#)))
    }
}

/// The WSDL, followed by all that it leads to.
fn documents<'a>(folder: &'a Folder, wsdl: &'a Path) -> Result<Vec<Document<'a>>, SchemaError> {
    let mut files = vec![wsdl];
    let mut documents = Vec::new();
    while let Some(&file) = files.get(documents.len()) {
        let mut references = Vec::new();
        for reference in folder.parse(file)?.descendants().filter(|own| matches!(&*own.name, "import" | "include")) {
            let Some(location) = reference.attribute("schemaLocation").or(reference.attribute("location")) else {
                continue;
            };
            let target = folder.locate(file, reference, location)?;
            let number = files.iter().position(|known| *known == target).unwrap_or_else(|| {
                files.push(target);
                files.len() - 1
            });
            references.push((location.to_owned(), number));
        }
        documents.push(Document { file, references });
    }
    Ok(documents)
}

/// The file's own declaration may name an encoding that the text no longer has.
fn without_declaration(text: &str) -> &str {
    text.trim_start().strip_prefix("<?xml").and_then(|rest| rest.split_once("?>")).map_or(text, |(_, rest)| rest)
}
