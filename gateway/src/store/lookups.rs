//! Reads by ID. Those that queue up for one table share a query, as commits share a sync.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use super::row::{Query, Row, Table};
use super::{IDS_PER_QUERY, Store, StoreError};

type Found = Arc<HashMap<String, Row>>;

pub(super) struct Lookups {
    /// The group of each table that has not started. Whoever joins it sees all that was committed before.
    open: Mutex<HashMap<&'static str, Arc<Group>>>,
    turns: Semaphore,
}

#[derive(Default)]
struct Group {
    ids: Mutex<Vec<String>>,
    found: OnceCell<Result<Found, StoreError>>,
}

impl Default for Lookups {
    fn default() -> Self {
        Self { open: Mutex::default(), turns: Semaphore::new(2) }
    }
}

impl Store {
    /// The result may hold other rows too.
    pub(super) async fn look_up(&self, table: &'static Table, ids: &[String]) -> Result<Found, StoreError> {
        let group = {
            let mut open = self.lookups.open.lock();
            let group = open.entry(table.name).or_default();
            group.ids.lock().extend(ids.iter().cloned());
            group.clone()
        };
        // If the caller that reads is dropped, another of the group takes its place.
        group.found.get_or_init(|| Box::pin(self.read_group(table, &group))).await.clone()
    }

    async fn read_group(&self, table: &'static Table, group: &Arc<Group>) -> Result<Found, StoreError> {
        // Those who were woken by the same commit get to join.
        tokio::task::yield_now().await;
        let _turn = self.lookups.turns.acquire().await;
        self.lookups.open.lock().retain(|_, open| !Arc::ptr_eq(open, group));
        let mut ids = group.ids.lock().clone();
        ids.sort_unstable();
        ids.dedup();
        let mut found = HashMap::with_capacity(ids.len());
        for ids in ids.chunks(IDS_PER_QUERY) {
            for row in self.rows(Query::contents(table).sql("WHERE id").among(ids)).await? {
                found.insert(row.text(0)?.to_owned(), row);
            }
        }
        Ok(found.into())
    }
}
