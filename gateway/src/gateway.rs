//! What every operation works with.

use std::sync::Arc;
use std::time::Duration;

use edsn_schemas::Catalogue;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::store::{Store, StoreError};

/// A conflict means that someone else made progress, so this is reached only under a fault.
const MAX_CONFLICTS: u64 = 500;

pub struct Gateway {
    pub config: Config,
    pub catalogue: Arc<Catalogue>,
    pub store: Store,
}

impl Gateway {
    pub fn open(config: Config, catalogue: Arc<Catalogue>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { store: Store::open(&config.store)?, config, catalogue }))
    }
}

/// Repeats a read, decide and commit until no other writer gets in between.
pub async fn despite_conflicts<T, F: Future<Output = Result<T>>>(mut step: impl FnMut() -> F) -> Result<T> {
    for conflicts in 0..MAX_CONFLICTS {
        match step().await {
            Err(Error::Store(StoreError::Conflict)) if conflicts == 0 => {}
            Err(Error::Store(StoreError::Conflict)) => {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..=conflicts.min(50)))).await;
            }
            result => return result,
        }
    }
    Err(StoreError::Conflict.into())
}
