//! Reads the cells that a template has put in a request as they are read in a sheet.

use std::collections::HashSet;

use edsn_schemas::{Element, Shape};

use crate::model::Problem;
use crate::requests::table::Table;

pub struct SheetCells {
    texts: HashSet<String>,
    has_decimal_comma: bool,
    pub first_line: u32,
}

impl SheetCells {
    pub fn of(table: Table) -> Self {
        let (has_decimal_comma, first_line) = (table.has_decimal_comma(), table.header.line + 1);
        Self { texts: table.rows.into_iter().flat_map(|row| row.cells).collect(), has_decimal_comma, first_line }
    }

    /// Only whole cells are respelled. What the template's author wrote or calculated stays as it is.
    pub fn respell(&self, shape: Shape, element: &mut Element) -> Result<(), Problem> {
        if self.texts.contains(element.text.trim()) && shape.holds_text() {
            let located = |cause| Problem { path: Some(element.name.clone()), ..Problem::on_line(element.line, cause) };
            element.text = shape.respell(&element.text, self.has_decimal_comma).map_err(located)?;
        }
        element.children.iter_mut().try_for_each(|child| match shape.child(&child.name) {
            Some(shape) => self.respell(shape, child),
            None => Ok(()),
        })
    }
}
