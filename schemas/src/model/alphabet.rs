//! Keeps a pattern's automaton small.
//!
//! A class such as `\w` takes hundreds of states in UTF-8, and a count multiplies them. So of the characters beyond
//! ASCII that a pattern cannot tell apart, the first stands for all, in the pattern and in each value.

use std::borrow::Cow;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

use crate::MAX_DOCUMENT_BYTES;

#[derive(Debug)]
pub(super) struct Alphabet {
    /// The start of each range of characters, in order, with the character that stands for it.
    ranges: Vec<(char, char)>,
    letters: ClassUnicode,
}

impl Alphabet {
    pub(super) fn of(expression: &Hir) -> Self {
        let mut groups = vec![between('\u{80}', char::MAX)];
        split(expression, &mut groups);
        let (mut ranges, mut letters) = (Vec::new(), between('\0', '\u{7f}'));
        for group in groups {
            let first = group.ranges()[0].start();
            letters.union(&between(first, first));
            ranges.extend(group.iter().map(|range| (range.start(), first)));
        }
        ranges.sort_unstable();
        Self { ranges, letters }
    }

    /// `expression` for values that went through [`Self::spell`].
    pub(super) fn narrow(&self, expression: &Hir) -> Hir {
        let all = |parts: &[Hir]| parts.iter().map(|part| self.narrow(part)).collect();
        match expression.kind() {
            HirKind::Class(Class::Unicode(class)) => {
                let mut class = class.clone();
                class.intersect(&self.letters);
                Hir::class(Class::Unicode(class))
            }
            HirKind::Repetition(repetition) => Hir::repetition(Repetition {
                // No value is that long.
                max: repetition.max.filter(|max| (*max as usize) < MAX_DOCUMENT_BYTES),
                ..repetition.with(self.narrow(&repetition.sub))
            }),
            // Without its group, `(a+)?` would be written as `a+?`.
            HirKind::Capture(group) => {
                Hir::capture(regex_syntax::hir::Capture { sub: self.narrow(&group.sub).into(), ..group.clone() })
            }
            HirKind::Concat(parts) => Hir::concat(all(parts)),
            HirKind::Alternation(options) => Hir::alternation(all(options)),
            _ => expression.clone(),
        }
    }

    pub(super) fn spell<'a>(&self, value: &'a str) -> Cow<'a, str> {
        if value.is_ascii() {
            return value.into();
        }
        let letter =
            |c: char| self.ranges[..self.ranges.partition_point(|(start, _)| *start <= c)].last().map_or(c, |r| r.1);
        value.chars().map(letter).collect()
    }
}

/// Splits `groups` until each is wholly inside or outside every class and literal of `expression`.
fn split(expression: &Hir, groups: &mut Vec<ClassUnicode>) {
    let mut by = |class: &ClassUnicode| {
        for mut outside in std::mem::take(groups) {
            let mut inside = outside.clone();
            inside.intersect(class);
            outside.difference(class);
            groups.extend([inside, outside].into_iter().filter(|group| !group.ranges().is_empty()));
        }
    };
    match expression.kind() {
        HirKind::Class(Class::Unicode(class)) => by(class),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).chars().for_each(|c| by(&between(c, c))),
        other => other.subs().iter().for_each(|part| split(part, groups)),
    }
}

fn between(first: char, last: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(first, last)])
}
