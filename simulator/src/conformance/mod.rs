//! The conformance suite: judges any client from outside, through the simulator's public API.
//!
//! ```no_run
//! use edsn_simulator::conformance::{CASES, Suite};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let cases = Vec::from_iter(CASES.iter().filter(|case| !case.has_attachments()));
//! let suite = Suite::new("python3", ["my_client.py"]);
//! let report = suite.run(&cases, |_verdict| Ok(())).await?;
//! assert!(report.passed(), "{}", report.summary());
//! # Ok(())
//! # }
//! ```

mod cases;
mod checks;
mod client;
mod content;
mod ending;
mod evidence;
mod header;
mod html;
mod impostor;
pub mod junit;
mod report;
mod requests;
mod timing;
mod trial;
mod verdict;
mod watch;

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use cases::Transport;
pub use cases::{Basis, CASES, Case};
use edsn_schemas::{Catalogue, LookupError, SchemaError};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
pub use report::{Report, Unjudged};
pub use timing::Timing;
use trial::Trials;
pub use verdict::{Problem, Verdict};

use crate::{CertificateError, Identity, ScriptError, StartError};

/// A client, and how to judge it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Suite {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// A folder of WSDLs and XSDs, added over the bundled ones.
    pub schemas: Option<PathBuf>,
    pub timing: Timing,
    /// How many cases run at once. A service gets one at a time.
    pub jobs: NonZeroUsize,
    /// With this, the command hands the requests to a client that keeps running.
    pub service: Option<Service>,
}

/// A client that runs by itself, and knows one address for the hub.
#[derive(Clone, Debug)]
pub struct Service {
    /// Where the hub listens.
    pub listen: SocketAddr,
    /// The hub's certificate, and the PEM of the authority behind the service's. Every case then uses mutual TLS.
    pub tls: Option<(Identity, String)>,
    /// A shell command that kills the service and starts it again.
    pub restart: Option<OsString>,
    /// The command only hands the requests over, and its exit status says nothing.
    pub wire_only: bool,
}

/// Why the suite could not run. It says nothing about the client's conformance.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SuiteError {
    #[error("cannot run {program}: {cause}; check the command after --")]
    Command { program: String, cause: io::Error },
    #[error("the --restart command {cause}; it must kill the service, start it in the background and exit 0\n{output}")]
    Restart { cause: String, output: String },
    #[error("the schemas refuse the suite's own request, at {path}: {cause}; run it without --schemas")]
    Unfit { path: String, cause: String },
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Schemas(#[from] SchemaError),
    #[error(transparent)]
    Operation(#[from] LookupError),
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    #[error(transparent)]
    Script(#[from] ScriptError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

type Result<T> = std::result::Result<T, SuiteError>;

impl Suite {
    /// How many cases run at once unless told otherwise.
    pub const DEFAULT_JOBS: NonZeroUsize = NonZeroUsize::new(4).unwrap();

    /// Judges a command that is the whole client.
    pub fn new(program: impl Into<OsString>, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        let (program, arguments) = (program.into(), arguments.into_iter().map(Into::into).collect());
        Self { program, arguments, schemas: None, timing: Timing::DEFAULT, jobs: Self::DEFAULT_JOBS, service: None }
    }

    /// What keeps this case from being judged.
    pub fn obstacle(&self, case: &Case) -> Option<&'static str> {
        let service = self.service.as_ref()?;
        if case.transport != Transport::Plain && service.tls.is_none() {
            return Some("a service needs --tls for this");
        }
        (case.kill_at.is_some() && service.restart.is_none()).then_some("a service needs --restart for this")
    }

    /// Runs the cases, and tells each verdict as it comes. It stops early for a client that never connects.
    pub async fn run(
        &self,
        cases: &[&'static Case],
        mut tell: impl FnMut(&Verdict) -> io::Result<()>,
    ) -> Result<Report> {
        let catalogue = self.schemas.as_deref().map_or_else(|| Ok(Catalogue::bundled()), Catalogue::load)?;
        let (trials, mut report) = (Trials::new(self, Arc::new(catalogue)), Report::new(self));
        let jobs = if self.service.is_some() { 1 } else { self.jobs.get() };
        let mut waiting = cases.iter().filter(|case| self.obstacle(case).is_none());
        let mut running = FuturesUnordered::new();
        loop {
            if !never_connects(&report.verdicts) {
                running.extend(waiting.by_ref().take(jobs - running.len()).map(|case| trials.judge(case)));
            }
            let Some(verdict) = running.next().await.transpose()? else { break };
            tell(&verdict)?;
            report.verdicts.push(verdict);
        }
        report.verdicts.sort_by_key(|verdict| cases.iter().position(|case| case.name == verdict.case));
        for case in cases.iter().filter(|case| report.verdicts.iter().all(|verdict| verdict.case != case.name)) {
            let why = self.obstacle(case).unwrap_or("stopped early, since the client never reached the hub");
            report.unjudged.push(Unjudged { case, why });
        }
        Ok(report)
    }
}

fn never_connects(verdicts: &[Verdict]) -> bool {
    let is_basic = |verdict: &Verdict| CASES.iter().any(|case| case.name == verdict.case && case.is_basic());
    verdicts.iter().any(is_basic) && verdicts.iter().all(|verdict| !verdict.connected)
}
