//! The client under test, as a process.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, Command};

use super::Result;

/// What clients are told to use as their time-out, and as their wait between attempts.
pub const TIMEOUT: Duration = Duration::from_secs(2);
pub const RETRY: Duration = Duration::from_millis(100);
const OUTPUT_LINES_SHOWN: usize = 15;

pub struct Client<'a> {
    pub command: &'a [OsString],
    pub environment: Vec<(&'static str, OsString)>,
    /// Gets its stdout and stderr.
    pub log: PathBuf,
}

/// Dropping it kills the client, and on Unix all that the client started.
pub struct Running {
    child: Child,
    #[cfg(unix)]
    group: Option<rustix::process::Pid>,
}

impl Client<'_> {
    pub fn start(&self) -> Result<Running> {
        let log = File::options().create(true).append(true).open(&self.log)?;
        let mut command = Command::new(&self.command[0]);
        // A certificate that the user has set for real work must not reach a case without TLS.
        for name in ["EDSN_CA", "EDSN_CERT", "EDSN_KEY", "EDSN_PFX", "EDSN_PFX_PASSWORD"] {
            command.env_remove(name);
        }
        command.args(&self.command[1..]).envs(self.environment.clone()).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        #[cfg(unix)]
        command.process_group(0);
        let program = self.command[0].display();
        let child =
            command.spawn().map_err(|error| format!("cannot run {program}: {error}; check the command after --"))?;
        Ok(Running {
            #[cfg(unix)]
            group: child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)),
            child,
        })
    }

    /// The end of what it printed.
    pub fn output(&self) -> Vec<String> {
        let bytes = std::fs::read(&self.log).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().skip(text.lines().count().saturating_sub(OUTPUT_LINES_SHOWN));
        lines.map(|line| format!("{line:.300}")).collect()
    }
}

impl Running {
    /// `None` when a signal ended it.
    pub async fn exit_status(&mut self) -> Option<i32> {
        self.child.wait().await.ok()?.code()
    }
}

#[cfg(unix)]
impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}
