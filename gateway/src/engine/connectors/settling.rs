//! When a file that another program is writing may be taken, in a folder or over FTP.

/// A file that does not parse may have a writer that is only pausing, so it gets this many times `settle`.
pub const PATIENCE: u32 = 10;

/// Names under which writers keep a file until it is whole.
pub fn is_temporary(name: &str) -> bool {
    name.starts_with(['.', '~']) || [".tmp", ".part"].iter().any(|ending| name.to_lowercase().ends_with(ending))
}
