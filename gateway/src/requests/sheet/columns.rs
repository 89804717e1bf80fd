//! The columns that a sheet may have, named by dotted path or any unambiguous ending of one.

use edsn_schemas::{Element, HEADER, Shape, nearest};

/// A schema may be recursive.
const MAX_DEPTH: usize = 12;
const MAX_FIELDS: usize = 5000;
const MAX_INDEX: usize = 99;

/// The values in one row: a whole request, or one connection of it.
pub struct Columns<'a> {
    /// The names above a row's element, and its own.
    above: Vec<&'a str>,
    fields: Vec<(Vec<&'a str>, Shape<'a>)>,
}

/// Where a column's cells go.
pub struct Column<'a> {
    /// Each name with its place among those that repeat.
    pub steps: Vec<(&'a str, usize)>,
    pub shape: Shape<'a>,
}

impl<'a> Columns<'a> {
    /// `path` leads from the body element to a row's element.
    pub fn of(path: &[Shape<'a>]) -> Self {
        let mut columns = Self { above: path.iter().map(|shape| shape.name()).collect(), fields: Vec::new() };
        path.last().into_iter().for_each(|row| columns.gather(*row, &[]));
        columns
    }

    pub fn find(&self, heading: &str) -> Result<Column<'a>, String> {
        let mut written = Vec::new();
        for part in heading.split(['.', '/']).map(str::trim) {
            let (name, index) = part.strip_suffix(']').and_then(|part| part.split_once('[')).unwrap_or((part, "0"));
            let index = index.parse().ok().filter(|index| *index <= MAX_INDEX);
            let index =
                index.ok_or_else(|| format!("the column {heading:.100} needs an index from 0 to {MAX_INDEX}"))?;
            written.push((name.to_owned(), index));
        }
        let names: Vec<_> = written.iter().map(|(name, _)| name.as_str()).collect();
        match &self.ending_in(&names)[..] {
            [(path, shape)] => {
                let indexes = written.iter().rev().map(|(_, index)| *index).chain(std::iter::repeat(0));
                let mut steps: Vec<_> = path.iter().rev().copied().zip(indexes).collect();
                steps.reverse();
                Ok(Column { steps, shape: *shape })
            }
            [] => {
                let known: Vec<_> = self.fields.iter().map(|(path, _)| self.heading(path)).collect();
                Err(match nearest(heading, known.iter().map(String::as_str)) {
                    Some(meant) => format!("the column {heading:.100} is unknown; did you mean {meant}?"),
                    None => format!(
                        "the column {heading:.100} is unknown; remove it, or use one of: {:.600}",
                        known.join(", ")
                    ),
                })
            }
            several => {
                let meant: Vec<_> = several.iter().map(|(path, _)| self.heading(path)).collect();
                Err(format!("the column {heading:.100} is ambiguous; name it one of: {}", meant.join(", ")))
            }
        }
    }

    /// The headings and cells of the row that stands for `element`.
    pub fn cells(&self, element: &Element) -> Vec<(String, String)> {
        let cell = |(path, _): &(Vec<&str>, _)| Some((self.heading(path), element.text_at(path)?.to_owned()));
        self.fields.iter().filter_map(cell).collect()
    }

    /// The shortest ending that is unambiguous. `ID` alone would say too little.
    fn heading(&self, path: &[&str]) -> String {
        let full = [&self.above[..], path].concat();
        let mut endings = (0..full.len()).rev().map(|start| &full[start..]).filter(|ending| *ending != ["ID"]);
        endings.find(|ending| self.ending_in(ending).len() == 1).unwrap_or(&full).join(".")
    }

    fn ending_in(&self, names: &[&str]) -> Vec<&(Vec<&'a str>, Shape<'a>)> {
        let fits = |(path, _): &&(Vec<&str>, _)| {
            let mut own = self.above.iter().chain(path).rev();
            names.iter().rev().all(|name| own.next().is_some_and(|own| letters(own).eq(letters(name))))
        };
        self.fields.iter().filter(fits).collect()
    }

    fn gather(&mut self, parent: Shape<'a>, path: &[&'a str]) {
        for shape in parent.fields().map(|field| field.shape).filter(|shape| shape.name() != HEADER) {
            let path = [path, &[shape.name()]].concat();
            if shape.holds_text() {
                self.fields.push((path, shape));
            } else if path.len() < MAX_DEPTH && self.fields.len() < MAX_FIELDS {
                self.gather(shape, &path);
            }
        }
    }
}

impl Column<'_> {
    /// New elements take the line of `row`, so that a violation names it.
    pub fn write(&self, row: &mut Element, text: String) {
        let line = row.line;
        let target = self.steps.iter().fold(row, |parent, (name, index)| {
            for _ in parent.children_named(name).count()..=*index {
                let mut child = Element::new("", *name);
                child.line = line;
                parent.children.push(child);
            }
            parent.children.iter_mut().filter(|child| child.name == *name).nth(*index).expect("it was just added")
        });
        target.text = text;
    }
}

/// People write `Grid operator company` for `GridOperator_Company`.
fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|letter| letter.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase())
}
