//! A template with the files that it includes and imports.

use minijinja::machinery::{Token, tokenize};

use super::syntax;
use crate::model::Problem;

#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// The first is the template itself. Lines are numbered on through all of them.
#[derive(Clone)]
pub struct Sources(pub Vec<Source>);

impl Source {
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: text.to_owned() }
    }

    /// The files that it names, each with its line.
    pub fn uses(&self) -> Result<Vec<(String, u32)>, Problem> {
        let tokens: Vec<_> = tokenize(&self.text, false, syntax()).map_while(Result::ok).collect();
        let mut used = Vec::new();
        for tag in tokens.windows(4) {
            let line = tag[0].1.start_line.into();
            let name = match [&tag[0].0, &tag[1].0, &tag[2].0, &tag[3].0] {
                [Token::BlockStart, Token::Ident("include" | "import" | "from"), name, next] => match (name, next) {
                    (Token::Str(name), Token::BlockEnd | Token::Ident(_)) => name.to_string(),
                    (Token::String(name), Token::BlockEnd | Token::Ident(_)) => name.to_string(),
                    _ => {
                        return Err(Problem::on_line(
                            line,
                            "name the file in quotes, and choose between files with `if`",
                        ));
                    }
                },
                [Token::BlockStart, Token::Ident("extends"), ..] => {
                    return Err(Problem::on_line(line, "a template cannot extend another; use include or import"));
                }
                _ => continue,
            };
            used.push((name, line));
        }
        Ok(used)
    }

    fn lines(&self) -> usize {
        self.text.matches('\n').count() + 1
    }
}

impl Sources {
    /// The lines that come before a file.
    pub fn lines_before(&self, index: usize) -> usize {
        self.0[..index].iter().map(Source::lines).sum()
    }

    /// The file, the line in it, and what stands there.
    pub fn locate(&self, mut line: usize) -> (&str, usize, &str) {
        for source in &self.0 {
            if line <= source.lines() {
                return (
                    &source.name,
                    line,
                    source.text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim(),
                );
            }
            line -= source.lines();
        }
        (&self.0[0].name, 1, "")
    }
}
