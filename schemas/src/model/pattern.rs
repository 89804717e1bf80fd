//! XSD patterns, translated for the `regex` crate.

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// As the schema has it.
    pub(super) source: String,
    regex: Regex,
}

impl Pattern {
    pub(super) fn new(source: &str) -> Result<Self, String> {
        let regex = Regex::new(&format!("^(?:{})$", translate(source)));
        let regex = regex.map_err(|error| format!("the pattern {source} cannot be used: {error}"))?;
        Ok(Self { source: source.to_owned(), regex })
    }

    pub(super) fn matches(&self, value: &str) -> bool {
        self.regex.is_match(value)
    }

    /// A matching text, in which each repetition runs up to `stretch` times past its minimum.
    pub(super) fn example(&self, stretch: u32, random: &mut fastrand::Rng) -> String {
        let mut text = String::new();
        if let Ok(expression) = regex_syntax::parse(self.regex.as_str()) {
            generate(&expression, stretch, random, &mut text);
        }
        text
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// XSD has no anchors, subtracts classes with `-[`, and has its own `\i`, `\c`, `\s` and `\w`.
fn translate(source: &str) -> String {
    let mut regex = String::new();
    let mut class_depth = 0_usize;
    let mut characters = source.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('i') => regex.push_str(r"[\p{L}_\:]"),
                Some('I') => regex.push_str(r"[^\p{L}_\:]"),
                Some('c') => regex.push_str(r"[\p{L}\p{Nd}._\:\-]"),
                Some('C') => regex.push_str(r"[^\p{L}\p{Nd}._\:\-]"),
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
            ']' if class_depth > 0 => {
                class_depth -= 1;
                regex.push_str("]]");
            }
            '.' if class_depth == 0 => regex.push_str(r"[^\n\r]"),
            '^' | '$' | '&' | '~' | ':' => regex.extend(['\\', character]),
            _ => regex.push(character),
        }
    }
    regex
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
            ("[a&&b]", "&", "c"),
        ] {
            let pattern = Pattern::new(source).unwrap();
            assert!(pattern.matches(good) && !pattern.matches(bad), "{source}");
            assert!(pattern.matches(&pattern.example(2, &mut fastrand::Rng::with_seed(1))), "{source}");
        }
    }
}
