//! Reads the cells that a template has put in a request as they are read in a sheet.

use std::collections::HashSet;

use edsn_schemas::{Element, Shape};

use crate::model::Problem;
use crate::requests::table::{SettledDates, Table};

pub struct SheetCells {
    texts: HashSet<String>,
    dates: SettledDates,
    has_decimal_comma: bool,
    pub first_line: u32,
}

impl SheetCells {
    pub fn of(table: Table) -> Self {
        let (has_decimal_comma, first_line) = (table.has_decimal_comma(), table.header.line + 1);
        Self {
            dates: SettledDates::of(&table),
            texts: table.rows.into_iter().flat_map(|row| row.cells).collect(),
            has_decimal_comma,
            first_line,
        }
    }

    /// Only whole cells are respelled. What the template's author wrote or calculated stays as it is.
    pub fn respell(&self, shape: Shape, element: &mut Element) -> Result<(), Problem> {
        if self.texts.contains(element.text.trim()) && shape.holds_text() {
            let located = |cause| Problem { path: Some(element.name.clone()), ..Problem::on_line(element.line, cause) };
            let settled = self.dates.get(element.text.trim());
            element.text = respelled(shape, &element.text, settled, self.has_decimal_comma).map_err(located)?;
        }
        element.children.iter_mut().try_for_each(|child| match shape.child(&child.name) {
            Some(shape) => self.respell(shape, child),
            None => Ok(()),
        })
    }
}

/// `settled` is the cell as a date with one reading. It is used only for a field that takes a date.
pub fn respelled(shape: Shape, cell: &str, settled: Option<&str>, has_decimal_comma: bool) -> Result<String, String> {
    shape.respell(cell, has_decimal_comma).or_else(|cause| shape.respell(settled.ok_or(cause)?, has_decimal_comma))
}
