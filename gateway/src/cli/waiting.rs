//! Waiting for delivery, until time runs out or the user asks to stop.

use std::time::Duration;

use super::render::output;
use crate::error::{Error, Result};
use crate::queue::Node;

/// Ctrl-C and SIGTERM. Once this exists they no longer end the process by themselves.
pub struct StopRequests {
    #[cfg(unix)]
    signals: [tokio::signal::unix::Signal; 2],
    #[cfg(windows)]
    signals: [tokio::signal::windows::CtrlC; 1],
}

impl StopRequests {
    pub fn listen() -> Result<Self> {
        let failed = || Error::io("listen for signals");
        #[cfg(unix)]
        let signals = {
            use tokio::signal::unix::{SignalKind, signal};
            [signal(SignalKind::interrupt()).map_err(failed())?, signal(SignalKind::terminate()).map_err(failed())?]
        };
        #[cfg(windows)]
        let signals = [tokio::signal::windows::ctrl_c().map_err(failed())?];
        Ok(Self { signals })
    }

    pub async fn next(&mut self) {
        futures_util::future::select_all(self.signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }

    /// Runs `watch` for at most `wait`, and then stops `node` in good order.
    pub async fn deliver(mut self, node: &Node, wait: Duration, watch: impl Future<Output = Result<()>>) -> Result<()> {
        let watched = tokio::select! {
            watched = tokio::time::timeout(wait, watch) => watched.unwrap_or(Ok(())),
            () = self.next() => {
                output::note("stopping: running calls may end first; press Ctrl-C again to break them off");
                Ok(())
            }
        };
        node.stop(self.next()).await;
        watched
    }
}
