//! `profiles test`: runs the cases in `profiles/tests`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use edsn_simulator::conformance::junit::{TestCase, TestResult, test_suite};
use serde::Serialize;

use crate::admin::{CaseResult, ProfileTest};
use crate::cli::render::output;
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::disk::folder_of;
use crate::error::{Error, Result};
use crate::model::counted;

#[derive(Args)]
pub struct Arguments {
    /// Only this case, or the cases of this profile
    name: Option<String>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write what was sent to the expected files
    #[arg(long)]
    update: bool,
}

#[derive(Serialize)]
struct Case {
    name: String,
    profile: Option<String>,
    passed: bool,
    seconds: f64,
    #[serde(flatten)]
    result: CaseResult,
}

pub async fn run(global: &Global, arguments: Arguments) -> Result<Exit> {
    let Setup { config, catalogue } = Setup::optional(global)?;
    let (folder, mut cases) = (config.profiles.join("tests"), Vec::new());
    for (name, file) in case_files(&folder) {
        let (test, started) = (ProfileTest::read(&file), Instant::now());
        let profile = test.as_ref().ok().map(|test| test.profile.to_string());
        if arguments.name.is_some() && arguments.name != profile && arguments.name.as_ref() != Some(&name) {
            continue;
        }
        let result = async { test?.run(Setup::config(global)?, catalogue.clone(), arguments.update).await }.await;
        let result =
            result.unwrap_or_else(|error| CaseResult { failures: vec![error.to_string()], updated: Vec::new() });
        let case = Case {
            name,
            profile,
            passed: result.failures.is_empty(),
            seconds: started.elapsed().as_secs_f64(),
            result,
        };
        output::either(global.json, &case, text);
        cases.push(case);
    }
    if cases.is_empty() {
        let name = arguments.name.as_deref().unwrap_or("NAME");
        return Err(Error::invalid(format!(
            "there is no such case; write {}",
            folder.join(format!("{name}.toml")).display()
        )));
    }
    if let Some(file) = &arguments.junit {
        std::fs::create_dir_all(folder_of(file))
            .and_then(|()| std::fs::write(file, junit(&cases)))
            .map_err(Error::io(format!("write {}", file.display())))?;
    }
    let passed = cases.iter().filter(|case| case.passed).count();
    output::note(format_args!("{passed} of {} passed", counted(cases.len(), "case")));
    Ok(if passed == cases.len() { Exit::Done } else { Exit::Failed })
}

/// By name.
fn case_files(folder: &Path) -> Vec<(String, PathBuf)> {
    let named = |file: PathBuf| {
        let name = file.file_stem()?.to_str().filter(|name| !name.starts_with(['.', '~']))?.to_owned();
        file.extension()?.eq_ignore_ascii_case("toml").then_some((name, file))
    };
    let mut files =
        Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| named(entry.path())));
    files.sort();
    files
}

fn text(case: &Case) -> String {
    let updated = case.result.updated.iter().map(|file| format!("wrote {}", file.display()));
    let details = Vec::from_iter(case.result.failures.iter().cloned().chain(updated)).join("\n");
    let heading = format!("{}  {}", if case.passed { "pass" } else { "FAIL" }, case.name);
    details.lines().fold(heading, |text, line| format!("{text}\n      {line}"))
}

fn junit(cases: &[Case]) -> String {
    let test_case = |Case { name, profile, seconds, result, .. }: &Case| TestCase {
        name: name.clone(),
        class: profile.clone().unwrap_or("profiles".into()),
        seconds: *seconds,
        result: result.failures.first().map_or(TestResult::Passed, |first| TestResult::Failed {
            message: output::printable(first.lines().next().unwrap_or_default()),
            details: output::printable(&result.failures.join("\n")),
        }),
    };
    test_suite("profiles", cases.iter().map(test_case)).to_indented_xml()
}
