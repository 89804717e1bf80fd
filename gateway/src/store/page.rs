//! Reads a table a part at a time.

use super::row::Query;

/// Up to `limit` records that come after the one with the ID `after`.
#[derive(Clone, Debug)]
pub struct Page {
    pub after: Option<String>,
    pub limit: usize,
    pub newest_first: bool,
}

impl Page {
    pub fn first(limit: usize) -> Self {
        Self { after: None, limit, newest_first: false }
    }

    pub(super) fn restrict(&self, query: Query) -> Query {
        let (after, order) =
            if self.newest_first { ("AND id < ?", "ORDER BY id DESC") } else { ("AND id > ?", "ORDER BY id") };
        query.bind_some(after, self.after.clone()).sql(order).limit(self.limit)
    }
}
