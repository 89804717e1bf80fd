//! A case in `profiles/tests`: what goes in, and what must come of it.

mod comparison;
mod masks;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use edsn_schemas::{Catalogue, Charset, decode_text};
use jiff::Timestamp;
use masks::Masks;
use serde::{Deserialize, Serialize};

use super::job_view::RouteView;
use super::rehearse::{Rehearsed, Trial, rehearse};
use crate::config::{Config, toml_problem};
use crate::disk::folder_of;
use crate::error::{Error, Result};
use crate::model::{Format, JobState, Name, Problem, RouteState, Variables, time};
use crate::profiles::{Answer, Offer, Sent};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfileTest {
    pub profile: Name,
    input: Option<PathBuf>,
    encoding: Option<Charset>,
    sheet: Option<String>,
    #[serde(default)]
    set: Variables,
    #[serde(default)]
    test: bool,
    now: Option<toml::Value>,
    #[serde(default)]
    script: String,
    #[serde(default)]
    silent: Vec<String>,
    #[serde(default)]
    answers: BTreeMap<String, OneOrMany<Answer>>,
    #[serde(default)]
    expect: Expected,
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Expected {
    state: Option<JobState>,
    error: Option<String>,
    #[serde(default)]
    dictionary: Variables,
    #[serde(default)]
    routes: BTreeMap<String, ExpectedRoute>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectedRoute {
    state: Option<RouteState>,
    error: Option<String>,
    address: Option<String>,
    items: Option<Vec<RouteState>>,
    content: Option<OneOrMany<PathBuf>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "give one, or a list of them; an answer is { status = 200, body = \"TEXT\" }")]
enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

#[derive(Default, Serialize)]
pub struct CaseResult {
    pub failures: Vec<String>,
    pub updated: Vec<PathBuf>,
}

/// Compares what has happened with what is expected.
struct Judge<'a> {
    folder: &'a Path,
    masks: Masks,
    updates: bool,
    outdated: Vec<(PathBuf, Vec<u8>)>,
    result: CaseResult,
}

impl ProfileTest {
    pub fn read(file: &Path) -> Result<Self> {
        let bytes = std::fs::read(file).map_err(Error::io(format!("read {}", file.display())))?;
        let parsed = decode_text(&bytes)
            .map_err(Problem::from)
            .and_then(|text| toml::from_str(&text).map_err(|error| toml_problem(&text, &error)));
        Ok(Self {
            folder: folder_of(file).to_owned(),
            ..parsed.map_err(|problem| Error::Invalid(vec![problem.in_file(file.display())]))?
        })
    }

    /// With `updates`, it writes the expected files that differ.
    pub async fn run(&self, config: Config, catalogue: Arc<Catalogue>, updates: bool) -> Result<CaseResult> {
        let (started, trial) = (Timestamp::now(), self.trial()?);
        let input = trial.offer.bytes.clone();
        let rehearsed = rehearse(config, catalogue, trial).await?;
        let mut judge = Judge {
            folder: &self.folder,
            masks: Masks::since(started, &input),
            updates,
            outdated: Vec::new(),
            result: CaseResult::default(),
        };
        judge.job(&self.expect, &rehearsed);
        // What a job sent that went otherwise than expected is no example.
        for (file, content) in judge.outdated.into_iter().filter(|_| judge.result.failures.is_empty()) {
            let written = std::fs::create_dir_all(folder_of(&file)).and_then(|()| std::fs::write(&file, content));
            written.map_err(Error::io(format!("write {}", file.display())))?;
            judge.result.updated.push(file);
        }
        Ok(judge.result)
    }

    fn trial(&self) -> Result<Trial> {
        let read = |file: PathBuf| std::fs::read(&file).map_err(Error::io(format!("read {}", file.display())));
        let source = self.input.as_ref().map(|input| input.display().to_string());
        let offer = Offer {
            bytes: self
                .input
                .as_ref()
                .map(|input| read(self.folder.join(input)))
                .transpose()?
                .unwrap_or_default()
                .into(),
            format: source.as_deref().and_then(Format::of_file),
            charset: self.encoding,
            sheet: self.sheet.clone(),
            given: self.set.clone(),
            test: self.test,
            source,
            ..Offer::default()
        };
        let now = self.now.as_ref().map(|now| time::parse_future(now.as_str().unwrap_or(&now.to_string())));
        let is_wrong = |answers: &[Answer]| answers.is_empty() || !answers.iter().all(Answer::is_possible);
        if let Some((name, _)) = self.answers.iter().find(|(_, answers)| is_wrong(answers.all())) {
            return Err(Error::invalid(format!("answers: give {name} at least one, with a status from 200 to 599")));
        }
        Ok(Trial {
            profile: self.profile.clone(),
            offer,
            now: now
                .transpose()
                .map_err(|cause| Error::invalid(format!("now: {cause}")))?
                .unwrap_or_else(Timestamp::now),
            script: self.script.parse().map_err(Error::invalid)?,
            answers: self.answers.iter().map(|(name, answers)| (name.clone(), answers.all().to_vec())).collect(),
            silent: self.silent.clone(),
        })
    }
}

impl Judge<'_> {
    fn job(&mut self, expected: &Expected, Rehearsed { job, sent }: &Rehearsed) {
        self.state(
            "the job",
            job.state,
            Some(expected.state.unwrap_or(JobState::Success)),
            job.error.as_ref().or(job.waits_for.as_ref()),
        );
        self.holds("the job's error", job.error.as_deref(), &expected.error);
        for (name, wanted) in
            expected.dictionary.iter().filter(|(name, wanted)| job.dictionary.get(*name) != Some(wanted))
        {
            let found = job.dictionary.get(name).map_or("no output entry".into(), ToString::to_string);
            self.result.failures.push(format!("the dictionary's {name} is {found}, not {wanted}"));
        }
        for (name, expected) in &expected.routes {
            match job
                .routes
                .iter()
                .find(|route| route.name.as_ref() == Some(name) || route.position.to_string() == *name)
            {
                Some(route) => self.route(&format!("route {name}"), expected, route, &sent[route.position - 1]),
                None => self
                    .result
                    .failures
                    .push(format!("the job has no route {name}; use a name or number of the profile")),
            }
        }
    }

    fn route(&mut self, name: &str, expected: &ExpectedRoute, route: &RouteView, sent: &[Sent]) {
        self.state(name, route.state, expected.state, route.error.as_ref().or(route.reason.as_ref()));
        self.holds(&format!("the error of {name}"), route.error.as_deref(), &expected.error);
        let addresses = Vec::from_iter(sent.iter().filter_map(|one| one.address.as_deref())).join("\n");
        self.holds(&format!("the address of {name}"), Some(&addresses), &expected.address);
        let list =
            |states: &[RouteState]| format!("[{}]", Vec::from_iter(states.iter().map(ToString::to_string)).join(", "));
        let states = Vec::from_iter(route.items.iter().map(|item| item.state));
        self.state(&format!("the list of items of {name}"), list(&states), expected.items.as_deref().map(list), None);
        match expected.content.as_ref().map(OneOrMany::all) {
            None => {}
            Some([_]) if sent.is_empty() => {
                let why =
                    route.error.as_ref().or(route.reason.as_ref()).map_or(String::new(), |why| format!(": {why}"));
                self.result.failures.push(format!("{name} sent nothing{why}"));
            }
            Some([file]) => self.content(name, file, &together(sent)),
            Some(files) if files.len() != sent.len() => {
                self.result.failures.push(format!("{name} sent {} times, not {}", sent.len(), files.len()));
            }
            Some(files) => {
                files.iter().zip(sent).for_each(|(file, one)| self.content(name, file, &one.payload.readable()))
            }
        }
    }

    fn state<S: PartialEq + std::fmt::Display>(
        &mut self,
        what: &str,
        found: S,
        wanted: Option<S>,
        why: Option<&String>,
    ) {
        let why = why.map_or(String::new(), |why| format!(": {why}"));
        self.result.failures.extend(
            wanted.filter(|wanted| *wanted != found).map(|wanted| format!("{what} is {found}, not {wanted}{why}")),
        );
    }

    fn holds(&mut self, what: &str, found: Option<&str>, part: &Option<String>) {
        let missed = part.as_ref().filter(|part| !found.is_some_and(|found| found.contains(*part)));
        self.result
            .failures
            .extend(missed.map(|part| format!("{what} does not hold {part:?}; it is {:?}", found.unwrap_or_default())));
    }

    fn content(&mut self, route: &str, file: &Path, sent: &[u8]) {
        let (file, sent) = (self.folder.join(file), self.masks.apply(sent));
        let difference = match std::fs::read(&file) {
            Ok(expected) => comparison::difference(&self.masks.apply(&comparison::as_csv_if_workbook(expected)), &sent),
            Err(error) => Some(format!("it cannot be read ({error}); write it with --update")),
        };
        match difference {
            Some(_) if self.updates => self.outdated.push((file.clone(), comparison::readable(&sent, &file))),
            Some(difference) => {
                self.result.failures.push(format!("{route} sent other content than {}:\n{difference}", file.display()))
            }
            None => {}
        }
    }
}

/// What several calls have sent, as a file would hold it.
fn together(sent: &[Sent]) -> Vec<u8> {
    match sent {
        [only] if !only.appends => only.payload.readable().to_vec(),
        _ => sent
            .iter()
            .zip(0..)
            .flat_map(|(one, index)| one.payload.as_addition(one.header.as_deref().filter(|_| index == 0)))
            .collect(),
    }
}

impl<T> OneOrMany<T> {
    fn all(&self) -> &[T] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(all) => all,
        }
    }
}
