//! Compiles XSD elements and complex types into the element model.
//!
//! Only what a message can reach is compiled. A construct that the model cannot express is
//! refused with its place, never skipped.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{
    AttributeUse, Content, Declaration, DeclarationId, Definition, DefinitionId, Particle, Schema, SchemaError, Slot,
    Term, Wildcard,
};
use crate::Element;

pub(crate) const XSD: &str = "http://www.w3.org/2001/XMLSchema";

/// Bounds on definitions that refer to each other in circles or multiply each other.
pub(super) const MAX_NESTING: usize = 150;
const MAX_STEPS: usize = 500_000;

/// One `xsd:schema` element and the namespace that its definitions are in.
pub(crate) struct SchemaDocument {
    pub(crate) file: PathBuf,
    pub(crate) root: Element,
    pub(crate) namespace: Arc<str>,
}

pub(crate) struct Compiler<'a> {
    pub(super) globals: HashMap<(Kind, &'a str, &'a str), Node<'a>>,
    pub(super) compiled: HashMap<(*const Element, &'a str), DefinitionId>,
    pub(super) schema: Schema,
    nesting: usize,
    steps: usize,
}

/// XSD's symbol spaces: a type and an element may share a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Element,
    Type,
    Group,
    Attribute,
    AttributeGroup,
}

/// An element of an XSD, with the document that gives its names their meaning.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub(super) document: &'a SchemaDocument,
    element: &'a Element,
}

#[derive(Clone, Copy)]
pub(super) enum Referent<'a> {
    BuiltIn(&'a str),
    Defined(Node<'a>),
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(documents: &'a [SchemaDocument]) -> Result<Self, SchemaError> {
        let mut globals = HashMap::new();
        for document in documents {
            for node in (Node { document, element: &document.root }).children() {
                let kind = match node.tag() {
                    "element" if node.get("substitutionGroup").is_some() => {
                        return Err(node.unsupported("a substitution group"));
                    }
                    "element" => Kind::Element,
                    "complexType" | "simpleType" => Kind::Type,
                    "group" => Kind::Group,
                    "attribute" => Kind::Attribute,
                    "attributeGroup" => Kind::AttributeGroup,
                    "import" | "include" | "notation" => continue,
                    other => return Err(node.unsupported(other)),
                };
                globals.entry((kind, &*document.namespace, node.require("name")?)).or_insert(node);
            }
        }
        Ok(Self { globals, compiled: HashMap::new(), schema: Schema::default(), nesting: 0, steps: 0 })
    }

    /// Compiles a global element; `None` when no document declares it.
    pub(crate) fn root(&mut self, namespace: &str, name: &str) -> Result<Option<DeclarationId>, SchemaError> {
        let node = self.global(Kind::Element, namespace, name);
        node.map(|node| self.declaration(node, true)).transpose()
    }

    pub(crate) fn finish(mut self) -> Schema {
        self.derived_types();
        self.schema
    }

    /// Runs one level of compilation within the bounds on nesting and work.
    pub(super) fn nested<T>(
        &mut self,
        node: Node<'a>,
        compile: impl FnOnce(&mut Self) -> Result<T, SchemaError>,
    ) -> Result<T, SchemaError> {
        self.steps += 1;
        if self.nesting == MAX_NESTING || self.steps > MAX_STEPS {
            return Err(node.error("this definition refers to itself or nests too deeply"));
        }
        self.nesting += 1;
        let compiled = compile(self);
        self.nesting -= 1;
        compiled
    }

    pub(super) fn follow(&self, node: Node<'a>, kind: Kind, reference: &'a str) -> Result<Referent<'a>, SchemaError> {
        let missing =
            || node.error(format!("{reference} is not defined; add the XSD that has it, and its import or include"));
        let (namespace, name) = node.element.resolve(reference).ok_or_else(missing)?;
        if &*namespace == XSD && kind == Kind::Type {
            return Ok(Referent::BuiltIn(name));
        }
        // An included schema without a namespace takes that of the one that includes it.
        let adopted = namespace.is_empty() && node.document.root.attribute("targetNamespace").is_none();
        let namespace = if adopted { &node.document.namespace } else { &namespace };
        self.global(kind, namespace, name).map(Referent::Defined).ok_or_else(missing)
    }

    fn global(&self, kind: Kind, namespace: &str, name: &str) -> Option<Node<'a>> {
        let globals: &HashMap<(Kind, &str, &str), Node<'a>> = &self.globals;
        globals.get(&(kind, namespace, name)).copied()
    }

    /// The global that `node` refers to with `ref`, if it does.
    fn referenced(&self, node: Node<'a>, kind: Kind) -> Result<Option<Node<'a>>, SchemaError> {
        match node.get("ref").map(|reference| self.follow(node, kind, reference)).transpose()? {
            Some(Referent::Defined(global)) => Ok(Some(global)),
            _ => Ok(None),
        }
    }

    fn declaration(&mut self, node: Node<'a>, global: bool) -> Result<DeclarationId, SchemaError> {
        if let Some(constraint) = node.child(&["key", "keyref", "unique"]) {
            return Err(constraint.unsupported("an identity constraint"));
        }
        let referent = match (node.get("type"), node.child(&["complexType", "simpleType"])) {
            (Some(name), _) => self.follow(node, Kind::Type, name)?,
            (None, Some(inline)) => Referent::Defined(inline),
            (None, None) => Referent::BuiltIn("anyType"),
        };
        let declaration = Declaration {
            namespace: node.namespace(global, "elementFormDefault"),
            name: node.require("name")?.to_owned(),
            definition: self.definition_id(node, referent)?,
            type_names: self.type_names(referent),
            blocked: node.blocked(referent),
            nillable: node.flag("nillable"),
            default: node.get("default").map(str::to_owned),
            fixed: node.get("fixed").map(str::to_owned),
        };
        self.schema.declarations.push(declaration);
        Ok(DeclarationId(self.schema.declarations.len() - 1))
    }

    /// Reserves the index before compiling, which is what lets a type contain itself.
    pub(super) fn definition_id(
        &mut self,
        user: Node<'a>,
        referent: Referent<'a>,
    ) -> Result<DefinitionId, SchemaError> {
        let id = DefinitionId(self.schema.definitions.len());
        if let Referent::Defined(node) = referent {
            let known = *self.compiled.entry((node.element, &node.document.namespace)).or_insert(id);
            if known != id {
                return Ok(known);
            }
        }
        self.schema.definitions.push(Definition::default());
        self.schema.definitions[id.0] = self.definition(user, referent)?;
        Ok(id)
    }

    fn definition(&mut self, user: Node<'a>, referent: Referent<'a>) -> Result<Definition, SchemaError> {
        match referent {
            Referent::BuiltIn("anyType") => Ok(Definition { allows_other_attributes: true, ..Definition::default() }),
            Referent::Defined(node) if node.tag() == "complexType" => self.nested(node, |this| this.complex_type(node)),
            simple => {
                let content = Content::Text(Box::new(self.simple_type(user, simple)?));
                Ok(Definition { content, ..Definition::default() })
            }
        }
    }

    fn complex_type(&mut self, node: Node<'a>) -> Result<Definition, SchemaError> {
        let wrapper = node.child(&["simpleContent", "complexContent"]);
        let derivation = wrapper.and_then(|wrapper| wrapper.child(&["extension", "restriction"]));
        let body = derivation.unwrap_or(node);
        let extends = body.tag() == "extension";
        let mut definition = match derivation {
            Some(body) => self.definition(body, self.follow(body, Kind::Type, body.require("base")?)?)?,
            None => Definition::default(),
        };
        definition.allows_other_attributes &= extends;
        definition.is_abstract = node.flag("abstract");
        definition.content = match definition.content {
            Content::Text(text) if extends => Content::Text(text),
            Content::Text(text) => Content::Text(Box::new(self.restricted(*text, body)?)),
            inherited => {
                let mut parts = match inherited {
                    Content::Children { order, .. } if extends => vec![order],
                    _ => Vec::new(),
                };
                if let Some(group) = body.child(&["sequence", "choice", "all", "group"]) {
                    parts.push(self.particle(group)?);
                }
                let order = Particle::once(Term::Sequence(parts));
                let mut slots = Vec::new();
                self.flatten(&order, false, &mut slots);
                let mixed = node.flag("mixed") || wrapper.is_some_and(|wrapper| wrapper.flag("mixed"));
                Content::Children { order, slots, mixed }
            }
        };
        self.attributes(body, &mut definition)?;
        Ok(definition)
    }

    fn particle(&mut self, node: Node<'a>) -> Result<Particle, SchemaError> {
        let term = self.nested(node, |this| {
            let mut parts = || node.children().map(|part| this.particle(part)).collect::<Result<_, _>>();
            Ok(match node.tag() {
                "sequence" => Term::Sequence(parts()?),
                "choice" => Term::Choice(parts()?),
                "all" => Term::All(parts()?),
                "any" => Term::Wildcard(node.wildcard()),
                "element" => {
                    let global = this.referenced(node, Kind::Element)?;
                    Term::Element(this.declaration(global.unwrap_or(node), global.is_some())?)
                }
                "group" => {
                    let group = this.referenced(node, Kind::Group)?.and_then(|group| group.children().next());
                    this.particle(group.ok_or_else(|| node.error("this group has no content"))?)?.term
                }
                other => return Err(node.unsupported(other)),
            })
        })?;
        Ok(Particle { min: node.occurs("minOccurs")?, max: node.occurs("maxOccurs")?, term })
    }

    fn flatten(&self, particle: &Particle, in_repetition: bool, slots: &mut Vec<Slot>) {
        let repeats = in_repetition || particle.max > 1;
        let name = |element| self.schema.shape(element).name();
        if let Term::Element(element) = particle.term {
            match slots.iter_mut().find(|slot| name(slot.element) == name(element)) {
                Some(slot) => slot.repeats = true,
                None => slots.push(Slot { element, repeats }),
            }
        }
        let Term::Choice(branches) = &particle.term else {
            return particle.parts().iter().for_each(|part| self.flatten(part, repeats, slots));
        };
        // A name in two branches of a choice still appears only once.
        let earlier = slots.len();
        for branch in branches {
            let mut own = Vec::new();
            self.flatten(branch, repeats, &mut own);
            for slot in own {
                match slots.iter().position(|known| name(known.element) == name(slot.element)) {
                    Some(index) => slots[index].repeats |= slot.repeats || index < earlier,
                    None => slots.push(slot),
                }
            }
        }
    }

    fn attributes(&mut self, parent: Node<'a>, definition: &mut Definition) -> Result<(), SchemaError> {
        for node in parent.children() {
            match node.tag() {
                "anyAttribute" => definition.allows_other_attributes = true,
                "attributeGroup" => {
                    if let Some(group) = self.referenced(node, Kind::AttributeGroup)? {
                        self.nested(node, |this| this.attributes(group, definition))?;
                    }
                }
                "attribute" => {
                    let attribute = self.attribute(node)?;
                    definition.attributes.retain(|inherited| inherited.name != attribute.name);
                    if node.get("use") != Some("prohibited") {
                        definition.attributes.push(attribute);
                    }
                }
                "assert" | "openContent" => return Err(node.unsupported(node.tag())),
                _ => {}
            }
        }
        Ok(())
    }

    fn attribute(&mut self, node: Node<'a>) -> Result<AttributeUse, SchemaError> {
        let global = self.referenced(node, Kind::Attribute)?;
        let declared = global.unwrap_or(node);
        let mut value = self.simple_type_of(declared, "type")?;
        if let Some(fixed) = node.get("fixed").or(declared.get("fixed")) {
            value.allowed = vec![fixed.to_owned()];
        }
        Ok(AttributeUse {
            namespace: declared.namespace(global.is_some(), "attributeFormDefault"),
            name: declared.require("name")?.to_owned(),
            value,
            required: node.get("use") == Some("required"),
        })
    }
}

impl<'a> Node<'a> {
    pub(super) fn tag(self) -> &'a str {
        &self.element.name
    }

    pub(super) fn children(self) -> impl Iterator<Item = Node<'a>> {
        let children = self.element.children.iter().filter(|child| child.name != "annotation");
        children.map(move |element| Node { element, ..self })
    }

    pub(super) fn child(self, tags: &[&str]) -> Option<Node<'a>> {
        self.children().find(|child| tags.contains(&child.tag()))
    }

    pub(super) fn get(self, attribute: &str) -> Option<&'a str> {
        self.element.attribute(attribute)
    }

    pub(super) fn require(self, attribute: &str) -> Result<&'a str, SchemaError> {
        self.get(attribute).ok_or_else(|| self.error(format!("<{}> lacks its {attribute} attribute", self.tag())))
    }

    pub(super) fn error(self, cause: impl Into<String>) -> SchemaError {
        SchemaError::at(&self.document.file, self.element, cause)
    }

    pub(super) fn unsupported(self, construct: &str) -> SchemaError {
        self.error(format!("{construct} is not supported; rewrite the schema without it"))
    }

    fn flag(self, attribute: &str) -> bool {
        matches!(self.get(attribute), Some("true" | "1"))
    }

    fn occurs(self, attribute: &str) -> Result<u32, SchemaError> {
        match self.get(attribute).map(str::trim) {
            None => Ok(1),
            Some("unbounded") => Ok(u32::MAX),
            Some(count) => count.parse().map_err(|_| self.error(format!("{attribute} is not a number"))),
        }
    }

    fn namespace(self, global: bool, form_default: &str) -> Arc<str> {
        let form = self.get("form").or(self.document.root.attribute(form_default));
        if global || form == Some("qualified") { self.document.namespace.clone() } else { Arc::default() }
    }

    fn wildcard(self) -> Wildcard {
        let own = &self.document.namespace;
        let listed = |word| match word {
            "##targetNamespace" => own.clone(),
            "##local" => Arc::default(),
            namespace => namespace.into(),
        };
        match self.get("namespace").unwrap_or("##any") {
            "##any" => Wildcard::Except(Vec::new()),
            "##other" => Wildcard::Except(vec![own.clone(), Arc::default()]),
            list => Wildcard::Only(list.split_whitespace().map(listed).collect()),
        }
    }
}
