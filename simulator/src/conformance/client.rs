//! The client under test, as a process.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, Command};

use super::evidence::End;
use super::{Result, Suite, SuiteError};

/// What the user has set for real work must not reach a case that has none of these.
const OPTIONAL: [&str; 7] =
    ["EDSN_CA", "EDSN_CERT", "EDSN_KEY", "EDSN_PFX", "EDSN_PFX_PASSWORD", "EDSN_SCHEMAS", "EDSN_ATTACHMENTS"];
const OUTPUT_LINES_SHOWN: usize = 15;

pub(super) type Environment = Vec<(&'static str, OsString)>;

pub(super) struct Client<'a> {
    pub suite: &'a Suite,
    pub environment: Environment,
    /// Gets its stdout and stderr.
    pub log: PathBuf,
}

/// Dropping it kills the client, and on Unix all that the client started.
pub(super) struct Running {
    child: Child,
    #[cfg(unix)]
    group: Option<rustix::process::Pid>,
}

impl Client<'_> {
    pub(super) fn start(&self) -> Result<Running> {
        let mut command = logged(&self.suite.program, &self.log)?;
        OPTIONAL.iter().for_each(|name| _ = command.env_remove(name));
        command.args(&self.suite.arguments).envs(self.environment.clone());
        #[cfg(unix)]
        command.process_group(0);
        let program = self.suite.program.display().to_string();
        let child = command.spawn().map_err(|cause| SuiteError::Command { program, cause })?;
        Ok(Running {
            #[cfg(unix)]
            group: child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)),
            child,
        })
    }

    /// Runs the user's shell command. What that starts lives on.
    pub(super) async fn restart_service(&self, line: &OsStr, patience: Duration) -> Result<()> {
        let (shell, option) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let log = self.log.with_extension("restart");
        let mut child = logged(shell.as_ref(), &log)?.arg(option).arg(line).spawn()?;
        let cause = match tokio::time::timeout(patience, child.wait()).await.ok().transpose()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => format!("ended with {status}"),
            None => format!("still ran after {patience:?}"),
        };
        Err(SuiteError::Restart { cause, output: last_lines(&read(&log)).join("\n") })
    }
}

impl Running {
    /// Asked again, it gives the same.
    pub(super) async fn end(&mut self) -> End {
        self.child.wait().await.ok().and_then(|status| status.code()).map_or(End::Signal, End::Exit)
    }

    pub(super) async fn end_within(&mut self, patience: Duration) -> Option<End> {
        tokio::time::timeout(patience, self.end()).await.ok()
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

/// A file that the client wrote; empty if it did not.
pub(super) fn read(file: &Path) -> String {
    let bytes = std::fs::read(file).unwrap_or_default();
    edsn_schemas::decode_text(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes)).into_owned()
}

pub(super) fn last_lines(text: &str) -> Vec<String> {
    let lines = text.lines().skip(text.lines().count().saturating_sub(OUTPUT_LINES_SHOWN));
    lines.map(|line| format!("{line:.300}")).collect()
}

fn logged(program: &OsStr, log: &Path) -> io::Result<Command> {
    let log = File::options().create(true).append(true).open(log)?;
    let mut command = Command::new(program);
    command.kill_on_drop(true).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    Ok(command)
}
