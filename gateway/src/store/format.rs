//! The store's format, the same for every back end.

use super::changes::{BODIES, TERMS};
use super::records::*;
use super::row::{Record, Table};

/// A store with a higher version is refused.
pub const FORMAT_VERSION: u32 = 2;

/// Entry N turns format N into format N + 1.
const MIGRATIONS: [&str; FORMAT_VERSION as usize] = [include_str!("format_1.sql"), include_str!("format_2.sql")];

/// All that a copy of a store holds. Leases belong to running processes, so they stay behind.
pub(super) const TABLES: &[&Table] = &[
    Task::TABLE,
    Attempt::TABLE,
    &BODIES,
    &TERMS,
    SubmissionKey::TABLE,
    Process::TABLE,
    ProcessKey::TABLE,
    LaneStatus::TABLE,
    Queue::TABLE,
    PolledItem::TABLE,
    Arrival::TABLE,
    Question::TABLE,
    RowKey::TABLE,
    Job::TABLE,
    Wakeup::TABLE,
    Line::TABLE,
    JobKey::TABLE,
    PathClaim::TABLE,
    ProfileStatus::TABLE,
    ProfileVersion::TABLE,
    InputHealth::TABLE,
    TakenFile::TABLE,
    Unacknowledged::TABLE,
    LastTick::TABLE,
    Token::TABLE,
    Session::TABLE,
    AuditEntry::TABLE,
    Pause::TABLE,
    Traffic::TABLE,
];

/// The SQL that brings a store of this version up to date.
pub(super) fn upgrade_from(version: u32) -> String {
    MIGRATIONS[version as usize..].concat()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_copy_holds_every_column_of_every_table() {
        let store = rusqlite::Connection::open_in_memory().unwrap();
        store.execute_batch(&upgrade_from(0)).unwrap();
        let sql = "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c \
                   WHERE t.type = 'table' AND t.name <> 'nodes'";
        let stored = store.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        let copied = TABLES.iter().flat_map(|table| table.columns.iter().map(|name| format!("{}.{name}", table.name)));
        assert_eq!(copied.collect::<BTreeSet<String>>(), stored);
    }
}
