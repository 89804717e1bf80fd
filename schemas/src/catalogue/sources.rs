//! A WSDL with all the files that it leads to.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::folder::Folder;
use super::locate::{Reference, target_namespace};
use crate::model::{SchemaDocument, XSD};
use crate::{Element, SchemaError};

pub(super) struct Sources<'a> {
    /// The WSDL comes first.
    pub(super) documents: Vec<(&'a Path, Rc<Element>)>,
    /// For each import and include, the numbers of the documents that it means.
    targets: HashMap<*const Element, Vec<usize>>,
}

impl<'a> Sources<'a> {
    pub(super) fn gather(folder: &'a Folder, wsdl: &'a Path) -> Result<Self, SchemaError> {
        let mut sources = Self { documents: vec![(wsdl, Rc::new(folder.parse(wsdl)?))], targets: HashMap::new() };
        // An import by namespace alone waits, because another may say which file that namespace is in.
        let (mut next, mut unlocated) = (0, VecDeque::new());
        loop {
            let located = next < sources.documents.len();
            let Some(number) = (if located { Some(next) } else { unlocated.pop_front() }) else { return Ok(sources) };
            if located {
                unlocated.push_back(next);
                next += 1;
            }
            let (file, root) = sources.documents[number].clone();
            let references = std::iter::once(&*root).chain(inline_schemas(&root));
            for reference in references.flat_map(|owner| Reference::all_in(file, owner)) {
                if reference.location().is_some() == located {
                    let targets = sources.follow(folder, reference)?;
                    sources.targets.insert(reference.element, targets);
                }
            }
        }
    }

    /// `None` for an element that is no import or include.
    pub(super) fn targets(&self, reference: &Element) -> Option<&[usize]> {
        self.targets.get(&std::ptr::from_ref(reference)).map(Vec::as_slice)
    }

    /// Every schema, once for each namespace that it is included in.
    pub(super) fn schemas(&self) -> Result<Vec<SchemaDocument>, SchemaError> {
        let wsdls = self.documents.iter().filter(|(_, root)| root.name == "definitions");
        let mut waiting: Vec<(&Path, &Element, Arc<str>)> = Vec::new();
        for (file, root) in wsdls {
            waiting.extend(inline_schemas(root).map(|schema| (*file, schema, Arc::default())));
            let imported = self.imported_by(root).filter(|(_, _, root)| root.name != "definitions");
            waiting.extend(imported.map(|(_, file, root)| (file, root, Arc::default())));
        }
        let (mut seen, mut schemas) = (HashSet::new(), Vec::new());
        while let Some((file, root, includer)) = waiting.pop() {
            if root.name != "schema" || &*root.namespace != XSD {
                return Err(SchemaError::at(file, root, "this is not an XSD; download it again"));
            }
            let namespace = root.attribute("targetNamespace").map_or(includer, Arc::from);
            if seen.insert((std::ptr::from_ref(root), namespace.clone())) {
                waiting.extend(self.imported_by(root).map(|(reference, file, root)| {
                    (file, root, if reference.name == "include" { namespace.clone() } else { Arc::default() })
                }));
                schemas.push(SchemaDocument { file: file.to_owned(), root: root.clone(), namespace });
            }
        }
        Ok(schemas)
    }

    fn imported_by<'s>(&'s self, owner: &'s Element) -> impl Iterator<Item = (&'s Element, &'s Path, &'s Element)> {
        owner.children.iter().flat_map(move |reference| {
            let documents = self.targets(reference).unwrap_or_default().iter().map(|number| &self.documents[*number]);
            documents.map(move |(file, root)| (reference, *file, &**root))
        })
    }

    fn follow(&mut self, folder: &'a Folder, reference: Reference) -> Result<Vec<usize>, SchemaError> {
        if &*reference.element.namespace == XSD && !reference.is_include() {
            let is_wanted = |root: &Element| root.name == "schema" && target_namespace(root) == reference.namespace();
            let mut inline = self.documents.iter().flat_map(|(_, root)| inline_schemas(root));
            let is_inline = inline.any(|schema| {
                is_wanted(schema) && !std::ptr::eq(schema, reference.owner) && schema.children.iter().any(is_content)
            });
            if is_inline && reference.by_name(folder).is_empty() {
                return Ok(Vec::new());
            }
            let known = self.documents.iter().position(|(_, root)| is_wanted(root));
            if let Some(number) = known.filter(|_| reference.location().is_none()) {
                return Ok(vec![number]);
            }
        }
        let files = reference.locate(folder)?;
        if files.is_empty() && reference.location().is_some() {
            return Err(reference.missing());
        }
        files.into_iter().map(|file| self.number_of(folder, file)).collect()
    }

    fn number_of(&mut self, folder: &Folder, file: &'a Path) -> Result<usize, SchemaError> {
        if let Some(number) = self.documents.iter().position(|(known, _)| *known == file) {
            return Ok(number);
        }
        self.documents.push((file, Rc::new(folder.parse(file)?)));
        Ok(self.documents.len() - 1)
    }
}

fn inline_schemas(root: &Element) -> impl Iterator<Item = &Element> {
    root.children_named("types").flat_map(|types| types.children_named("schema"))
}

fn is_content(child: &Element) -> bool {
    !matches!(&*child.name, "import" | "annotation")
}
