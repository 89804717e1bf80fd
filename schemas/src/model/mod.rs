//! The element model: what a service's XSDs say about order, repetition, choices and values.
//! Validation, the header, JSON and samples all read this one model.

mod alphabet;
mod arrange;
mod compile;
mod compile_derived;
mod compile_simple;
mod derived;
mod groups;
mod lexical;
mod order;
mod pattern;
mod sample;
mod sample_value;
mod simple;
mod temporal;
mod tree;
mod validate;
mod written;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use compile::{Compiler, SchemaDocument, XSD};
use derived::{Methods, NamedType, TypeName};
use simple::SimpleType;
pub use validate::Violation;
pub use written::{read_moment, respell_number};

use crate::Element;

/// Why a WSDL or XSD cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {cause}", file.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct SchemaError {
    pub file: PathBuf,
    pub line: Option<u32>,
    pub cause: String,
}

impl SchemaError {
    pub(crate) fn at(file: &Path, element: &Element, cause: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line: Some(element.line), cause: cause.into() }
    }

    pub(crate) fn about(file: &Path, cause: impl ToString) -> Self {
        Self { file: file.to_owned(), line: None, cause: cause.to_string() }
    }
}

/// What a schema says about one element: its name, its children and the values it may hold.
#[derive(Clone, Copy, Debug)]
pub struct Shape<'a> {
    schema: &'a Schema,
    declaration: &'a Declaration,
    /// The declared type, or the one that an element names with `xsi:type`.
    definition: &'a Definition,
}

/// A child that an element may have.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub shape: Shape<'a>,
    /// Whether it may appear more than once.
    pub repeats: bool,
}

impl<'a> Shape<'a> {
    /// The element's local name.
    pub fn name(self) -> &'a str {
        &self.declaration.name
    }

    /// The element's namespace.
    pub fn namespace(self) -> &'a str {
        &self.declaration.namespace
    }

    /// The children that it may have, in the schema's order.
    pub fn fields(self) -> impl Iterator<Item = Field<'a>> {
        let slots = match &self.definition().content {
            Content::Children { slots, .. } => slots.as_slice(),
            Content::Text(_) | Content::Anything => &[],
        };
        slots.iter().map(move |slot| Field { shape: self.schema.shape(slot.element), repeats: slot.repeats })
    }

    /// The child with this local name.
    pub fn child(self, name: &str) -> Option<Shape<'a>> {
        self.fields().map(|field| field.shape).find(|shape| shape.name() == name)
    }

    /// The element around a message's items. Some messages have none.
    pub fn content(self) -> Option<Shape<'a>> {
        self.fields().map(|field| field.shape).find(|shape| shape.name().ends_with("Content"))
    }

    /// The shortest path of local names to a descendant.
    pub fn path_to(self, name: &str) -> Option<Vec<&'a str>> {
        let mut seen = vec![self.declaration.definition];
        let mut waiting = std::collections::VecDeque::from([(self, Vec::new())]);
        while let Some((parent, path)) = waiting.pop_front() {
            for Field { shape, .. } in parent.fields() {
                let path = [path.as_slice(), &[shape.name()]].concat();
                if shape.name() == name {
                    return Some(path);
                }
                if !seen.contains(&shape.declaration.definition) {
                    seen.push(shape.declaration.definition);
                    waiting.push_back((shape, path));
                }
            }
        }
        None
    }

    /// An element of this name and namespace, without content.
    pub fn empty(self) -> Element {
        Element::new(self.declaration.namespace.clone(), self.name())
    }

    /// Whether `element` has this name and namespace.
    pub fn names(self, element: &Element) -> bool {
        element.name == self.name() && &*element.namespace == self.namespace()
    }

    fn definition(self) -> &'a Definition {
        self.definition
    }
}

/// The compiled XSDs of one service. Types refer to each other by index, so they may recur.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Schema {
    declarations: Vec<Declaration>,
    definitions: Vec<Definition>,
    /// The named types that some element may take with `xsi:type`.
    types: BTreeMap<TypeName, NamedType>,
}

impl Schema {
    pub(crate) fn shape(&self, element: DeclarationId) -> Shape<'_> {
        let declaration = &self.declarations[element.0];
        Shape { schema: self, declaration, definition: &self.definitions[declaration.definition.0] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DeclarationId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct DefinitionId(usize);

#[derive(Debug, PartialEq)]
struct Declaration {
    namespace: Arc<str>,
    name: String,
    definition: DefinitionId,
    /// The name of its type, then those of the members if that is a union. None if the type has no name.
    type_names: Vec<TypeName>,
    /// The derivations that `xsi:type` may not use here.
    blocked: Methods,
    nillable: bool,
    default: Option<String>,
    fixed: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Definition {
    attributes: Vec<AttributeUse>,
    allows_other_attributes: bool,
    is_abstract: bool,
    content: Content,
}

#[derive(Clone, Debug, PartialEq)]
struct AttributeUse {
    namespace: Arc<str>,
    name: String,
    value: SimpleType,
    required: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Content {
    Text(Box<SimpleType>),
    Children {
        order: Particle,
        /// The distinct elements of `order`, flattened.
        slots: Vec<Slot>,
        mixed: bool,
    },
    #[default]
    Anything,
}

#[derive(Clone, Debug, PartialEq)]
struct Slot {
    element: DeclarationId,
    repeats: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Particle {
    min: u32,
    /// `u32::MAX` when unbounded.
    max: u32,
    term: Term,
}

#[derive(Clone, Debug, PartialEq)]
enum Term {
    Element(DeclarationId),
    Wildcard(Wildcard),
    Sequence(Vec<Particle>),
    Choice(Vec<Particle>),
    All(Vec<Particle>),
}

#[derive(Clone, Debug, PartialEq)]
enum Wildcard {
    Only(Vec<Arc<str>>),
    Except(Vec<Arc<str>>),
}

impl Particle {
    fn once(term: Term) -> Self {
        Self { min: 1, max: 1, term }
    }

    fn parts(&self) -> &[Particle] {
        match &self.term {
            Term::Sequence(parts) | Term::Choice(parts) | Term::All(parts) => parts,
            Term::Element(_) | Term::Wildcard(_) => &[],
        }
    }

    fn may_be_empty(&self) -> bool {
        self.min == 0
            || match &self.term {
                Term::Element(_) | Term::Wildcard(_) => false,
                Term::Sequence(parts) | Term::All(parts) => parts.iter().all(Self::may_be_empty),
                Term::Choice(parts) => parts.iter().any(Self::may_be_empty),
            }
    }

    /// Whether `test` holds for this particle's term or one inside it.
    fn holds(&self, test: &impl Fn(&Term) -> bool) -> bool {
        test(&self.term) || self.parts().iter().any(|part| part.holds(test))
    }
}

impl Wildcard {
    fn admits(&self, namespace: &Arc<str>) -> bool {
        match self {
            Self::Only(namespaces) => namespaces.contains(namespace),
            Self::Except(namespaces) => !namespaces.contains(namespace),
        }
    }
}
