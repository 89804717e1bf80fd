//! A file that an `edsn` route sends with its request.

use std::io::Read;
use std::path::PathBuf;

use edsn_schemas::{Attachment, MAX_ATTACHMENT_BYTES};
use minijinja::Value;

use super::content::{Content, Payload};
use super::expression::{Escape, Template};
use super::loader::Loader;
use super::section::Section;
use crate::model::Problem;

pub struct AttachedFile {
    name: Template,
    origin: Origin,
}

enum Origin {
    Content(Content),
    /// A path, and the folder that it starts from.
    Disk(Box<Template>, PathBuf),
}

impl AttachedFile {
    pub fn parse(mut section: Section, loader: &mut Loader) -> Result<Self, Problem> {
        let name = loader.inline(&section.require("name")?, Escape::Text)?;
        let origin = match section.take("path")? {
            Some(path) => Origin::Disk(loader.inline(&path, Escape::Path)?.into(), loader.path("")),
            None => Origin::Content(Content::parse(&mut section, loader)?),
        };
        section.finish().map(|()| Self { name, origin })
    }

    pub fn render(&self, scope: &Value, input: &Payload) -> Result<Attachment, String> {
        let bytes = match &self.origin {
            Origin::Content(content) => content.render(scope, input)?.bytes,
            Origin::Disk(path, folder) => {
                let (path, mut bytes) = (folder.join(path.render(scope)?), Vec::new());
                // One byte past the limit is enough to be refused for it.
                let read = std::fs::File::open(&path)
                    .and_then(|file| file.take(MAX_ATTACHMENT_BYTES as u64 + 1).read_to_end(&mut bytes));
                read.map(|_| bytes.into()).map_err(|error| format!("cannot read {}: {error}", path.display()))?
            }
        };
        Ok(Attachment::named(&self.name.render(scope)?, bytes))
    }
}
