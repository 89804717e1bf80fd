//! SQL with `:name` where a value goes.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Problem;
use crate::profiles::At;

/// The next piece of SQL. Of a block comment or a dollar quote it is only the opening.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?sx) \A(?: --[^\r\n]* | /\* | :: | [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*"
        | \$(?:[\p{L}_]\w*)?\$ | \$[0-9]+ | :[\p{L}_]\w* | \w[\w$]* | . )"#;
    Regex::new(pattern).expect("it is valid")
});

pub struct NamedStatement {
    /// With `$1` and so on, and without a closing semicolon.
    pub text: String,
    /// The name of each of those. One that is used twice is bound twice, so that each place gives it its own type.
    pub names: Vec<String>,
}

impl NamedStatement {
    pub fn parse(source: &At<String>) -> Result<Self, Problem> {
        Self::read(&source.value).map_err(|cause| source.problem(cause))
    }

    fn read(mut rest: &str) -> Result<Self, &'static str> {
        let (mut text, mut names) = (String::new(), Vec::new());
        let (mut brackets, mut has_begun, mut has_ended) = (0, false, false);
        while !rest.is_empty() {
            let token;
            (token, rest) = rest.split_at(token_length(rest).ok_or("a quote or comment is not closed; close it")?);
            // As in `list[first:last]`.
            let is_slice = brackets > 0 && text.ends_with(|last: char| last.is_alphanumeric() || "_)]".contains(last));
            match token.as_bytes() {
                [b'-', b'-', ..] | [b'/', b'*', ..] => text.push(' '),
                _ if token.trim().is_empty() => text += token,
                b";" => has_ended = true,
                _ if has_ended => {
                    return Err("this is more than one statement; join them with WITH, or call a function");
                }
                [b'$', b'0'..=b'9', ..] => return Err("values have names here; write :name in the place of $1"),
                [b':', next, ..] if *next != b':' && !is_slice => {
                    names.push(token[1..].to_owned());
                    text += &format!(" ${}", names.len());
                }
                _ => {
                    brackets += i32::from(token == "[") - i32::from(token == "]");
                    has_begun = true;
                    text += token;
                }
            }
        }
        if has_begun { Ok(Self { text, names }) } else { Err("it is empty; write an SQL statement") }
    }
}

fn token_length(text: &str) -> Option<usize> {
    match TOKEN.find(text)?.as_str() {
        "'" | "\"" => None,
        "/*" => comment_length(text.as_bytes()),
        tag if tag.len() > 1 && tag.starts_with('$') && tag.ends_with('$') => {
            text[tag.len()..].find(tag).map(|inner| inner + 2 * tag.len())
        }
        token => Some(token.len()),
    }
}

/// Comments nest.
fn comment_length(text: &[u8]) -> Option<usize> {
    let (mut depth, mut length) = (1, 2);
    while depth > 0 {
        match text.get(length..length + 2)? {
            b"/*" => (depth, length) = (depth + 1, length + 2),
            b"*/" => (depth, length) = (depth - 1, length + 2),
            _ => length += 1,
        }
    }
    Some(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_outside_quotes_comments_casts_and_slices_is_a_value() {
        for (source, text, names) in [
            ("select :a::text, :é1,:a;\n", "select  $1::text,  $2, $3\n", "a é1 a"),
            (r#"select ':a'':b', ":c", '\', :d"#, r#"select ':a'':b', ":c", '\',  $1"#, "d"),
            (r"select E'\':a''\':b', date'\', :c", r"select E'\':a''\':b', date'\',  $1", "c"),
            ("select $$:a;$$, $x$ $$ :b $x$, a$b$, :c", "select $$:a;$$, $x$ $$ :b $x$, a$b$,  $1", "c"),
            ("select/* :a /* ' */ :b */1 -- :c'\nlimit:d; -- end", "select 1  \nlimit $1  ", "d"),
            (
                "select a[1:n], a[:i], array[:j,:k], f(x := 1)",
                "select a[1:n], a[ $1], array[ $2, $3], f(x := 1)",
                "i j k",
            ),
        ] {
            let read = NamedStatement::read(source).unwrap();
            assert_eq!((&*read.text, &*read.names.join(" ")), (text, names));
        }
    }

    #[test]
    fn what_is_not_one_whole_statement_is_refused() {
        for source in ["", " -- a\n;", "select 1; select 2", "select $1", "select 'a", "select $a$ $$", "a /* /* */"] {
            assert!(NamedStatement::read(source).is_err(), "{source}");
        }
    }
}
