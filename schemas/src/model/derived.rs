//! `xsi:type`: an element that takes a type derived from its declared one.

use std::sync::{Arc, LazyLock};

use super::compile_simple::built_in;
use super::{Content, Definition, DefinitionId, SchemaError, Shape, XSD};
use crate::Element;
use crate::spelling::quoted;
use crate::xml::XSI;

/// The name of `xsi:type` in JSON, after the `@`.
pub(super) const TYPE_KEY: &str = "xsi:type";

/// XSD's own types, by the type that they restrict.
const BUILT_IN: [(&str, &str); 17] = [
    ("anyType", "anySimpleType"),
    (
        "anySimpleType",
        "string boolean decimal float double duration dateTime time date gYearMonth gYear gMonthDay gDay gMonth \
         hexBinary base64Binary anyURI QName",
    ),
    ("string", "normalizedString"),
    ("normalizedString", "token"),
    ("token", "language NMTOKEN Name"),
    ("Name", "NCName"),
    ("NCName", "ID IDREF"),
    ("decimal", "integer"),
    ("integer", "long nonPositiveInteger nonNegativeInteger"),
    ("nonPositiveInteger", "negativeInteger"),
    ("nonNegativeInteger", "positiveInteger unsignedLong"),
    ("long", "int"),
    ("int", "short"),
    ("short", "byte"),
    ("unsignedLong", "unsignedInt"),
    ("unsignedInt", "unsignedShort"),
    ("unsignedShort", "unsignedByte"),
];

/// A namespace and a local name.
pub(super) type TypeName = (Arc<str>, String);

/// Ways to derive a type.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Methods {
    pub(super) extension: bool,
    pub(super) restriction: bool,
}

/// A type and then its ancestors, each with the methods that lead from there to the type.
pub(super) type Lineage = Vec<(TypeName, Methods)>;

#[derive(Debug, PartialEq)]
pub(super) struct NamedType {
    pub(super) lineage: Lineage,
    /// One that cannot be compiled is refused only when a message names it.
    pub(super) definition: Result<DefinitionId, SchemaError>,
}

impl<'a> Shape<'a> {
    /// This shape with the type that `element` names, if it may.
    pub(super) fn typed(self, element: &Element) -> Self {
        self.checked_type(element).unwrap_or(self)
    }

    /// The error completes a sentence that starts with the element.
    pub(super) fn checked_type(self, element: &Element) -> Result<Self, String> {
        let Some(written) = element.attribute_in(XSI, "type") else {
            return if self.definition.is_abstract { Err(self.refusal("has an abstract type")) } else { Ok(self) };
        };
        let Some((namespace, name)) = element.instance_type() else {
            return Err(format!("has the xsi:type {}, whose prefix is not declared; add its xmlns", quoted(written)));
        };
        let name = (namespace, name.to_owned());
        if self.declaration.type_names.first() == Some(&name) && !self.declared().definition.is_abstract {
            return Ok(self.declared());
        }
        if let Some(NamedType { definition: Err(error), .. }) = self.schema.types.get(&name) {
            return Err(format!("has the xsi:type {}, which cannot be used: {error}", name.1));
        }
        let found = self.alternatives().find(|(known, _)| **known == name).map(|(_, shape)| shape);
        found.ok_or_else(|| {
            let place = if name.0.is_empty() { String::new() } else { format!(" of {}", quoted(&name.0)) };
            self.refusal(&format!("cannot have the xsi:type {}{place}", quoted(&name.1)))
        })
    }

    /// Each type that `xsi:type` may name here, with the shape that it gives.
    pub(super) fn alternatives(self) -> impl Iterator<Item = (&'a TypeName, Self)> {
        let own = self.schema.types.values().filter_map(move |named| {
            Some((&named.lineage, &self.schema.definitions[named.definition.as_ref().ok()?.0]))
        });
        let built_in =
            std::iter::once_with(|| BUILT_IN_TYPES.iter().map(|(lineage, definition)| (lineage, definition)));
        let (declared, blocked) = (&self.declaration.type_names, self.declaration.blocked);
        let is_allowed = move |(ancestor, by): &(TypeName, Methods)| {
            declared.contains(ancestor) && !(by.extension && blocked.extension || by.restriction && blocked.restriction)
        };
        own.chain(built_in.flatten())
            .filter(move |(lineage, definition)| !definition.is_abstract && lineage.iter().any(is_allowed))
            .map(move |(lineage, definition)| (&lineage[0].0, Self { definition, ..self }))
    }

    /// The type of `element` as JSON gives it, unless it is the declared one.
    pub(super) fn written_type(self, element: &Element) -> Option<String> {
        let (namespace, name) = element.instance_type()?;
        if self.declaration.type_names.first().is_some_and(|own| own.0 == namespace && own.1 == name) {
            return None;
        }
        let is_shared = self.alternatives().filter(|(known, _)| known.1 == name).count() > 1;
        Some(if is_shared { format!("{{{namespace}}}{name}") } else { name.to_owned() })
    }

    /// Turns JSON's `@xsi:type`, which is `Name`, `prefix:Name` or `{namespace}Name`, into the attribute.
    pub(super) fn bind_type(self, element: &mut Element) {
        let Some(index) = element.attributes.iter().position(|given| given.name == TYPE_KEY) else { return };
        let written = element.attributes.remove(index).value;
        let (namespace, name) = match written.trim().strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some(qualified) => qualified,
            None => {
                let name = written.trim().rsplit(':').next().unwrap_or_default();
                let mut found = self.alternatives().filter(|(known, _)| known.1 == name);
                (found.next().filter(|_| found.next().is_none()).map_or("", |(known, _)| &*known.0), name)
            }
        };
        element.set_instance_type(namespace, name);
    }

    fn declared(self) -> Self {
        Self { definition: &self.schema.definitions[self.declaration.definition.0], ..self }
    }

    fn refusal(self, cause: &str) -> String {
        let names = self.alternatives().take(20).map(|((namespace, name), _)| format!("{{{namespace}}}{name}"));
        match names.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() && self.definition.is_abstract => {
                format!("{cause}; add an XSD that derives from it")
            }
            none if none.is_empty() => format!("{cause}; remove it"),
            names => format!("{cause}; give it one of these as its xsi:type: {names}"),
        }
    }
}

/// `name` and its ancestors, for a type that `by` derives from it.
pub(super) fn built_in_lineage(name: &str, by: Methods) -> Lineage {
    let base = |name: &&str| BUILT_IN.iter().find(|(_, all)| all.split(' ').any(|one| one == *name)).map(|row| row.0);
    let step = |(index, name): (usize, &str)| {
        ((XSD.into(), name.to_owned()), Methods { restriction: by.restriction || index > 0, ..by })
    };
    std::iter::successors(Some(name), base).enumerate().map(step).collect()
}

static BUILT_IN_TYPES: LazyLock<Vec<(Lineage, Definition)>> = LazyLock::new(|| {
    let typed = |name| {
        let definition = Definition { content: Content::Text(built_in(name)?.into()), ..Definition::default() };
        Some((built_in_lineage(name, Methods::default()), definition))
    };
    BUILT_IN.iter().flat_map(|(_, names)| names.split(' ')).filter_map(typed).collect()
});
