//! Whole market processes: polls, signed P4, files and sheets.

mod columns;
mod files;
mod own_polls;
mod p4;
mod polls;
mod resent_sheets;
mod results;
mod sheets;
mod signatures;
mod smart_meters;
mod switch;
mod workbook_jobs;
mod workbook_limits;
mod workbooks;

/// A profile that polls every second. `more` are further keys of its input.
fn polling(operation: &str, more: &str) -> String {
    format!("[input]\ntype = 'poll'\noperation = '{operation}'\ncron = '* * * * * *'\n{more}\n")
}
