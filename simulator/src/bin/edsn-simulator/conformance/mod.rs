//! `edsn-simulator conformance`: judges any client from outside, through the simulator's public API.

mod cases;
mod checks;
mod client;
mod report;
mod requests;
mod trial;
mod verdict;

use std::error::Error;
use std::ffi::OsString;
use std::io::{Write, stderr, stdout};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use cases::{Basis, CASES, Case};
use edsn_schemas::{Catalogue, nearest};
use futures_util::{StreamExt, stream};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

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
    /// List the cases instead of running them
    #[arg(long)]
    list: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print one JSON object for each case
    #[arg(long)]
    json: bool,
    /// How many cases run at once
    #[arg(long, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,
    /// The client's command. It gets EDSN_URL, EDSN_REQUESTS and more in its environment
    #[arg(last = true, required_unless_present = "list")]
    command: Vec<OsString>,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let chosen: Vec<_> = CASES.iter().filter(|case| options.chooses(case)).collect();
    let is_named = |case: &&Case| options.cases.contains(&case.name);
    if let Some(case) = CASES.iter().filter(is_named).find(|case| options.required && case.basis != Basis::Required) {
        return Err(format!("EDSN's rules do not require the case {}; leave out --required", case.name).into());
    }
    if chosen.is_empty() {
        return Err("these options leave no case to run; see --list".into());
    }
    if options.list {
        return list(&chosen, options.json).map(|()| ExitCode::SUCCESS);
    }
    let stop_signal = crate::serve::stop_signal()?;
    let catalogue = Arc::new(Catalogue::bundled());
    let trials = stream::iter(&chosen).map(|case| trial::run(case, &options.command, &catalogue));
    let mut trials = std::pin::pin!(trials.buffer_unordered(options.jobs.get()).take_until(stop_signal));
    let mut verdicts = Vec::new();
    while let Some(verdict) = trials.next().await.transpose()? {
        writeln!(stdout(), "{}", if options.json { serde_json::to_string(&verdict)? } else { report::text(&verdict) })?;
        verdicts.push(verdict);
    }
    if verdicts.len() < chosen.len() {
        return Err("stopped before all cases had run".into());
    }
    verdicts.sort_by_key(|verdict| CASES.iter().position(|case| case.name == verdict.case));
    let mut summary: Box<dyn Write> = if options.json { Box::new(stderr()) } else { Box::new(stdout()) };
    writeln!(summary, "{}", report::summary(&verdicts))?;
    if let Some(file) = &options.junit {
        let written = file
            .parent()
            .map(std::fs::create_dir_all)
            .transpose()
            .and_then(|_| std::fs::write(file, report::junit(&verdicts)));
        written.map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    Ok(if verdicts.iter().all(|verdict| verdict.passed) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Options {
    fn chooses(&self, case: &Case) -> bool {
        (self.cases.is_empty() || self.cases.contains(&case.name))
            && !self.skip.contains(&case.name)
            && (!self.required || case.basis == Basis::Required)
    }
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

fn case_name(text: &str) -> std::result::Result<&'static str, String> {
    let names = || CASES.iter().map(|case| case.name);
    names().find(|name| name.eq_ignore_ascii_case(text)).ok_or_else(|| {
        let hint = nearest(text, names()).map(|name| format!("did you mean {name}? ")).unwrap_or_default();
        format!("there is no such case; {hint}--list shows them all")
    })
}
