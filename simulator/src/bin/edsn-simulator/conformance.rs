//! `edsn-simulator conformance`.

use std::error::Error;
use std::ffi::OsString;
use std::io::{Write, stderr, stdout};
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use edsn_schemas::{Party, nearest};
use edsn_simulator::Identity;
use edsn_simulator::conformance::{Basis, CASES, Case, Service, Suite, Timing, Verdict};
use serde_json::json;

use crate::tls_folder::TlsFolder;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SERVICE: &str = "A running service";

#[derive(clap::Args)]
pub struct Options {
    /// Run only this case (repeatable)
    #[arg(long = "case", value_name = "NAME", value_parser = case_name, value_delimiter = ',')]
    cases: Vec<&'static str>,
    /// Leave out this case (repeatable)
    #[arg(long, value_name = "NAME", value_parser = case_name, value_delimiter = ',')]
    skip: Vec<&'static str>,
    /// Run only what EDSN's rules require
    #[arg(long)]
    required: bool,
    /// Also judge how the client sends files
    #[arg(long)]
    attachments: bool,
    /// List the cases instead of running them
    #[arg(long)]
    list: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the results to this file, as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print one JSON object for each case
    #[arg(long)]
    json: bool,
    /// How many cases run at once
    #[arg(long, value_name = "N", default_value_t = Suite::DEFAULT_JOBS)]
    jobs: NonZeroUsize,
    /// A folder of WSDLs and XSDs, added over the bundled ones
    #[arg(long, value_name = "DIR")]
    schemas: Option<PathBuf>,
    /// The client's time-out, by which the hub's delays scale [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    timeout: Option<Duration>,
    /// The client's first wait between attempts, by which outages scale [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = time)]
    retry: Option<Duration>,
    /// The hub's address as the service knows it. Cases run one at a time
    #[arg(long, value_name = "IP:PORT", help_heading = SERVICE)]
    listen: Option<SocketAddr>,
    /// A shell command that kills the service and starts it again, for the crash cases
    #[arg(long, value_name = "COMMAND", requires = "listen", help_heading = SERVICE)]
    restart: Option<OsString>,
    /// The command only hands the requests over, and its exit status says nothing
    #[arg(long, requires = "listen", help_heading = SERVICE)]
    wire_only: bool,
    /// Require mutual TLS in every case, with the test certificates in this folder
    #[arg(long, value_name = "DIR", requires = "listen", help_heading = SERVICE)]
    tls: Option<PathBuf>,
    /// The client's command. It gets EDSN_URL, EDSN_REQUESTS and more in its environment
    #[arg(last = true, required_unless_present = "list")]
    command: Vec<OsString>,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let chosen = options.chosen()?;
    if options.list {
        return list(&chosen, options.json).map(|()| ExitCode::SUCCESS);
    }
    let suite = options.suite()?;
    let is_needed = |case: &Case| options.cases.contains(&case.name);
    if let Some((name, why)) =
        chosen.iter().filter(|case| is_needed(case)).find_map(|case| Some((case.name, suite.obstacle(case)?)))
    {
        return Err(format!("cannot judge the case {name}: {why}").into());
    }
    let tell = |verdict: &Verdict| match options.json {
        true => writeln!(stdout(), "{}", serde_json::to_string(verdict)?),
        false => writeln!(stdout(), "{verdict}"),
    };
    let stop_signal = crate::serve::stop_signal()?;
    let report = tokio::select! {
        report = suite.run(&chosen, tell) => report?,
        () = stop_signal => return Err("stopped before all cases had run".into()),
    };
    let mut summary: Box<dyn Write> = if options.json { Box::new(stderr()) } else { Box::new(stdout()) };
    writeln!(summary, "{}", report.summary())?;
    options.junit.iter().try_for_each(|file| write(file, report.junit()))?;
    options.html.iter().try_for_each(|file| write(file, report.html()))?;
    Ok(if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Options {
    fn chosen(&self) -> Result<Vec<&'static Case>> {
        let is_named = |case: &Case| self.cases.contains(&case.name);
        let is_left_out = |case: &Case| self.required && case.basis != Basis::Required;
        if let Some(case) = CASES.iter().find(|case| is_named(case) && is_left_out(case)) {
            return Err(format!("EDSN's rules do not require the case {}; leave out --required", case.name).into());
        }
        let is_wanted = |case: &Case| self.cases.is_empty() && (self.attachments || !case.has_attachments());
        let wanted = CASES.iter().filter(|case| is_named(case) || is_wanted(case));
        let chosen = Vec::from_iter(wanted.filter(|case| !self.skip.contains(&case.name) && !is_left_out(case)));
        if chosen.is_empty() { Err("these options leave no case to run; see --list".into()) } else { Ok(chosen) }
    }

    fn suite(&self) -> Result<Suite> {
        let mut suite = Suite::new(&self.command[0], &self.command[1..]);
        let Timing { timeout, retry } = Timing::DEFAULT;
        suite.timing = Timing { timeout: self.timeout.unwrap_or(timeout), retry: self.retry.unwrap_or(retry) };
        (suite.jobs, suite.schemas) = (self.jobs, self.schemas.clone());
        if let Some(listen) = self.listen {
            let tls = self.tls.as_deref().map(|folder| certificates(folder, listen)).transpose()?;
            suite.service = Some(Service { listen, tls, restart: self.restart.clone(), wire_only: self.wire_only });
        }
        Ok(suite)
    }
}

fn certificates(folder: &Path, listen: SocketAddr) -> Result<(Identity, String)> {
    let folder = TlsFolder::open(folder)?;
    folder.provide_party(&Party::example().id)?;
    Ok((folder.server(listen.ip(), &[])?, folder.authority_pem().into()))
}

fn list(cases: &[&Case], json: bool) -> Result<()> {
    for Case { name, basis, rule, script, .. } in cases {
        if json {
            writeln!(stdout(), "{}", json!({ "case": name, "basis": basis, "rule": rule, "script": script }))?;
        } else {
            writeln!(stdout(), "{name:22} {basis:9}  {rule}")?;
        }
    }
    Ok(())
}

fn write(file: &Path, text: String) -> Result<()> {
    let written = file.parent().map(std::fs::create_dir_all).transpose().and_then(|_| std::fs::write(file, text));
    Ok(written.map_err(|error| format!("cannot write {}: {error}", file.display()))?)
}

fn case_name(text: &str) -> std::result::Result<&'static str, String> {
    let names = || CASES.iter().map(|case| case.name);
    names().find(|name| name.eq_ignore_ascii_case(text)).ok_or_else(|| {
        let hint = nearest(text, names()).map(|name| format!("did you mean {name}? ")).unwrap_or_default();
        format!("there is no such case; {hint}--list shows them all")
    })
}

fn time(text: &str) -> std::result::Result<Duration, &'static str> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(3600);
    let time = humantime::parse_duration(text).ok().filter(|time| allowed.contains(time));
    time.ok_or("write a time with a unit, from 1ms to 1h, such as 500ms or 2s")
}
