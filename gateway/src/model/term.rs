//! What a search finds things by.

/// Letter case and spaces do not count.
pub fn fold(text: &str) -> String {
    text.split_whitespace().collect::<String>().to_lowercase()
}

/// A folded term as it is kept to be found by its end. The space keeps it apart from the others.
pub fn backwards(term: &str) -> String {
    [' '].into_iter().chain(term.chars().rev()).collect()
}

pub fn file_name(source: &str) -> &str {
    source.rsplit(['/', '\\']).next().unwrap_or(source)
}
