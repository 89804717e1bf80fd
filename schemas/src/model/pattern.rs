//! XSD patterns, translated for the `regex` crate.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::alphabet::Alphabet;

/// Enough for counts of 100,000.
const MAX_AUTOMATON_BYTES: usize = 64 << 20;

/// XML 1.0's letters: those of Unicode 2.0, without the compatibility characters.
const NAME_START: &str = concat!(
    r"[\p{Ll}\p{Lu}\p{Lo}\p{Lt}\p{Nl}\u02BB-\u02C1&&\p{Age=2.0}--[ªµºĲĳĿŀŉſǄ-ǌǱ-ǳ\u0587\u2071-\u2125\u2127-\u2129",
    r"\u212C-\u217F\u3131-\u318E\uF900-\uFFFF]]_\:"
);
const NAME_REST: &str = r"[\p{M}\p{Nd}&&\p{Age=2.0}--[\uF900-\uFFFF]]\u00B7\u02D0\u02D1\u0387\u0640\u3005\u30FC.\-";

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// As the schema has it.
    pub(super) source: String,
    expression: Arc<Hir>,
    alphabet: Arc<Alphabet>,
    regex: Regex,
}

impl Pattern {
    pub(super) fn new(source: &str) -> Result<Self, String> {
        let refusal = |cause: &str| format!("the pattern {source} cannot be used: {cause}; correct it");
        let translated = translate(source).map_err(|cause| refusal(&cause))?;
        let expression = regex_syntax::parse(&translated).map_err(|error| {
            refusal(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))
        })?;
        let alphabet = Alphabet::of(&expression);
        let anchored = format!("^(?:{})$", alphabet.narrow(&expression));
        let regex = RegexBuilder::new(&anchored).size_limit(MAX_AUTOMATON_BYTES).build();
        let regex = regex.map_err(|_| refusal("its counts or its nesting are over the limit"))?;
        Ok(Self { source: source.to_owned(), expression: expression.into(), alphabet: alphabet.into(), regex })
    }

    pub(super) fn matches(&self, value: &str) -> bool {
        self.regex.is_match(&self.alphabet.spell(value))
    }

    /// A matching text, in which each repetition runs up to `stretch` times past its minimum.
    pub(super) fn example(&self, stretch: u32, random: &mut fastrand::Rng) -> String {
        let mut text = String::new();
        generate(&self.expression, stretch, random, &mut text);
        text
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// XSD has no anchors, subtracts classes with `-[`, and has its own `\i`, `\c`, `\s` and `\w`.
fn translate(source: &str) -> Result<String, String> {
    let mut regex = String::new();
    let mut class_depth = 0_usize;
    let mut characters = source.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('i') => regex.extend(["[", NAME_START, "]"]),
                Some('I') => regex.extend(["[^", NAME_START, "]"]),
                Some('c') => regex.extend(["[", NAME_START, NAME_REST, "]"]),
                Some('C') => regex.extend(["[^", NAME_START, NAME_REST, "]"]),
                // In brackets, so that a hyphen after it starts no range.
                Some(digits @ ('d' | 'D')) => regex.extend(['[', '\\', digits, ']']),
                Some(sign @ ('p' | 'P')) if characters.next_if_eq(&'{').is_some() => {
                    let name: String = characters.by_ref().take_while(|c| *c != '}').collect();
                    let class = name.strip_prefix("Is").map_or_else(|| Ok(format!(r"\p{{{name}}}")), block)?;
                    regex.extend([if sign == 'p' { "[" } else { "[^" }, &class, "]"]);
                }
                Some(literal @ ('<' | '>')) => regex.push(literal),
                Some('s') => regex.push_str(r"[ \t\n\r]"),
                Some('S') => regex.push_str(r"[^ \t\n\r]"),
                Some('w') => regex.push_str(r"[^\p{P}\p{Z}\p{C}]"),
                Some('W') => regex.push_str(r"[\p{P}\p{Z}\p{C}]"),
                other => regex.extend(std::iter::once('\\').chain(other)),
            },
            // The outer bracket keeps a subtraction outside the negation of the class before it.
            '[' => {
                class_depth += 1;
                regex.push_str("[[");
                regex.extend(characters.next_if_eq(&'^'));
            }
            '-' if class_depth > 0 && characters.peek() == Some(&'[') => regex.push_str("]--["),
            '-' if class_depth > 0 && regex.ends_with('-') => regex.push_str(r"\-"),
            ']' if class_depth > 0 => {
                class_depth -= 1;
                regex.push_str("]]");
            }
            '.' if class_depth == 0 => regex.push_str(r"[^\n\r]"),
            '^' | '$' | '&' | '~' | ':' => regex.extend(['\\', character]),
            _ => regex.push(character),
        }
    }
    Ok(regex)
}

/// The members of a class for a Unicode block, by its name without spaces.
fn block(name: &str) -> Result<String, String> {
    // XSD keeps the names of Unicode 3.1.
    let current = match name {
        "Greek" => "GreekandCoptic",
        "CombiningMarksforSymbols" => "CombiningDiacriticalMarksforSymbols",
        "CyrillicSupplementary" => "CyrillicSupplement",
        "PrivateUse" => return Ok(r"\p{Co}".into()),
        "HighSurrogates" | "HighPrivateUseSurrogates" | "LowSurrogates" => return Ok(r"\P{Any}".into()),
        name => name,
    };
    // Every block starts at a multiple of 16.
    let mut blocks = ('\0'..=char::MAX).step_by(16).filter_map(unicode_blocks::find_unicode_block);
    let found = blocks.find(|block| block.name().chars().filter(|c| *c != ' ').eq(current.chars()));
    let found = found.ok_or_else(|| format!("Unicode has no block {name}"))?;
    Ok(format!(r"\x{{{:X}}}-\x{{{:X}}}", found.start(), found.end()))
}

fn generate(expression: &Hir, stretch: u32, random: &mut fastrand::Rng, text: &mut String) {
    match expression.kind() {
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |c: &char| class.ranges().iter().any(|range| (range.start()..=range.end()).contains(c));
            let readable: Vec<char> = ('0'..='9').chain('A'..='Z').chain('a'..='z').filter(holds).collect();
            text.extend(random.choice(readable).or(class.ranges().last().map(|range| range.start())));
        }
        HirKind::Repetition(repetition) => {
            let count = repetition.min.saturating_add(stretch).min(repetition.max.unwrap_or(u32::MAX));
            (0..count).for_each(|_| generate(&repetition.sub, stretch, random, text));
        }
        HirKind::Capture(group) => generate(&group.sub, stretch, random, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| generate(part, stretch, random, text)),
        HirKind::Alternation(options) => generate(&options[random.usize(..options.len())], stretch, random, text),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_xsd_dialect_is_honoured() {
        for (source, good, bad) in [
            ("[0-9]{2}|x", "12", "12x"),
            ("[1-9][0-9]{3}[A-Z-[FIOQ]]{2}", "1234AB", "1234AF"),
            ("[^a-c-[x]]", "d", "x"),
            (r"[\i-[:]][\c-[:]]*", "a-1", "a:b"),
            ("a$^", "a$^", "a"),
            (r"\w+", "a+b", "a_b"),
            ("[a-z-[a-f-[e]]]", "e", "d"),
            (r"\w{1,100000}", "é", "_"),
            ("[0-9]{0,2147483647}", "1", "a"),
            (r"[\d-.]+", "1-.", "/"),
            ("[a&&b]", "&", "c"),
        ] {
            let pattern = Pattern::new(source).unwrap();
            assert!(pattern.matches(good) && !pattern.matches(bad), "{source}");
            assert!(pattern.matches(&pattern.example(2, &mut fastrand::Rng::with_seed(1))), "{source}");
        }
    }
}
