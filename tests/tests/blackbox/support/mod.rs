//! What the tests share. A typical one:
//!
//! ```ignore
//! let hub = Hub::start("fault:3, ok");
//! let workspace = Workspace::new(hub.url());
//! let task = workspace.run("send move-in.xml --json").exits(0).task();
//! assert_eq!(hub.id_pattern(), "AB");
//! ```

pub mod binaries;
pub mod documents;
mod hub;
mod job;
mod mock;
#[cfg(unix)]
pub mod postgres;
mod process;
mod served;
mod task;
mod tls;
pub mod workbook;
mod workspace;

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use hub::Hub;
pub use job::Job;
pub use mock::Mock;
pub use process::{Output, Process, Program};
pub use served::{Answer, Served};
pub use task::Task;
pub use tls::Tls;
use tokio::runtime::Runtime;
pub use workspace::Workspace;

/// The party of every [`Workspace`].
pub const PARTY: &str = "8719999000015";
pub const OTHER_PARTY: &str = "8719999000022";

/// Only a failing test waits this long.
const DEADLINE: Duration = Duration::from_secs(60);

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Polls until `find` has something.
#[track_caller]
pub fn wait_for<T>(what: &str, find: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(find) else { panic!("waited {DEADLINE:?} in vain for {what}") };
    found
}

/// Runs a future on the runtime that hosts the tests' servers.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(future)
}

/// The folder of EDSN's own schemas. Tests that call this are `#[ignore]`d.
pub fn official_schemas() -> PathBuf {
    let folder = std::env::var_os("EDSN_OFFICIAL_SCHEMAS").expect("set EDSN_OFFICIAL_SCHEMAS to EDSN's schemas");
    std::fs::canonicalize(folder).expect("EDSN_OFFICIAL_SCHEMAS is not a folder")
}

/// Tests that fill the machine take turns, or they would make each other's time-outs expire.
pub fn heavy_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `TEST_SIZE=full` is for a release build.
pub fn size(usual: usize, full: usize) -> usize {
    if std::env::var_os("TEST_SIZE").is_some_and(|size| size == "full") { full } else { usual }
}

fn poll<T>(find: impl FnMut() -> Option<T>) -> Option<T> {
    poll_for(DEADLINE, find)
}

fn poll_for<T>(deadline: Duration, mut find: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    while started.elapsed() < deadline {
        if let Some(found) = find() {
            return Some(found);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    None
}
