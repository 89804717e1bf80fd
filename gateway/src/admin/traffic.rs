//! Attempts over time, from all gateways on the store.

use jiff::Timestamp;

use crate::error::Result;
use crate::model::{Attempts, Traffic};
use crate::store::{Page, Store};

/// Oldest first. Each has its start, and the last one holds the present.
pub async fn buckets(store: &Store, count: i64, minutes_each: i64) -> Result<Vec<(Timestamp, Attempts)>> {
    let first = (this_minute() / minutes_each + 1 - count) * minutes_each;
    let start = |index| Timestamp::from_second((first + index * minutes_each) * 60).unwrap_or_default();
    let mut buckets: Vec<_> = (0..count).map(|index| (start(index), Attempts::default())).collect();
    for traffic in recent(store, this_minute() + 1 - first).await?.into_iter().filter(|traffic| traffic.minute >= first)
    {
        if let Some((_, sum)) = buckets.get_mut(((traffic.minute - first) / minutes_each) as usize) {
            traffic.services.into_values().for_each(|counts| sum.add(counts));
        }
    }
    Ok(buckets)
}

pub(super) async fn recent(store: &Store, minutes: i64) -> Result<Vec<Traffic>> {
    let page = Page { after: Some(Traffic::first_id(this_minute() + 1 - minutes)), ..Page::first(usize::MAX) };
    Ok(store.page(&page).await?.into_iter().collect())
}

fn this_minute() -> i64 {
    Timestamp::now().as_second() / 60
}
