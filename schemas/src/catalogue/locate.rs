//! Which files of a schemas folder an import or include means. A URL is never fetched.

use std::collections::HashSet;
use std::path::Path;

use percent_encoding::percent_decode_str;

use super::folder::{Folder, Kind, without_dots};
use crate::model::XSD;
use crate::{Element, SchemaError};

/// An `import` or `include` in a WSDL or XSD.
#[derive(Clone, Copy)]
pub(super) struct Reference<'a> {
    pub(super) file: &'a Path,
    /// The `definitions` or `schema` that it stands in.
    pub(super) owner: &'a Element,
    pub(super) element: &'a Element,
}

impl<'a> Reference<'a> {
    pub(super) fn all_in(file: &'a Path, owner: &'a Element) -> impl Iterator<Item = Self> {
        let elements = owner.children.iter().filter(|child| matches!(&*child.name, "import" | "include"));
        elements.map(move |element| Self { file, owner, element })
    }

    pub(super) fn location(self) -> Option<&'a str> {
        self.element.attribute(location_attribute(self.element)).map(str::trim).filter(|at| !at.is_empty())
    }

    pub(super) fn namespace(self) -> &'a str {
        if self.is_include() { target_namespace(self.owner) } else { self.element.attribute("namespace").unwrap_or("") }
    }

    pub(super) fn is_include(self) -> bool {
        self.element.name == "include"
    }

    /// The files that it means: several if a namespace was saved in parts, and none if nothing fits.
    pub(super) fn locate(self, folder: &Folder) -> Result<Vec<&Path>, SchemaError> {
        let named = self.by_name(folder);
        if !named.is_empty() && named.iter().all(|file| folder.head(file).is_none() || self.fits(folder, file)) {
            return self.settle(folder, named, false);
        }
        let found = self.by_namespace(folder);
        if found.is_empty() { self.settle(folder, named, false) } else { self.settle(folder, found, true) }
    }

    /// The file that its location names: by its path, beside the importer, in Visual Studio's map or anywhere.
    pub(super) fn by_name(self, folder: &Folder) -> Vec<&Path> {
        let Some(location) = self.location() else { return Vec::new() };
        let beside = self.file.parent().unwrap_or(Path::new(""));
        let at = |path: &str| {
            let wanted = without_dots(&beside.join(path));
            folder.files().find(|file| file.as_os_str().eq_ignore_ascii_case(&wanted))
        };
        let name = self.file_name();
        let mapped = || at(&folder.saved_name(beside, location)?);
        if let Some(file) = at(&self.path()).or_else(mapped).or_else(|| at(&name)) {
            return vec![file];
        }
        let is_copy = |file: &&Path| file.file_name().is_some_and(|own| own.eq_ignore_ascii_case(&name));
        if self.names_a_file() { self.nearest(folder.files().filter(is_copy).collect()) } else { Vec::new() }
    }

    pub(super) fn missing(self) -> SchemaError {
        let (name, namespace) = (self.last_segment(), self.namespace());
        self.error(format!("{name} is missing, and no file stands for it in \"{namespace}\"; put it beside this file"))
    }

    fn by_namespace(self, folder: &Folder) -> Vec<&Path> {
        let own = definitions(self.owner);
        let mut found = Vec::new();
        for file in folder.files().filter(|file| *file != self.file && self.fits(folder, file)) {
            // An XSD without a namespace fits every include, so that alone does not make it the named file.
            let is_adopted = folder.head(file).is_some_and(|head| head.namespace != self.namespace());
            let is_stranger = is_adopted && self.names_a_file() && !self.resembles(file);
            // Another version of the importer is no part of it.
            let is_rival = || folder.parse(file).is_ok_and(|root| !definitions(&root).is_disjoint(&own));
            if !(is_stranger
                || self.is_other_version(file)
                || self.namespace() == target_namespace(self.owner) && is_rival())
            {
                found.push(file);
            }
        }
        let found = preferring(self.nearest(found), |file| self.resembles(file));
        preferring(found, |file| !folder.parse(file).is_ok_and(|root| root.child("service").is_some()))
    }

    /// Copies count once. Files that define the same name differently are versions, of which only one can be meant.
    fn settle<'f>(self, folder: &Folder, files: Vec<&'f Path>, in_parts: bool) -> Result<Vec<&'f Path>, SchemaError> {
        if files.len() < 2 {
            return Ok(files);
        }
        let mut distinct: Vec<(&Path, Element)> = Vec::new();
        for file in files {
            let root = folder.parse(file)?;
            if distinct.iter().all(|(_, known)| *known != root) {
                distinct.push((file, root));
            }
        }
        let mut defined = HashSet::new();
        let are_parts = in_parts && distinct.iter().flat_map(|(_, root)| definitions(root)).all(|d| defined.insert(d));
        if distinct.len() == 1 || are_parts {
            return Ok(distinct.iter().map(|(file, _)| *file).collect());
        }
        let wanted = self.location().map_or_else(|| format!("\"{}\"", self.namespace()), |_| self.last_segment());
        let files: Vec<_> = distinct.iter().map(|(file, _)| file.display().to_string()).collect();
        Err(self.error(format!(
            "{wanted} may be {}; keep only the right one beside this file, or name it in {}",
            files.join(" or "),
            location_attribute(self.element)
        )))
    }

    fn fits(self, folder: &Folder, file: &Path) -> bool {
        // Some WSDLs import an XSD as if it were a WSDL.
        let wants_xsd = &*self.element.namespace == XSD || self.last_segment().to_lowercase().contains("xsd");
        folder.head(file).is_some_and(|head| {
            (head.kind == Kind::Xsd) == wants_xsd
                && (head.namespace == self.namespace() || self.is_include() && head.namespace.is_empty())
        })
    }

    /// Those in the importer's folder, or else below it, or else likewise for each folder above.
    fn nearest(self, mut files: Vec<&Path>) -> Vec<&Path> {
        let distance = |file: &Path| {
            let mut folders = self.file.ancestors().skip(1).enumerate();
            let shared = folders.find(|(_, folder)| file.starts_with(folder));
            shared.map(|(steps, folder)| (steps, file.parent() != Some(folder)))
        };
        let least = files.iter().map(|file| distance(file)).min();
        files.retain(|file| Some(distance(file)) == least);
        files
    }

    /// A browser or `wget` replaces the punctuation in a URL's last part, and may add an extension.
    fn resembles(self, file: &Path) -> bool {
        let wanted = letters_and_digits(&self.last_segment());
        let mut names = [file.file_name(), file.file_stem()].into_iter().flatten();
        names.any(|name| letters_and_digits(&percent_decode_str(&name.to_string_lossy()).decode_utf8_lossy()) == wanted)
    }

    /// `Order_1p1.xsd` does not stand for `Order_1p2.xsd`. Saving a file only ever appends to its number.
    fn is_other_version(self, file: &Path) -> bool {
        let split = |name: &str| letters_and_digits(name).chars().partition::<String, _>(|c| c.is_numeric());
        let (wanted, own) = (split(&self.file_name()), split(&file.file_name().unwrap_or_default().to_string_lossy()));
        self.names_a_file() && own.1 == wanted.1 && !own.0.is_empty() && !own.0.starts_with(&wanted.0)
    }

    fn names_a_file(self) -> bool {
        Path::new(&self.file_name()).extension().is_some()
    }

    fn file_name(self) -> String {
        self.last_segment().rsplit('=').next().unwrap_or_default().to_owned()
    }

    fn last_segment(self) -> String {
        self.path().rsplit('/').next().unwrap_or_default().to_owned()
    }

    fn path(self) -> String {
        percent_decode_str(self.location().unwrap_or_default()).decode_utf8_lossy().replace('\\', "/")
    }

    fn error(self, cause: String) -> SchemaError {
        SchemaError::at(self.file, self.element, cause)
    }
}

pub(super) fn location_attribute(reference: &Element) -> &'static str {
    if &*reference.namespace == XSD { "schemaLocation" } else { "location" }
}

pub(super) fn target_namespace(root: &Element) -> &str {
    root.attribute("targetNamespace").unwrap_or_default()
}

pub(super) fn letters_and_digits(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

fn definitions(root: &Element) -> HashSet<(&str, &str)> {
    root.children.iter().filter_map(|child| Some((&*child.name, child.attribute("name")?))).collect()
}

fn preferring(files: Vec<&Path>, is_better: impl Fn(&Path) -> bool) -> Vec<&Path> {
    let better: Vec<_> = files.iter().copied().filter(|file| is_better(file)).collect();
    if better.is_empty() { files } else { better }
}
