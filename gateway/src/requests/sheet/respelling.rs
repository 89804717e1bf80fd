//! Reads the cells that a template has put in a request as they are read in a sheet.

use std::collections::HashSet;

use edsn_schemas::{Element, Shape};

use crate::model::Problem;
use crate::requests::table::Table;

/// Only whole cells are respelled. What the template's author wrote or calculated stays as it is.
pub fn respell_cells(table: &Table, shape: Shape, message: &mut Element) -> Result<(), Problem> {
    let cells = table.rows.iter().flat_map(|row| &row.cells).map(String::as_str).collect();
    respell(&cells, table.has_decimal_comma(), shape, message)
}

fn respell(cells: &HashSet<&str>, decimal_comma: bool, shape: Shape, element: &mut Element) -> Result<(), Problem> {
    if cells.contains(element.text.trim()) && shape.holds_text() {
        let located = |cause| Problem { path: Some(element.name.clone()), ..Problem::on_line(element.line, cause) };
        element.text = shape.respell(&element.text, decimal_comma).map_err(located)?;
    }
    element.children.iter_mut().try_for_each(|child| match shape.child(&child.name) {
        Some(shape) => respell(cells, decimal_comma, shape, child),
        None => Ok(()),
    })
}
