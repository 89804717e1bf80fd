//! A value that is read again when it is older than a moment.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

const FRESH_FOR: Duration = Duration::from_millis(200);

pub struct Cached<T>(Mutex<Option<(Instant, Arc<T>)>>);

impl<T> Cached<T> {
    pub async fn get<E>(&self, read: impl Future<Output = Result<T, E>>) -> Result<Arc<T>, E> {
        let mut slot = self.0.lock().await;
        match &*slot {
            Some((since, value)) if since.elapsed() < FRESH_FOR => Ok(value.clone()),
            _ => Ok(slot.insert((Instant::now(), Arc::new(Box::pin(read).await?))).1.clone()),
        }
    }
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// After this, every process sees what was committed before it.
pub async fn outlast_caches() {
    tokio::time::sleep(FRESH_FOR).await;
}
