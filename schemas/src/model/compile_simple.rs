//! Compiles XSD simple types and their facets.

use super::SchemaError;
use super::compile::{Compiler, Kind, Node, Referent};
use super::lexical::Primitive;
use super::pattern::Pattern;
use super::simple::{Bound, SimpleType, Variety, WhiteSpace};

impl<'a> Compiler<'a> {
    /// The type that `node` names in `attribute` or holds inline.
    pub(super) fn simple_type_of(&mut self, node: Node<'a>, attribute: &str) -> Result<SimpleType, SchemaError> {
        let referent = match (node.get(attribute), node.child(&["simpleType"])) {
            (Some(name), _) => self.follow(node, Kind::Type, name)?,
            (None, Some(inline)) => Referent::Defined(inline),
            (None, None) => Referent::BuiltIn("string"),
        };
        self.simple_type(node, referent)
    }

    pub(super) fn simple_type(&mut self, user: Node<'a>, referent: Referent<'a>) -> Result<SimpleType, SchemaError> {
        let node = match referent {
            Referent::BuiltIn(name) => {
                return built_in(name).ok_or_else(|| user.unsupported(&format!("the type {name}")));
            }
            Referent::Defined(node) => node,
        };
        let body = node.child(&["restriction", "list", "union"]);
        let body = body.ok_or_else(|| user.error("a simple type is needed here"))?;
        self.nested(node, |this| match body.tag() {
            "list" => Ok(SimpleType::new(Variety::List(Box::new(this.simple_type_of(body, "itemType")?)))),
            "union" => {
                let mut members = Vec::new();
                for name in body.get("memberTypes").unwrap_or_default().split_whitespace() {
                    members.push(this.simple_type(body, this.follow(body, Kind::Type, name)?)?);
                }
                for inline in body.children() {
                    members.push(this.simple_type(body, Referent::Defined(inline))?);
                }
                Ok(SimpleType::new(Variety::Union(members)))
            }
            _ => {
                let base = this.simple_type_of(body, "base")?;
                this.restricted(base, body)
            }
        })
    }

    pub(super) fn restricted(&self, mut base: SimpleType, restriction: Node<'a>) -> Result<SimpleType, SchemaError> {
        let (mut allowed, mut patterns) = (Vec::new(), Vec::new());
        for facet in restriction.children() {
            let Some(value) = facet.get("value") else { continue };
            let count = || value.trim().parse().map_err(|_| facet.error(format!("{} is not a number", facet.tag())));
            let bound = |inclusive| Some(Bound { value: value.trim().to_owned(), inclusive });
            match facet.tag() {
                "enumeration" => allowed.push(value.to_owned()),
                "pattern" => patterns.push(value),
                "length" => (base.min_length, base.max_length) = (count()?, Some(count()?)),
                "minLength" => base.min_length = count()?,
                "maxLength" => base.max_length = Some(count()?),
                "totalDigits" => base.total_digits = Some(count()?),
                "fractionDigits" => base.fraction_digits = Some(count()?),
                "minInclusive" => base.lowest = bound(true),
                "minExclusive" => base.lowest = bound(false),
                "maxInclusive" => base.highest = bound(true),
                "maxExclusive" => base.highest = bound(false),
                "whiteSpace" if value == "collapse" => base.white_space = WhiteSpace::Collapse,
                "whiteSpace" if value == "replace" => base.white_space = WhiteSpace::Replace,
                "whiteSpace" => {}
                other => return Err(facet.unsupported(other)),
            }
        }
        if !allowed.is_empty() {
            base.allowed = allowed;
        }
        // Patterns of one restriction are alternatives; those of its base must hold as well.
        if !patterns.is_empty() {
            base.patterns.push(Pattern::new(&patterns.join("|")).map_err(|cause| restriction.error(cause))?);
        }
        Ok(base)
    }
}

pub(super) fn built_in(name: &str) -> Option<SimpleType> {
    let atomic = |primitive| SimpleType::new(Variety::Atomic(primitive));
    let text = |white_space| SimpleType { white_space, ..atomic(Primitive::Text) };
    let token =
        |pattern| Some(SimpleType { patterns: vec![Pattern::new(pattern).ok()?], ..text(WhiteSpace::Collapse) });
    let integer = |lowest: Option<i128>, highest: Option<i128>| {
        let bound = |value: i128| Bound { value: value.to_string(), inclusive: true };
        SimpleType { lowest: lowest.map(bound), highest: highest.map(bound), ..atomic(Primitive::Integer) }
    };
    let signed = |bits: u32| integer(Some(-(1 << (bits - 1))), Some((1 << (bits - 1)) - 1));
    let unsigned = |bits: u32| integer(Some(0), Some((1 << bits) - 1));
    Some(match name {
        "string" | "anySimpleType" => text(WhiteSpace::Preserve),
        "normalizedString" => text(WhiteSpace::Replace),
        "token" | "anyURI" => text(WhiteSpace::Collapse),
        "language" => token("[a-zA-Z]{1,8}(-[a-zA-Z0-9]{1,8})*")?,
        "NMTOKEN" => token(r"\c+")?,
        "Name" | "QName" => token(r"\i\c*")?,
        "NCName" | "ID" | "IDREF" => token(r"[\i-[:]][\c-[:]]*")?,
        "boolean" => atomic(Primitive::Boolean),
        "decimal" => atomic(Primitive::Decimal),
        "float" | "double" => atomic(Primitive::Float),
        "integer" => integer(None, None),
        "positiveInteger" => integer(Some(1), None),
        "nonNegativeInteger" => integer(Some(0), None),
        "negativeInteger" => integer(None, Some(-1)),
        "nonPositiveInteger" => integer(None, Some(0)),
        "long" => signed(64),
        "int" => signed(32),
        "short" => signed(16),
        "byte" => signed(8),
        "unsignedLong" => unsigned(64),
        "unsignedInt" => unsigned(32),
        "unsignedShort" => unsigned(16),
        "unsignedByte" => unsigned(8),
        "date" => atomic(Primitive::Date),
        "dateTime" => atomic(Primitive::DateTime),
        "time" => atomic(Primitive::Time),
        "duration" => atomic(Primitive::Duration),
        "gYear" => atomic(Primitive::Year),
        "gYearMonth" => atomic(Primitive::YearMonth),
        "gMonth" => atomic(Primitive::Month),
        "gMonthDay" => atomic(Primitive::MonthDay),
        "gDay" => atomic(Primitive::Day),
        "base64Binary" => atomic(Primitive::Base64),
        "hexBinary" => atomic(Primitive::Hex),
        _ => return None,
    })
}
