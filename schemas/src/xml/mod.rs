//! Documents as trees of elements.

mod read;
mod write;

use std::sync::Arc;

pub(crate) use read::{Lines, MAX_DEPTH, MAX_ELEMENTS, declared_encoding, decode, decode_xml, refuse_oversized};
pub use read::{MAX_DOCUMENT_BYTES, SyntaxError, decode_text, forbidden_character};

pub(crate) const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";
const XML: &str = "http://www.w3.org/XML/1998/namespace";

/// An XML element. Two are equal when their content is, whatever their prefixes and lines.
#[derive(Clone, Debug, Default)]
pub struct Element {
    /// Empty for an element in no namespace.
    pub namespace: Arc<str>,
    /// The local name.
    pub name: String,
    pub attributes: Vec<Attribute>,
    pub children: Vec<Element>,
    /// The element's own text. Indentation between children is not kept.
    pub text: String,
    /// Where it starts in its source, from 1; 0 for an element made in memory.
    pub line: u32,
    prefixes: Prefixes,
}

/// An attribute other than a namespace declaration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    pub namespace: Arc<str>,
    pub name: String,
    pub value: String,
}

impl Element {
    /// An empty element.
    pub fn new(namespace: impl Into<Arc<str>>, name: impl Into<String>) -> Self {
        let (attributes, children, text, line, prefixes) = Default::default();
        Self { namespace: namespace.into(), name: name.into(), attributes, children, text, line, prefixes }
    }

    /// The first child with this local name.
    pub fn child(&self, name: &str) -> Option<&Element> {
        self.children.iter().find(|child| child.name == name)
    }

    /// Every child with this local name.
    pub fn children_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The element at a path of local names.
    pub fn at(&self, path: &[&str]) -> Option<&Element> {
        path.iter().try_fold(self, |element, name| element.child(name))
    }

    /// The trimmed text at a path, unless it is absent or empty.
    pub fn text_at(&self, path: &[&str]) -> Option<&str> {
        self.at(path).map(|element| element.text.trim()).filter(|text| !text.is_empty())
    }

    /// This element and all below it, in document order.
    pub fn descendants(&self) -> impl Iterator<Item = &Element> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            let element = waiting.pop()?;
            waiting.extend(element.children.iter().rev());
            Some(element)
        })
    }

    /// The first element with this local name, at any depth.
    pub fn find(&self, name: &str) -> Option<&Element> {
        if self.name == name {
            return Some(self);
        }
        self.children.iter().find_map(|child| child.find(name))
    }

    /// The element at a path, appending whatever is missing in its parent's namespace.
    pub fn ensure(&mut self, path: &[&str]) -> &mut Element {
        path.iter().fold(self, |parent, name| {
            let index = parent.children.iter().position(|child| child.name == *name);
            let index = index.unwrap_or_else(|| {
                parent.children.push(Element::new(parent.namespace.clone(), *name));
                parent.children.len() - 1
            });
            &mut parent.children[index]
        })
    }

    /// Takes out the first child with this local name.
    pub fn remove(&mut self, name: &str) -> Option<Element> {
        let index = self.children.iter().position(|child| child.name == name)?;
        Some(self.children.remove(index))
    }

    /// The value of an attribute in no namespace.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attribute_in("", name)
    }

    pub(crate) fn attribute_in(&self, namespace: &str, name: &str) -> Option<&str> {
        let mut attributes = self.attributes.iter();
        let found = attributes.find(|found| found.name == name && &*found.namespace == namespace)?;
        Some(&found.value)
    }

    pub(crate) fn is_nil(&self) -> bool {
        matches!(self.attribute_in(XSI, "nil").map(str::trim), Some("true" | "1"))
    }

    /// The namespace and local name of the type that `xsi:type` names.
    pub(crate) fn instance_type(&self) -> Option<(Arc<str>, &str)> {
        self.resolve(self.attribute_in(XSI, "type")?)
    }

    pub(crate) fn set_instance_type(&mut self, namespace: &str, name: &str) {
        self.prefixes = Prefixes::default().bind("type", namespace);
        self.attributes.retain(|attribute| !attribute.is_instance_type());
        self.attributes.push(Attribute { namespace: XSI.into(), name: "type".into(), value: format!("type:{name}") });
    }

    /// The namespace and local name that `prefix:name` stands for at this element.
    pub(crate) fn resolve<'a>(&self, qualified: &'a str) -> Option<(Arc<str>, &'a str)> {
        self.prefixes.resolve(qualified.trim())
    }
}

impl Attribute {
    pub(crate) fn is_instance_type(&self) -> bool {
        self.name == "type" && &*self.namespace == XSI
    }
}

impl PartialEq for Element {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && self.namespace == other.namespace
            && self.text == other.text
            && self.attributes.len() == other.attributes.len()
            && self.attributes.iter().all(|attribute| {
                match self.instance_type().filter(|_| attribute.is_instance_type()) {
                    Some(own) => other.instance_type() == Some(own),
                    None => other.attributes.contains(attribute),
                }
            })
            && self.children == other.children
    }
}

/// The namespace declarations in scope. Elements keep them because schemas name types by prefix.
#[derive(Clone, Debug, Default)]
struct Prefixes(Option<Arc<Binding>>);

#[derive(Debug)]
struct Binding {
    prefix: String,
    namespace: Arc<str>,
    outer: Prefixes,
}

impl Prefixes {
    fn bindings(&self) -> impl Iterator<Item = &Binding> {
        std::iter::successors(self.0.as_deref(), |binding| binding.outer.0.as_deref())
    }

    fn bind(self, prefix: &str, namespace: &str) -> Self {
        let (prefix, namespace) = (prefix.to_owned(), namespace.into());
        Self(Some(Arc::new(Binding { prefix, namespace, outer: self })))
    }

    fn resolve<'a>(&self, qualified: &'a str) -> Option<(Arc<str>, &'a str)> {
        // Names are too short for a vectorised search to pay.
        let colon = qualified.bytes().position(|byte| byte == b':');
        let (prefix, name) = colon.map_or(("", qualified), |colon| (&qualified[..colon], &qualified[colon + 1..]));
        let namespace = match self.bindings().find(|binding| binding.prefix.bytes().eq(prefix.bytes())) {
            Some(binding) => binding.namespace.clone(),
            None if prefix.is_empty() => Arc::default(),
            None if prefix == "xml" => XML.into(),
            None => return None,
        };
        Some((namespace, name))
    }
}

pub(crate) fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | '\r')
}

pub(crate) fn is_name(name: &str) -> bool {
    let starts = |c: char| c.is_alphabetic() || c == '_';
    let is_plain = name.bytes().fold(true, |plain, byte| plain & (byte.is_ascii_alphanumeric() | (byte == b'_')));
    name.starts_with(starts) && (is_plain || name.chars().all(|c| starts(c) || c.is_numeric() || c == '-' || c == '.'))
}
