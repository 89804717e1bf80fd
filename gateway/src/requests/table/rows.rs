//! Splits CSV into rows. A row is refused at its first cell over the limit, so its length costs no memory.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::cell::{self, Flaw};
use crate::model::Problem;

pub const MAX_COLUMNS: usize = 1000;

#[derive(Clone)]
pub struct Row {
    pub line: u32,
    pub cells: Vec<String>,
    /// The cells of a workbook that hold no usable value, by column.
    pub(super) flaws: Vec<(usize, Flaw)>,
}

/// Passes over empty rows, and ends after a problem.
pub struct Rows<'a> {
    reader: Reader,
    rest: &'a [u8],
    /// The reader's own count is off after CRLF and empty lines.
    line: u32,
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Row {
    pub(super) fn new(line: u32, cells: Vec<String>) -> Self {
        Self { line, cells, flaws: Vec::new() }
    }

    /// A cell's value, or why a spreadsheet has left it none.
    pub fn value(&self, column: usize) -> Result<&str, String> {
        match self.flaws.iter().find(|(flawed, _)| *flawed == column) {
            Some((_, flaw)) => Err(flaw.explain(&self.cells[column])),
            None => cell::unmangled(&self.cells[column]),
        }
    }

    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, separator: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(separator).build();
        Self { reader, rest: text.as_bytes(), line: 1, text: vec![0; 4096], ends: vec![0; MAX_COLUMNS + 1] }
    }

    fn read(&mut self) -> Result<Option<Row>, Problem> {
        loop {
            self.pass(self.rest.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count());
            let (line, source) = (self.line, self.rest);
            let Some((length, count)) = self.fill().map_err(|cause| Problem::on_line(line, cause))? else {
                return Ok(None);
            };
            let (text, source) = (&self.text[..length], &source[..source.len() - self.rest.len()]);
            // The reader would take the rows that follow for one cell.
            if text.contains(&b'\n') && source.iter().filter(|byte| **byte == b'"').count() % 2 == 1 {
                let cause = "a quote is never closed; close it, or double one that is part of a value";
                return Err(Problem::on_line(line, cause));
            }
            if !String::from_utf8_lossy(text).trim().is_empty() {
                let spans = [0].iter().chain(&self.ends).zip(&self.ends[..count]);
                let cells = spans.map(|(start, end)| String::from_utf8_lossy(&text[*start..*end]).trim().to_owned());
                return Ok(Some(Row::new(line, cells.collect())));
            }
        }
    }

    /// Returns how much of `text` and of `ends` the next row has taken.
    fn fill(&mut self) -> Result<Option<(usize, usize)>, String> {
        let (mut length, mut count) = (0, 0);
        loop {
            let (result, read, written, ended) =
                self.reader.read_record(self.rest, &mut self.text[length..], &mut self.ends[count..]);
            self.pass(read);
            (length, count) = (length + written, count + ended);
            match result {
                _ if count > MAX_COLUMNS => {
                    return Err(too_wide());
                }
                ReadRecordResult::Record => return Ok(Some((length, count))),
                ReadRecordResult::End => return Ok(None),
                ReadRecordResult::OutputFull => self.text.resize(self.text.len() * 2, 0),
                ReadRecordResult::InputEmpty | ReadRecordResult::OutputEndsFull => {}
            }
        }
    }

    fn pass(&mut self, count: usize) {
        let (passed, rest) = self.rest.split_at(count);
        self.line += memchr::memchr_iter(b'\n', passed).count() as u32;
        self.rest = rest;
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() { None } else { self.read().inspect_err(|_| self.rest = &[]).transpose() }
    }
}

pub fn too_wide() -> String {
    format!("there are over {MAX_COLUMNS} columns; remove the unused ones")
}
