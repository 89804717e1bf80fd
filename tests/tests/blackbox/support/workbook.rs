//! Workbooks, as openpyxl writes and reads them. Tests that use these are `#[ignore]`d.

use serde_json::{Value, json};

use super::{Program, Workspace};

impl Workspace {
    /// One sheet of text cells, from CSV without quotes such as `documents::move_ins` gives.
    pub fn write_workbook(&self, name: &str, csv: &str) -> &Self {
        self.write_described_workbook(name, json!({ "sheets": [{ "rows": rows_of(csv) }] }))
    }

    /// With dates, numbers or several sheets. `tests/python/workbook.py` has the form.
    pub fn write_described_workbook(&self, name: &str, workbook: Value) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.openpyxl("write", name).stdin(&workbook.to_string()).run_long().exits(0);
        self
    }

    /// The first sheet's rows, headings included.
    pub fn read_workbook(&self, name: &str) -> Vec<Vec<String>> {
        let texts =
            |row: &Value| row.as_array().unwrap().iter().map(|cell| cell["text"].as_str().unwrap().into()).collect();
        self.read_workbook_cells(name).iter().map(texts).collect()
    }

    /// The same, with each cell's `text`, `type` and `format`.
    pub fn read_workbook_cells(&self, name: &str) -> Vec<Value> {
        self.openpyxl("read", name).run().exits(0).json_lines()
    }

    fn openpyxl(&self, verb: &str, name: &str) -> Program {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/python/workbook.py");
        Program::new("python3", &self.path(""), "").arg(script).arg(verb).arg(name)
    }
}

pub fn rows_of(csv: &str) -> Vec<Vec<Value>> {
    csv.lines().map(|line| line.split(',').map(Value::from).collect()).collect()
}
