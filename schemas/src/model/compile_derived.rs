//! Compiles the types that a message can reach only through `xsi:type`.

use std::collections::HashSet;

use super::compile::{Compiler, Kind, MAX_NESTING, Node, Referent};
use super::derived::{Lineage, Methods, NamedType, TypeName, built_in_lineage};
use super::{DefinitionId, SchemaError, XSD};

impl<'a> Compiler<'a> {
    /// Their elements may have derived types in turn, so it goes on until none is new.
    pub(super) fn derived_types(&mut self) {
        let types = self.globals.iter().filter(|((kind, ..), _)| *kind == Kind::Type);
        let mut waiting: Vec<_> = types.map(|(_, node)| (self.lineage(*node), *node)).collect();
        // Copies of a service must compile to the same indices.
        waiting.sort_by(|(a, _), (b, _)| a[0].0.cmp(&b[0].0));
        let mut seen = 0;
        while seen < self.schema.declarations.len() {
            let new = &self.schema.declarations[seen..];
            let declared: HashSet<_> = new.iter().flat_map(|declaration| declaration.type_names.clone()).collect();
            seen = self.schema.declarations.len();
            let is_reached =
                |(lineage, _): &mut (Lineage, Node)| lineage.iter().any(|(name, _)| declared.contains(name));
            for (lineage, node) in waiting.extract_if(.., is_reached) {
                let definition = self.all_or_nothing(node);
                self.schema.types.insert(lineage[0].0.clone(), NamedType { lineage, definition });
            }
        }
    }

    /// The name of a type, and those of its members if it is a union.
    pub(super) fn type_names(&self, referent: Referent<'a>) -> Vec<TypeName> {
        let (mut names, mut waiting) = (Vec::new(), vec![referent]);
        while let Some(referent) = waiting.pop() {
            let Some(name) = name_of(referent).filter(|name| !names.contains(name)) else { continue };
            names.push(name);
            if let Referent::Defined(node) = referent
                && let Some(union) = node.child(&["union"])
            {
                let members = union.get("memberTypes").unwrap_or_default().split_whitespace();
                waiting.extend(members.filter_map(|member| self.follow(union, Kind::Type, member).ok()));
            }
        }
        names
    }

    /// A half-compiled type would accept anything, so a failure leaves none behind.
    fn all_or_nothing(&mut self, node: Node<'a>) -> Result<DefinitionId, SchemaError> {
        let (declarations, definitions) = (self.schema.declarations.len(), self.schema.definitions.len());
        self.definition_id(node, Referent::Defined(node)).inspect_err(|_| {
            self.schema.declarations.truncate(declarations);
            self.schema.definitions.truncate(definitions);
            self.compiled.retain(|_, id| id.0 < definitions);
        })
    }

    fn lineage(&self, mut node: Node<'a>) -> Lineage {
        let (mut lineage, mut by) = (Vec::new(), Methods::default());
        for _ in 0..MAX_NESTING {
            lineage.extend(name_of(Referent::Defined(node)).map(|name| (name, by)));
            let wrapper = node.child(&["simpleContent", "complexContent"]).unwrap_or(node);
            let derivation = wrapper.child(&["extension", "restriction"]);
            let extends = derivation.is_some_and(|derivation| derivation.tag() == "extension");
            by = Methods { extension: by.extension || extends, restriction: by.restriction || !extends };
            let base = derivation.and_then(|derivation| match derivation.get("base") {
                Some(base) => self.follow(derivation, Kind::Type, base).ok(),
                None => derivation.child(&["simpleType"]).map(Referent::Defined),
            });
            let root = if node.tag() == "simpleType" { "anySimpleType" } else { "anyType" };
            match base.unwrap_or(Referent::BuiltIn(root)) {
                Referent::Defined(base) => node = base,
                Referent::BuiltIn(name) => return [lineage, built_in_lineage(name, by)].concat(),
            }
        }
        lineage
    }
}

impl Node<'_> {
    /// The derivations that this element or its type rules out.
    pub(super) fn blocked(self, referent: Referent) -> Methods {
        let blocks = |node: Node, method: &str| {
            let listed = node.get("block").or(node.document.root.attribute("blockDefault")).unwrap_or_default();
            listed.contains(method) || listed.contains("#all")
        };
        let is_blocked = |method| {
            blocks(self, method)
                || matches!(referent, Referent::Defined(node) if node.tag() == "complexType" && blocks(node, method))
        };
        Methods { extension: is_blocked("extension"), restriction: is_blocked("restriction") }
    }
}

fn name_of(referent: Referent) -> Option<TypeName> {
    match referent {
        Referent::BuiltIn(name) => Some((XSD.into(), name.to_owned())),
        Referent::Defined(node) => node.get("name").map(|name| (node.document.namespace.clone(), name.to_owned())),
    }
}
