//! The names that an expression may use at its place in a profile.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use edsn_schemas::nearest;
use minijinja::ErrorKind;
use minijinja::machinery::{Token, tokenize};

use super::ENVIRONMENT;
use crate::error::Problem;

const ROUTE_FIELDS: [&str; 7] = ["state", "error", "reply", "task", "fault", "rejections", "status"];
const RESERVED: [&str; 10] =
    ["input", "job", "profile", "party", "now", "dictionary", "routes", "record", "suspend_profile", "set_suspended"];

pub struct Names {
    /// Each variable, with its fields where those are known.
    known: BTreeMap<String, Option<BTreeSet<String>>>,
    routes_used: Cell<bool>,
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self { known: BTreeMap::new(), routes_used: Cell::new(false) };
        ["input", "now"].into_iter().for_each(|name| names.add(name));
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

    pub fn remove(&mut self, name: &str) {
        self.known.remove(name);
    }

    /// Adds a name that the profile's author chose.
    pub fn declare(&mut self, name: &str) -> Result<(), String> {
        if RESERVED.contains(&name) {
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

    /// Whether `routes` was used since this was last asked.
    pub fn take_use_of_routes(&self) -> bool {
        self.routes_used.take()
    }

    /// `used` holds dotted paths. A problem's line is within `source`.
    pub(super) fn check(&self, source: &str, is_expression: bool, used: HashSet<String>) -> Result<(), Problem> {
        let located = |word: &str, cause| {
            Problem::on_line(
                source.lines().position(|line| line.contains(word)).map_or(0, |index| index as u32 + 1),
                cause,
            )
        };
        for path in used.into_iter().collect::<BTreeSet<_>>() {
            self.check_path(&path).map_err(|cause| located(&path, cause))?;
        }
        // Jinja itself looks a filter up only when it runs.
        let tokens: Vec<_> = tokenize(source, is_expression, Default::default()).flatten().collect();
        for pair in tokens.windows(2) {
            if let [(Token::Pipe, _), (Token::Ident(filter), _)] = pair
                && ENVIRONMENT
                    .empty_state()
                    .apply_filter(filter, &[])
                    .is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
            {
                return Err(located(
                    filter,
                    format!("there is no filter {filter}; use one of Jinja's, such as default or upper"),
                ));
            }
        }
        Ok(())
    }

    fn check_path(&self, path: &str) -> Result<(), String> {
        let mut parts = path.split('.');
        let variable = parts.next().unwrap_or_default();
        self.routes_used.update(|used| used || variable == "routes");
        if ENVIRONMENT.globals().any(|(global, _)| global == variable) {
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

fn require_among(name: &str, what: &str, known: Vec<&str>) -> Result<(), String> {
    match known.contains(&name) {
        true => Ok(()),
        false if known.is_empty() => Err(format!("{name} is no {what}; declare it above this line")),
        false => Err(format!("{name} is no {what}; use one of: {}", known.join(", "))),
    }
}
