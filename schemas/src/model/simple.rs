//! Checks a value against a simple type.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::lexical::{Decimal, Primitive};
use super::pattern::Pattern;
use crate::xml::is_space;

/// A simple type with the facets of all its ancestors folded in.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SimpleType {
    pub(super) variety: Variety,
    pub(super) white_space: WhiteSpace,
    /// The enumeration; empty when there is none.
    pub(super) allowed: Vec<String>,
    pub(super) patterns: Vec<Pattern>,
    pub(super) min_length: usize,
    pub(super) max_length: Option<usize>,
    pub(super) lowest: Option<Bound>,
    pub(super) highest: Option<Bound>,
    pub(super) total_digits: Option<usize>,
    pub(super) fraction_digits: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Variety {
    Atomic(Primitive),
    List(Box<SimpleType>),
    Union(Vec<SimpleType>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WhiteSpace {
    Preserve,
    Replace,
    Collapse,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Bound {
    pub(super) value: String,
    pub(super) inclusive: bool,
}

impl SimpleType {
    pub(super) fn new(variety: Variety) -> Self {
        Self {
            white_space: if matches!(variety, Variety::Union(_)) { WhiteSpace::Preserve } else { WhiteSpace::Collapse },
            variety,
            allowed: Vec::new(),
            patterns: Vec::new(),
            min_length: 0,
            max_length: None,
            lowest: None,
            highest: None,
            total_digits: None,
            fraction_digits: None,
        }
    }

    /// The error completes a sentence that starts with the value.
    pub(super) fn check(&self, value: &str) -> Result<(), String> {
        let value = &*self.normalised(value);
        self.check_spelling(value)?;
        let is_listed = self.allowed.is_empty() || self.allowed.iter().any(|allowed| allowed == value);
        if !is_listed && !self.allowed.iter().any(|allowed| self.same(value, allowed)) {
            return Err(format!("is not allowed; use one of: {}", self.allowed.join(", ")));
        }
        self.check_length(value)?;
        if let Some(pattern) = self.patterns.iter().find(|pattern| !pattern.matches(value)) {
            return Err(format!("does not match the pattern {}", pattern.source));
        }
        self.check_range(value)?;
        self.check_digits(value)
    }

    pub(super) fn same(&self, a: &str, b: &str) -> bool {
        let (a, b) = (self.normalised(a), self.normalised(b));
        match &self.variety {
            Variety::Atomic(primitive) => primitive.compare(&a, &b) == Some(Ordering::Equal),
            Variety::List(item) => {
                let (a, b) = (a.split_ascii_whitespace(), b.split_ascii_whitespace());
                a.clone().count() == b.clone().count() && a.zip(b).all(|(a, b)| item.same(a, b))
            }
            Variety::Union(members) => {
                let member = members.iter().find(|member| member.check(&a).is_ok());
                member.is_some_and(|member| member.check(&b).is_ok() && member.same(&a, &b))
            }
        }
    }

    pub(super) fn primitive(&self) -> Primitive {
        match self.variety {
            Variety::Atomic(primitive) => primitive,
            Variety::List(_) | Variety::Union(_) => Primitive::Text,
        }
    }

    fn normalised<'a>(&self, value: &'a str) -> Cow<'a, str> {
        match self.white_space {
            WhiteSpace::Replace if value.contains(is_space) => value.replace(is_space, " ").into(),
            WhiteSpace::Collapse if value.contains(is_space) => {
                value.split_ascii_whitespace().collect::<Vec<_>>().join(" ").into()
            }
            _ => value.into(),
        }
    }

    fn check_spelling(&self, value: &str) -> Result<(), String> {
        match &self.variety {
            Variety::Atomic(primitive) if primitive.accepts(value) => Ok(()),
            Variety::Atomic(primitive) => {
                let (kind, example) = primitive.description();
                Err(format!("is not {kind}; write it like {example}"))
            }
            Variety::List(item) => value.split_ascii_whitespace().try_for_each(|word| item.check(word)),
            Variety::Union(members) => {
                let causes: Option<Vec<_>> = members.iter().map(|member| member.check(value).err()).collect();
                causes.map_or(Ok(()), |causes| Err(causes.join(", and ")))
            }
        }
    }

    fn check_length(&self, value: &str) -> Result<(), String> {
        let length = match self.variety {
            Variety::List(_) => value.split_ascii_whitespace().count(),
            _ => self.primitive().length(value).unwrap_or_default(),
        };
        let needed = match (self.min_length, self.max_length) {
            (min, Some(max)) if min == max && length != max => format!("exactly {max}"),
            (_, Some(max)) if length > max => format!("at most {max}"),
            (min, _) if length < min => format!("at least {min}"),
            _ => return Ok(()),
        };
        Err(format!("has length {length}; it must be {needed}"))
    }

    fn check_range(&self, value: &str) -> Result<(), String> {
        for (bound, inside, words) in [
            (&self.lowest, Ordering::Greater, ["more than", "at least"]),
            (&self.highest, Ordering::Less, ["less than", "at most"]),
        ] {
            let Some(bound) = bound else { continue };
            let order = self.primitive().compare(value, &bound.value);
            if order != Some(inside) && !(bound.inclusive && order == Some(Ordering::Equal)) {
                return Err(format!("must be {} {}", words[usize::from(bound.inclusive)], bound.value));
            }
        }
        Ok(())
    }

    fn check_digits(&self, value: &str) -> Result<(), String> {
        let limit = self.total_digits.or(self.fraction_digits);
        let Some(Decimal { whole, fraction, .. }) = limit.and_then(|_| Decimal::parse(value)) else { return Ok(()) };
        match (self.total_digits, self.fraction_digits) {
            (Some(most), _) if whole.len() + fraction.len() > most => Err(format!("has more than {most} digits")),
            (_, Some(most)) if fraction.len() > most => Err(format!("has more than {most} decimals")),
            _ => Ok(()),
        }
    }
}
