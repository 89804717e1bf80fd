//! Requests from a sheet: one a row, or many rows packed into one.

mod columns;
mod respelling;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use columns::{Column, Columns};
use edsn_schemas::{Catalogue, Element, Operation, PartyId, Shape, forbidden_character, page_items};
use indexmap::IndexMap;
pub use respelling::SheetCells;
use respelling::respelled;

use super::request::{ENVELOPE_BYTES, ReadOptions};
use super::table::workbook::{NOT_A_WORKBOOK, is_workbook};
use super::table::{Hints, Row, Table, cell};
use crate::model::{Format, Item, Problem, Request, digest};

const USUAL_BATCH_SIZE: usize = 1000;
/// More would bury the first, and most likely have one cause.
pub const MAX_PROBLEMS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Packing {
    pub batch_size: Option<NonZeroUsize>,
    /// The column that gives each row's receiver.
    pub group_by: Option<String>,
    /// The columns that are no part of a request.
    pub ignored: Vec<String>,
}

/// What the header row means.
struct Layout<'a> {
    operation: &'a Arc<Operation>,
    /// From the body element down to a row's element.
    path: Vec<Shape<'a>>,
    table: &'a Table,
    columns: Vec<Option<Column<'a>>>,
    receiver_column: Option<usize>,
}

/// A row that is valid.
struct Entry {
    element: Element,
    key: String,
    bytes: usize,
    warnings: Vec<Problem>,
}

/// Gives `take` the requests of a sheet, or the one of any other document. They count only if there is no problem.
pub fn read_requests(
    catalogue: &Catalogue,
    bytes: &[u8],
    format: Option<Format>,
    options: &ReadOptions,
    packing: &Packing,
    take: &mut dyn FnMut(Request),
) -> Result<(), Vec<Problem>> {
    let refuse = |cause: &dyn ToString| vec![Problem::new(cause.to_string())];
    let is_sheet = is_sheet(bytes, format, options.operation);
    if format == Some(Format::Xlsx) && !is_workbook(bytes) {
        return Err(refuse(&NOT_A_WORKBOOK));
    } else if !is_sheet && (packing.batch_size.is_some() || packing.group_by.is_some()) {
        return Err(refuse(&"a batch size and a column to group by are for sheets; leave them out"));
    } else if !is_sheet {
        return Request::read(catalogue, bytes, options).map(take);
    } else if !options.attachments.is_empty() {
        return Err(refuse(&"a sheet takes no attachments; write the request in XML or JSON"));
    }
    let name = options
        .operation
        .ok_or_else(|| refuse(&"a sheet does not say what it is for; name the operation, as in --operation MoveIn"))?;
    let operation = catalogue.operation(name, options.service).map_err(|error| refuse(&error))?;
    // One file holds other rows on another sheet, or with other columns.
    let choices = options.sheet.into_iter().chain(packing.ignored.iter().map(String::as_str));
    let sheet = Some(choices.fold(digest(bytes), |all, choice| digest((all + choice).as_bytes())));
    let take = &mut |request| take(Request { sheet: sheet.clone(), ..request });
    let read = Table::stream(bytes, Hints { charset: options.charset, sheet: options.sheet }, |table, rows| {
        let mut rows = rows.peekable();
        rows.peek().ok_or_else(|| refuse(&"the sheet has no rows below its column names; fill it in"))?;
        let batch_size = packing.batch_size.map_or(USUAL_BATCH_SIZE, NonZeroUsize::get);
        Layout::read(&operation, &table, packing)?.requests(rows, options, batch_size, take)
    });
    read.map_err(|problem| vec![problem])?
}

/// With an operation, what is not XML or JSON is a sheet.
pub fn is_sheet(bytes: &[u8], format: Option<Format>, operation: Option<&str>) -> bool {
    format.is_some_and(Format::is_sheet)
        || is_workbook(bytes)
        || (operation.is_some()
            && !matches!(bytes.iter().find(|byte| byte.is_ascii_graphic()), Some(b'<' | b'{' | b'[')))
}

/// The headings and cells of a sheet to fill in.
pub fn sample_sheet(operation: &Operation) -> Vec<(String, String)> {
    let (path, sample) = (row_path(operation, false), operation.request().sample());
    let names: Vec<_> = path[1..].iter().map(|shape| shape.name()).collect();
    Columns::of(&path).cells(sample.at(&names).unwrap_or(&sample))
}

/// Asking for a batch size packs any request whose content repeats.
fn row_path(operation: &Operation, has_batch_size: bool) -> Vec<Shape<'_>> {
    let content = operation.request().content().filter(|_| operation.is_batch() || has_batch_size);
    let item = content.and_then(|content| Some([content, content.fields().find(|field| field.repeats)?.shape]));
    [operation.request()].into_iter().chain(item.into_iter().flatten()).collect()
}

impl<'a> Layout<'a> {
    fn read(operation: &'a Arc<Operation>, table: &'a Table, packing: &Packing) -> Result<Self, Vec<Problem>> {
        let (path, header) = (row_path(operation, packing.batch_size.is_some()), &table.header);
        let (known, mut causes) = (Columns::of(&path), Vec::new());
        let receiver_column = packing.group_by.as_ref().and_then(|wanted| {
            let field = |name| known.find(name).ok().map(|column| column.steps);
            let is_it = |name: &'a String| {
                name.eq_ignore_ascii_case(wanted) || field(wanted).is_some_and(|steps| field(name) == Some(steps))
            };
            let found = header.cells.iter().position(is_it);
            causes.extend(found.is_none().then(|| format!("there is no column {wanted:.100} to group by; add it")));
            found
        });
        let mut columns: Vec<Option<Column>> = Vec::new();
        for (index, heading) in header.cells.iter().enumerate() {
            if packing.ignored.iter().any(|name| name.trim().to_lowercase() == heading.to_lowercase()) {
                columns.push(None);
                continue;
            }
            let column = known.find(heading);
            match &column {
                Ok(column) if columns.iter().flatten().any(|earlier| earlier.steps == column.steps) => {
                    causes.push(format!("the column {heading:.100} is the same field as an earlier one; remove one"));
                }
                Err(cause) if !heading.is_empty() && receiver_column != Some(index) => {
                    let is_wanted = operation.is_p4() && packing.group_by.is_none();
                    let grouping = if is_wanted { " (if it holds the grid operator, group by it)" } else { "" };
                    let name = if heading.chars().all(char::is_alphanumeric) {
                        heading.clone()
                    } else {
                        format!("{heading:?}")
                    };
                    causes.push(format!(
                        "{cause}{grouping} (to leave it out, give --ignore-column {name:.100}, or ignore_column on a route or in the API)"
                    ));
                }
                _ => {}
            }
            columns.push(column.ok());
        }
        let mut full_row = path[path.len() - 1].empty();
        columns.iter().flatten().for_each(|column| column.write(&mut full_row, String::new()));
        causes.extend(path[path.len() - 1].unclear_group(&full_row).map(|group| group.cause));
        if !causes.is_empty() {
            return Err(causes.into_iter().map(|cause| Problem::on_line(header.line, cause)).collect());
        }
        Ok(Self { operation, path, table, columns, receiver_column })
    }

    fn requests(
        &self,
        rows: impl Iterator<Item = Result<Row, Problem>>,
        options: &ReadOptions,
        batch_size: usize,
        take: &mut dyn FnMut(Request),
    ) -> Result<(), Vec<Problem>> {
        let batch_size = if self.path.len() == 1 { 1 } else { batch_size };
        let (mut problems, mut occurrences) = (Vec::new(), HashMap::new());
        let mut open: IndexMap<Option<PartyId>, (Vec<Entry>, usize)> = IndexMap::new();
        let mut close = |receiver: &Option<PartyId>, entries: Vec<Entry>, problems: &mut Vec<Problem>| match self
            .pack(entries, &ReadOptions { receiver: receiver.as_ref().or(options.receiver), ..*options })
        {
            Ok(request) => take(request),
            Err(found) => problems.extend(found),
        };
        for row in rows {
            let row = &row.map_err(|problem| vec![problem])?;
            if problems.len() >= MAX_PROBLEMS {
                problems.push(Problem::on_line(row.line, "checking stopped here; mend the rows above first"));
                return Err(problems);
            }
            let Ok((receiver, mut entry)) = self.entry(row, options).map_err(|found| problems.extend(found)) else {
                continue;
            };
            let occurrence = occurrences.entry(entry.key.clone()).and_modify(|count| *count += 1).or_insert(1);
            entry.key += &format!(" {occurrence}");
            let (entries, bytes) = open.entry(receiver.clone()).or_default();
            if !entries.is_empty() && *bytes + entry.bytes + 2 * ENVELOPE_BYTES > self.operation.max_bytes() {
                close(&receiver, std::mem::take(entries), &mut problems);
            }
            *bytes = if entries.is_empty() { 0 } else { *bytes } + entry.bytes;
            entries.push(entry);
            if entries.len() == batch_size {
                close(&receiver, std::mem::take(entries), &mut problems);
            }
        }
        for (receiver, (entries, _)) in open.into_iter().filter(|(_, (entries, _))| !entries.is_empty()) {
            close(&receiver, entries, &mut problems);
        }
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    fn entry(&self, row: &Row, options: &ReadOptions) -> Result<(Option<PartyId>, Entry), Vec<Problem>> {
        let shape = self.path[self.path.len() - 1];
        let (mut element, mut receiver, mut problems, mut warnings) = (shape.empty(), None, Vec::new(), Vec::new());
        element.line = row.line;
        let is_read =
            |(index, column): &(usize, &Option<Column>)| column.is_some() || self.receiver_column == Some(*index);
        for (index, column) in self.columns.iter().enumerate().filter(is_read) {
            let located = |cause| Problem {
                path: Some(self.table.header.cells[index].clone()),
                ..Problem::on_line(row.line, cause)
            };
            let read = row.value(index).and_then(|text| {
                forbidden_character(text).map_or(Ok(()), |(_, cause)| Err(cause))?;
                warnings.extend(cell::suspicion(text).map(located));
                if self.receiver_column == Some(index) {
                    receiver = Some(text.parse()?);
                }
                if let Some(column) = column.as_ref().filter(|_| !text.is_empty()) {
                    let settled = self.table.settled_date(index, text);
                    column.write(
                        &mut element,
                        respelled(column.shape, text, settled.as_deref(), self.table.has_decimal_comma())?,
                    );
                }
                Ok(())
            });
            problems.extend(read.err().map(located));
        }
        // An empty cell still holds its place before this, and may leave a gap after it.
        let unclear = shape.unclear_group(&element);
        shape.arrange(&mut element);
        problems.extend(unclear.or_else(|| shape.unclear_group(&element)).map(Problem::from));
        // A whole request is validated once it has its header.
        if problems.is_empty() && self.path.len() > 1 {
            problems.extend(shape.validate(&element).into_iter().map(Problem::from));
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        let (xml, to) = (element.to_xml(), receiver.as_ref().or(options.receiver).map_or("", PartyId::as_str));
        let key = digest(format!("{}\t{to}\t{xml}", self.operation.name()).as_bytes());
        Ok((receiver, Entry { element, key, bytes: xml.len(), warnings }))
    }

    fn pack(&self, entries: Vec<Entry>, options: &ReadOptions) -> Result<Request, Vec<Problem>> {
        let rows: Vec<_> = entries.iter().map(|entry| entry.element.line).collect();
        let row_keys = entries.iter().map(|entry| entry.key.clone()).collect();
        let warnings: Vec<_> = entries.iter().flat_map(|entry| entry.warnings.clone()).take(20).collect();
        let mut elements: Vec<_> = entries.into_iter().map(|entry| entry.element).collect();
        for shape in self.path.iter().rev().skip(1) {
            let mut parent = shape.empty();
            (parent.line, parent.children) = (rows[0], elements);
            elements = vec![parent];
        }
        let message = elements.remove(0);
        let items = page_items(&message).filter(|_| self.path.len() > 1).map(Item::of).collect();
        let mut request = Request { rows, row_keys, items, ..Request::of(self.operation.clone(), message, options)? };
        request.warnings.extend(warnings);
        Ok(request)
    }
}
