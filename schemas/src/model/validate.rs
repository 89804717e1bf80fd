//! Validation, with errors that say where, why and what is allowed.

use super::lexical::Primitive;
use super::order::{self, Misfit};
use super::{Content, Field, Particle, Shape, Term};
use crate::Element;
use crate::spelling::{nearest, quoted};
use crate::xml::{XSI, is_name, is_space};

/// Validation stops here: more would bury the first.
const MAX_VIOLATIONS: usize = 20;

/// One way in which a document breaks its schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {path}: {cause}")]
pub struct Violation {
    pub line: u32,
    /// Local names joined by dots, with the index of a repeated element from 0: `A.B[2].C`.
    pub path: String,
    pub cause: String,
}

impl Shape<'_> {
    /// The ways in which `element` breaks the schema, up to twenty. None means that it is valid.
    pub fn validate(self, element: &Element) -> Vec<Violation> {
        let mut validator = Validator { path: Vec::new(), violations: Vec::new() };
        validator.element(self, element, None);
        validator.violations
    }
}

struct Validator<'a> {
    path: Vec<(&'a str, Option<usize>)>,
    violations: Vec<Violation>,
}

impl<'a> Validator<'a> {
    fn element(&mut self, shape: Shape, element: &'a Element, index: Option<usize>) {
        self.path.push((&element.name, index));
        if shape.names(element) {
            match shape.checked_type(element) {
                Ok(shape) => {
                    self.attributes(shape, element);
                    self.content(shape, element);
                }
                Err(cause) => self.report(element, cause),
            }
        } else {
            let (found, name, namespace) = (quoted(&element.namespace), shape.name(), shape.namespace());
            self.report(element, format!("is in the namespace {found}; write <{name} xmlns=\"{namespace}\">"));
        }
        self.path.pop();
    }

    fn attributes(&mut self, shape: Shape, element: &Element) {
        let definition = shape.definition();
        for declared in &definition.attributes {
            let name = &declared.name;
            match element.attribute_in(&declared.namespace, name).map(|value| (value, declared.value.check(value))) {
                Some((value, Err(cause))) => {
                    self.report(element, format!("attribute {name}: {} {cause}", quoted(value)))
                }
                None if declared.required => self.report(element, format!("lacks the attribute {name}")),
                _ => {}
            }
        }
        for given in &element.attributes {
            let mut declared = definition.attributes.iter();
            let allowed = match (&*given.namespace, given.name.as_str()) {
                (XSI, "nil") => shape.declaration.nillable && Primitive::Boolean.accepts(given.value.trim()),
                (XSI, "type" | "schemaLocation" | "noNamespaceSchemaLocation") => true,
                _ => {
                    (definition.allows_other_attributes && is_name(&given.name))
                        || declared.any(|known| known.name == given.name && known.namespace == given.namespace)
                }
            };
            if !allowed {
                self.report(element, format!("has no attribute {}; remove it", quoted(&given.name)));
            }
        }
    }

    fn content(&mut self, shape: Shape, element: &'a Element) {
        if element.is_nil() && shape.declaration.nillable {
            if !element.text.is_empty() || !element.children.is_empty() {
                self.report(element, "is nil, so it must be empty".into());
            }
            return;
        }
        match &shape.definition().content {
            Content::Anything => self.open_content(element),
            Content::Text(_) if !element.children.is_empty() => {
                self.report(element, "holds a value, not other elements".into());
            }
            Content::Text(simple) => {
                let declaration = shape.declaration;
                let default = declaration.fixed.as_ref().or(declaration.default.as_ref());
                let value = default.filter(|_| element.text.is_empty()).unwrap_or(&element.text);
                if let Err(cause) = simple.check(value) {
                    self.report(element, format!("{} {cause}", quoted(value)));
                } else if let Some(fixed) = declaration.fixed.as_ref().filter(|fixed| !simple.same(value, fixed)) {
                    self.report(element, format!("{} is not allowed; it must be {fixed}", quoted(value)));
                }
            }
            Content::Children { order, mixed, .. } => {
                if !mixed && !element.text.chars().all(is_space) {
                    self.report(element, format!("holds elements, not the text {}", quoted(element.text.trim())));
                } else if !mixed && !element.text.is_empty() && !order.holds(&is_leaf) {
                    self.report(element, format!("must be empty, without white space; write <{}/>", shape.name()));
                }
                self.children(shape, order, element);
            }
        }
    }

    fn children(&mut self, shape: Shape, order: &Particle, parent: &'a Element) {
        let mut all_known = true;
        let mut previous: Option<(&str, usize)> = None;
        for child in &parent.children {
            if self.violations.len() == MAX_VIOLATIONS {
                return;
            }
            let index = previous.filter(|(name, _)| *name == child.name).map_or(0, |(_, index)| index + 1);
            previous = Some((&child.name, index));
            let wildcard = |term: &Term| matches!(term, Term::Wildcard(any) if any.admits(&child.namespace));
            match shape.fields().find(|field| field.shape.name() == child.name) {
                Some(Field { shape, repeats }) if shape.names(child) || !order.holds(&wildcard) => {
                    all_known &= shape.names(child);
                    self.element(shape, child, repeats.then_some(index));
                }
                _ if order.holds(&wildcard) => self.open_content(child),
                _ => {
                    all_known = false;
                    self.report_child(child, unknown(shape, &child.name));
                }
            }
        }
        // A misspelt child would otherwise be reported again, as a missing one.
        if all_known && let Err(misfit) = order::check(shape.schema, order, &parent.children) {
            self.misfit(parent, misfit);
        }
    }

    /// Where the schema takes any element, a JSON key must still be a name that XML can carry.
    fn open_content(&mut self, element: &Element) {
        for inner in element.descendants() {
            let names = inner.attributes.iter().map(|attribute| &attribute.name).chain([&inner.name]);
            for name in names.filter(|name| !is_name(name)) {
                self.report(inner, format!("holds {}, which is not an XML name; rename it", quoted(name)));
            }
        }
    }

    fn misfit(&mut self, parent: &'a Element, Misfit { position, expected, required }: Misfit) {
        if !required.is_empty() && parent.children[position..].iter().all(|child| !required.contains(&&*child.name)) {
            return self.report(parent, format!("is incomplete; add {}", required.join(" or ")));
        }
        let wanted = expected.join(" or ");
        let Some(child) = parent.children.get(position) else {
            return self.report(parent, format!("is incomplete; add {wanted}"));
        };
        let repeated = parent.children[..position].iter().filter(|earlier| earlier.name == child.name).count();
        let cause = if repeated > 0 {
            format!("appears too often; the most allowed here is {repeated}")
        } else if expected.is_empty() {
            "is not allowed here; it belongs earlier, or excludes an element before it".into()
        } else {
            format!("is not allowed here; expected {wanted}")
        };
        self.report_child(child, cause);
    }

    fn report_child(&mut self, child: &'a Element, cause: String) {
        self.path.push((&child.name, None));
        self.report(child, cause);
        self.path.pop();
    }

    fn report(&mut self, element: &Element, cause: String) {
        if self.violations.len() < MAX_VIOLATIONS {
            let steps = self.path.iter().map(|(name, index)| match index {
                Some(index) => format!("{name:.100}[{index}]"),
                None => format!("{name:.100}"),
            });
            self.violations.push(Violation { line: element.line, path: steps.collect::<Vec<_>>().join("."), cause });
        }
    }
}

fn is_leaf(term: &Term) -> bool {
    matches!(term, Term::Element(_) | Term::Wildcard(_))
}

fn unknown(parent: Shape, name: &str) -> String {
    let known: Vec<_> = parent.fields().map(|field| field.shape.name()).collect();
    match nearest(name, known.iter().copied()) {
        Some(meant) => format!("is unknown; did you mean {meant}?"),
        None if known.is_empty() => format!("is unknown; {} must be empty", parent.name()),
        None => format!("is unknown; {} holds: {}", parent.name(), known.join(", ")),
    }
}
