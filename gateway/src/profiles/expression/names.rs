//! The names that an expression may use at its place in a profile.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use edsn_schemas::nearest;
use minijinja::ErrorKind;
use minijinja::machinery::{Span, Token, tokenize};

use super::environment;
use super::escape::Escape;
use crate::model::Problem;

const ROUTE_FIELDS: [&str; 9] = ["state", "error", "reply", "task", "fault", "rejections", "status", "items", "sheet"];
const RESERVED: [&str; 10] =
    ["input", "job", "profile", "party", "now", "dictionary", "routes", "record", "suspend_profile", "set_suspended"];
const JINJA_WORDS: [&str; 12] =
    ["true", "True", "false", "False", "none", "None", "not", "and", "or", "if", "in", "is"];

/// How much of earlier routes an expression reads, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum RoutesUse {
    #[default]
    Nothing,
    Results,
    Sheet,
    Items,
}

pub struct Names {
    /// Each variable, with its fields where those are known.
    known: BTreeMap<String, Option<BTreeSet<String>>>,
    routes_used: Cell<RoutesUse>,
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self { known: BTreeMap::new(), routes_used: Cell::default() };
        ["input", "now", "today"].into_iter().for_each(|name| names.add(name));
        names.add_fields("job", &["id", "test", "restarted", "source"]);
        names.add_fields("profile", &["name"]);
        names.add_fields("party", &["id", "role"]);
        names.add_fields("dictionary", &[]);
        names
    }
}

impl Names {
    pub fn add(&mut self, name: &str) {
        self.known.insert(name.to_owned(), None);
    }

    pub fn add_fields(&mut self, name: &str, fields: &[&str]) {
        self.known
            .entry(name.to_owned())
            .or_default()
            .get_or_insert_default()
            .extend(fields.iter().map(ToString::to_string));
    }

    pub fn has(&self, name: &str) -> bool {
        self.known.contains_key(name)
    }

    pub fn remove(&mut self, name: &str) {
        self.known.remove(name);
    }

    /// Adds a name that the profile's author chose.
    pub fn declare(&mut self, name: &str) -> Result<(), String> {
        if RESERVED.contains(&name) || JINJA_WORDS.contains(&name) {
            return Err(format!("{name} is a system name and cannot be assigned; choose another"));
        }
        if name.is_empty()
            || name.starts_with(|c: char| c.is_ascii_digit())
            || name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        {
            return Err("a variable's name has only letters, digits and _, and starts with no digit".into());
        }
        self.add(name);
        Ok(())
    }

    /// Since this was last asked.
    pub fn take_use_of_routes(&self) -> RoutesUse {
        self.routes_used.take()
    }

    /// `used` holds dotted paths. A problem's line is within `source`.
    pub fn check(&self, source: &str, is_expression: bool, used: HashSet<String>) -> Result<(), Problem> {
        let (tokens, spans): (Vec<_>, Vec<Span>) =
            tokenize(source, is_expression, Default::default()).flatten().unzip();
        let located =
            |index: usize, cause| Problem::on_line(spans.get(index).map_or(0, |span| span.start_line.into()), cause);
        let starts_path = |index: &usize| *index == 0 || !matches!(tokens[index - 1], Token::Dot);
        let starts = || (0..tokens.len()).filter(starts_path);
        for path in used.into_iter().collect::<BTreeSet<_>>() {
            let parts: Vec<_> = path.split('.').map(str::to_owned).collect();
            self.check_parts(&parts).map_err(|cause| {
                located(starts().find(|index| path_at(&tokens[*index..]).starts_with(&parts)).unwrap_or(0), cause)
            })?;
        }
        starts().try_for_each(|index| self.check_tokens(&tokens[index..]).map_err(|cause| located(index, cause)))
    }

    /// What Jinja itself finds out only when it runs.
    fn check_tokens(&self, tokens: &[Token]) -> Result<(), String> {
        let mut state = environment(Escape::Text).empty_state();
        match tokens {
            [Token::Pipe, Token::Ident(filter), ..]
                if state.apply_filter(filter, &[]).is_err_and(|error| error.kind() == ErrorKind::UnknownFilter) =>
            {
                Err(format!("there is no filter {filter}; use one of Jinja's, such as default or upper"))
            }
            [Token::Ident("is"), Token::Ident("not"), Token::Ident(test), ..]
            | [Token::Ident("is"), Token::Ident(test), ..]
                if *test != "not"
                    && state.perform_test(test, &[]).is_err_and(|error| error.kind() == ErrorKind::UnknownTest) =>
            {
                Err(format!("there is no test {test}; use one of Jinja's, such as defined or none"))
            }
            [Token::Ident("routes"), ..] if self.routes_used.get() > RoutesUse::Nothing => {
                let path = path_at(tokens);
                match path.get(2).map(String::as_str) {
                    None | Some("items") => self.routes_used.set(RoutesUse::Items),
                    Some("sheet") => self.routes_used.update(|used| used.max(RoutesUse::Sheet)),
                    _ => {}
                }
                self.check_parts(&path)
            }
            _ => Ok(()),
        }
    }

    fn check_parts(&self, parts: &[String]) -> Result<(), String> {
        let mut parts = parts.iter().map(String::as_str);
        let variable = parts.next().unwrap_or_default();
        if variable == "routes" {
            self.routes_used.update(|used| used.max(RoutesUse::Results));
        }
        if environment(Escape::Text).globals().any(|(global, _)| global == variable) {
            return Ok(());
        }
        let Some(fields) = self.known.get(variable) else {
            let known = || self.known.keys().map(String::as_str);
            return Err(match nearest(variable, known()) {
                Some(meant) => format!("unknown variable {variable}; did you mean {meant}?"),
                None => {
                    format!("unknown variable {variable}; set it in an earlier mapping step, or put text in quotes")
                }
            });
        };
        let (Some(fields), Some(field)) = (fields, parts.next()) else { return Ok(()) };
        let what = if variable == "routes" { "earlier route".to_owned() } else { format!("field of {variable}") };
        require_among(field, &what, fields.iter().map(String::as_str).collect())?;
        match parts.next().filter(|_| variable == "routes") {
            Some(field) => require_among(field, "field of a route", ROUTE_FIELDS.into()),
            None => Ok(()),
        }
    }
}

/// The variable that these tokens start with, and its fields as far as they are written out.
fn path_at(tokens: &[Token]) -> Vec<String> {
    let [Token::Ident(variable), rest @ ..] = tokens else { return Vec::new() };
    let (mut path, mut rest) = (vec![variable.to_string()], rest);
    loop {
        let (field, after) = match rest {
            [Token::Dot, Token::Ident(field), after @ ..]
            | [Token::BracketOpen, Token::Str(field), Token::BracketClose, after @ ..] => (field.to_string(), after),
            [Token::Dot, Token::Int(number), after @ ..]
            | [Token::BracketOpen, Token::Int(number), Token::BracketClose, after @ ..] => (number.to_string(), after),
            _ => return path,
        };
        path.push(field);
        rest = after;
    }
}

fn require_among(name: &str, what: &str, known: Vec<&str>) -> Result<(), String> {
    match known.contains(&name) {
        true => Ok(()),
        false if known.is_empty() => Err(format!("{name} is no {what}; declare it above this line")),
        false => Err(format!("{name} is no {what}; use one of: {}", known.join(", "))),
    }
}
