//! Whether `01/04/2027` is in April or in January, as the other cells of its column show.

use std::collections::HashMap;

use super::Table;

/// For each column, the last lines that can be read only with the day first, and only with the month first.
#[derive(Clone, Default)]
pub struct DateOrders(Vec<[u32; 2]>);

/// The cells of a table that have two readings, each with the one that all its columns agree on.
pub struct SettledDates(HashMap<String, Option<String>>);

impl DateOrders {
    pub fn observe(&mut self, line: u32, column: usize, cell: &str) {
        let order = match slashed(cell) {
            Some((13..=31, 1..=12, _)) => 0,
            Some((1..=12, 13..=31, _)) => 1,
            _ => return,
        };
        self.0.resize(self.0.len().max(column + 1), [0; 2]);
        self.0[column][order] = line;
    }
}

impl Table {
    /// A date with slashes as `1-4-2027`, which has one reading. `None` unless its column shows exactly one order.
    pub fn settled_date(&self, column: usize, cell: &str) -> Option<String> {
        let (first, second, rest) = slashed(cell)?;
        // A date in a title says nothing about the rows.
        match self.date_orders.0.get(column)?.map(|line| line > self.header.line) {
            [true, false] => Some(format!("{first}-{second}-{rest}")),
            [false, true] => Some(format!("{second}-{first}-{rest}")),
            _ => None,
        }
    }
}

impl SettledDates {
    pub fn of(table: &Table) -> Self {
        let mut readings = HashMap::new();
        let cells = table.rows.iter().flat_map(|row| row.cells.iter().enumerate());
        for (column, cell) in cells.filter(|(_, cell)| matches!(slashed(cell), Some((1..=12, 1..=12, _)))) {
            let reading = table.settled_date(column, cell);
            readings
                .entry(cell.clone())
                .or_insert(reading.clone())
                .take_if(|earlier| Some(&*earlier) != reading.as_ref());
        }
        Self(readings)
    }

    pub fn get(&self, cell: &str) -> Option<&str> {
        self.0.get(cell)?.as_deref()
    }
}

/// The first two numbers, and the year with what follows it.
fn slashed(cell: &str) -> Option<(u8, u8, &str)> {
    let (first, rest) = cell.split_once('/')?;
    let (second, rest) = rest.split_once('/')?;
    let has_year = rest.bytes().take_while(u8::is_ascii_digit).count() == 4;
    has_year.then_some((first.parse().ok()?, second.parse().ok()?, rest))
}
