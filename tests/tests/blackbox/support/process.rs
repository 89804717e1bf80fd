//! Runs a program, in the background or to its end.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fmt, fs};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{DEADLINE, Task, poll_for, wait_for};

#[cfg(unix)]
const NOBODY: u32 = 65_534;

/// A command that has not started.
#[must_use]
pub struct Program(Command);

/// A running command. Dropping it kills it.
pub struct Process {
    line: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// What a command left behind. Its checks show all of that when they fail.
pub struct Output {
    line: String,
    /// `None` after a fatal signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Program {
    /// `arguments` are split at spaces. The developer's own settings are kept out.
    pub fn new(executable: impl AsRef<OsStr>, folder: &Path, arguments: &str) -> Self {
        let mut command = Command::new(executable);
        command.current_dir(folder).args(arguments.split_whitespace()).stdin(Stdio::null());
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.starts_with("EDSN_") || upper.ends_with("_PROXY") || upper == "RUST_LOG" {
                command.env_remove(name);
            }
        }
        Self(command)
    }

    /// One more argument, which may hold spaces.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.0.env(name, value);
        self
    }

    /// Servers refuse to run as root.
    #[cfg(unix)]
    pub fn unprivileged(mut self) -> Self {
        if rustix::process::geteuid().is_root() {
            std::os::unix::process::CommandExt::uid(&mut self.0, NOBODY);
        }
        self
    }

    /// Lets an unprivileged program own a file or folder.
    #[cfg(unix)]
    pub fn give_to_server(path: &Path) {
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(path, Some(NOBODY), None).unwrap();
        }
    }

    pub fn stdin(mut self, content: &str) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(content.as_bytes()).and_then(|()| file.rewind()).unwrap();
        self.0.stdin(file);
        self
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// For a command that does a minute's work even when all is well.
    #[track_caller]
    pub fn run_long(self) -> Output {
        self.spawn().wait_up_to(DEADLINE * 8)
    }

    #[track_caller]
    pub fn spawn(mut self) -> Process {
        let line = format!("{:?} {:?}", self.0.get_program(), self.0.get_args().collect::<Vec<_>>());
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = self.0.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        Process { child: child.expect(&line), line, stdout, stderr }
    }
}

impl Process {
    /// Waits for the first line on stdout.
    #[track_caller]
    pub fn first_line(&self) -> String {
        let line = poll_for(DEADLINE, || Some(read(&self.stdout).split_once('\n')?.0.to_owned()));
        line.unwrap_or_else(|| panic!("{} has printed no line:\n{}", self.line, self.log()))
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_for(&format!("{text:?} in the log of {}", self.line), || read(&self.stderr).find(text));
    }

    /// Waits for it to listen on loopback.
    #[track_caller]
    pub fn listening_on(mut self, port: u16) -> Self {
        let listens = || TcpStream::connect(("127.0.0.1", port)).is_ok();
        poll_for(DEADLINE, || (listens() || self.child.try_wait().unwrap().is_some()).then_some(()));
        assert!(listens(), "{} does not listen:\n{}{}", self.line, read(&self.stdout), self.log());
        self
    }

    /// What it has written to stdout so far.
    pub fn output(&self) -> String {
        std::fs::read_to_string(&self.stdout).unwrap()
    }

    /// What it has written to stderr so far.
    pub fn log(&self) -> String {
        read(&self.stderr)
    }

    #[track_caller]
    pub fn wait(self) -> Output {
        self.wait_up_to(DEADLINE)
    }

    #[track_caller]
    fn wait_up_to(mut self, deadline: Duration) -> Output {
        let status = poll_for(deadline, || self.child.try_wait().unwrap());
        let output = Output {
            line: self.line.clone(),
            status: status.and_then(|status| status.code()),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        };
        assert!(status.is_some(), "it did not end: {output}");
        output
    }

    /// Also kills what it has started, as a server does for each connection.
    #[cfg(target_os = "linux")]
    pub fn kill_with_children(self) {
        use rustix::process::{Pid, Signal, kill_process};
        let mut family = vec![self.child.id() as i32];
        while let Some(id) = family.pop() {
            let signal = |signal| Pid::from_raw(id).map(|id| kill_process(id, signal));
            signal(Signal::STOP);
            let children = std::fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
            family.extend(children.split_whitespace().flat_map(str::parse::<i32>));
            signal(Signal::KILL);
        }
    }

    /// `kill -9`.
    pub fn kill(self) {
        drop(self);
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    /// No file can grow past this size, as if the disk were full. `None` lifts the limit.
    #[cfg(target_os = "linux")]
    pub fn limit_file_size(&self, bytes: Option<u64>) {
        use rustix::process::{Pid, Resource, Rlimit, prlimit};
        prlimit(Some(Pid::from_child(&self.child)), Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
    }

    /// A figure from `/proc/PID/status`, such as `Threads`, or `VmHWM` in kB.
    #[cfg(target_os = "linux")]
    pub fn status_figure(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
        line.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Sends a signal and waits for the end.
    #[cfg(unix)]
    #[track_caller]
    pub fn stop_with(self, signal: rustix::process::Signal) -> Output {
        self.signal(signal);
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == Some(status), "expected exit status {status} from {self}");
        self
    }

    /// Checks that stdout or stderr holds `text`, in any letter case.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.holds(text), "expected {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.holds(text), "did not expect {text:?} from {self}");
        self
    }

    /// Stdout, which must be one JSON value a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let lines: Result<_, _> = self.stdout.lines().map(serde_json::from_str).collect();
        let Ok(lines) = lines else { panic!("expected JSON lines from {self}") };
        lines
    }

    #[track_caller]
    pub fn tasks(&self) -> Vec<Task> {
        self.json_lines().into_iter().map(Task).collect()
    }

    #[track_caller]
    pub fn task(&self) -> Task {
        let mut tasks = self.tasks();
        assert!(tasks.len() == 1, "expected one task from {self}");
        tasks.remove(0)
    }

    fn holds(&self, text: &str) -> bool {
        [&self.stdout, &self.stderr].iter().any(|stream| stream.to_lowercase().contains(&text.to_lowercase()))
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { line, status, stdout, stderr } = self;
        write!(formatter, "{line}\nstatus: {status:?}\nstdout:\n{stdout:.6000}\nstderr:\n{stderr:.6000}")
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
