//! The store's format, and the migration to it.

pub mod dictionaries;
pub mod packing;

use super::StoreError;

/// A store with a higher version is refused.
pub const FORMAT_VERSION: u32 = 2;

const KEPT: &str = include_str!("kept.sql");
const NEW: &str = include_str!("new.sql");

/// What the back ends spell differently.
pub(super) struct Dialect {
    /// The store's clock, in microseconds.
    pub now: &'static str,
    /// The function that finds a part of a text.
    pub find: &'static str,
    /// A migration's `term` as it is searched for, and likewise the file name in the `source` of its `data`.
    pub folded_term: &'static str,
    pub folded_source: &'static str,
    /// The function that makes bytes of a text, and the statement that lets the `data` of `{table}` hold bytes.
    pub as_bytes: &'static str,
    pub holds_bytes: &'static str,
}

impl Dialect {
    /// The SQL that brings an empty store, or one of format 1, up to date.
    pub fn upgrade_from(&self, version: u32) -> String {
        if version == 0 {
            return [KEPT, NEW].concat();
        }
        let tables = KEPT.split("CREATE TABLE ").skip(1).filter_map(|rest| rest.split(' ').next());
        let versioned = tables.filter(|name| !matches!(*name, "bodies" | "terms"));
        let drops: String = versioned.map(|name| format!("ALTER TABLE {name} DROP COLUMN version;")).collect();
        let script = include_str!("from_1.sql").replace("{drop_versions}", &drops).replace("{new}", NEW);
        let script = script.replace("{fold(term)}", self.folded_term).replace("{fold(source)}", self.folded_source);
        let packed = ["attempts", "processes", "process_keys"].map(|name| self.holds_bytes.replace("{table}", name));
        script.replace("{now}", self.now).replace("{find}", self.find).replace("{bytes}", self.as_bytes)
            + &packed.concat()
    }

    /// Gives a row if a gateway of format 1 is at work.
    pub fn living_node(&self) -> String {
        format!("SELECT 1 FROM nodes WHERE expires_at > {} LIMIT 1", self.now)
    }
}

pub(super) fn in_use(store: impl std::fmt::Display) -> StoreError {
    StoreError::Refused(format!(
        "{store} has format 1, and an older gateway is working on it; stop every gateway, and try again. \
         After a kill, wait for its `lease` to run out"
    ))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::store::sqlite::DIALECT;
    use crate::store::tables::TABLES;

    fn read(script: &str, query: &str) -> BTreeSet<String> {
        let store = rusqlite::Connection::open_in_memory().unwrap();
        crate::store::sqlite::add_functions(&store).and_then(|()| store.execute_batch(script)).unwrap();
        store.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    #[test]
    fn a_new_store_and_a_migrated_one_have_the_same_indexes_and_the_columns_that_a_copy_holds() {
        let released = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/format-1/schema.sql");
        let (new, migrated) =
            (DIALECT.upgrade_from(0), std::fs::read_to_string(released).unwrap() + &DIALECT.upgrade_from(1));
        let columns = "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c \
                       WHERE t.type = 'table' AND t.name <> 'nodes'";
        let copied = TABLES.iter().flat_map(|table| table.columns.iter().map(|name| format!("{}.{name}", table.name)));
        assert_eq!([read(&new, columns), read(&migrated, columns)], [(); 2].map(|()| copied.clone().collect()));
        let indexes = "SELECT sql FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL";
        assert_eq!(read(&new, indexes), read(&migrated, indexes));
    }
}
