//! Whether a route runs, and how a job ends.

use serde::Deserialize;

use super::job::RouteState;

/// A route's settings as they stand for one job. An `Err` says why one could not be worked out.
pub struct Gate {
    pub run: RunMode,
    /// Indexes of earlier routes.
    pub on_success: Result<Vec<usize>, String>,
    /// `None` also stands for `*`.
    pub on_error: Result<Option<usize>, String>,
    pub when: Result<bool, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunMode {
    #[default]
    Always,
    TestOnly,
    NotInTest,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Run,
    Skip(String),
    Error(String),
}

/// A setting that does not hold skips the route, even if another cannot be worked out.
pub fn decide_route(gate: Gate, earlier: &[RouteState], test: bool) -> Verdict {
    let unless = |index: &usize, wanted| {
        (earlier[*index] != wanted).then(|| format!("route {} is {}, not {wanted}", index + 1, earlier[*index]))
    };
    let reasons = [
        Ok((gate.run == RunMode::TestOnly && !test).then(|| "it runs only in test jobs".into())),
        Ok((gate.run == RunMode::NotInTest && test).then(|| "it does not run in test jobs".into())),
        gate.on_success.map(|routes| routes.iter().find_map(|route| unless(route, RouteState::Success))),
        gate.on_error.map(|route| unless(&route?, RouteState::Error)),
        gate.when.map(|holds| (!holds).then(|| "its condition is false".into())),
    ];
    match reasons.iter().flatten().flatten().next() {
        Some(reason) => Verdict::Skip(reason.clone()),
        None => reasons.into_iter().find_map(Result::err).map_or(Verdict::Run, Verdict::Error),
    }
}

/// An ended route, with the settings that bear on the job's result.
#[derive(Clone, Copy)]
pub struct Ended {
    pub state: RouteState,
    pub fail_job: bool,
    pub has_dependency: bool,
}

/// The index of the route that makes the job `error`, if any.
pub fn failing_route(routes: &[Ended], strict_without_dependencies: bool) -> Option<usize> {
    let failed = |route: &Ended| route.state == RouteState::Error;
    let strict = strict_without_dependencies && !routes.iter().any(|route| route.has_dependency);
    let any_counts = strict || !routes.iter().any(|route| route.state == RouteState::Success);
    let decisive = routes.iter().position(|route| failed(route) && route.fail_job);
    decisive.or_else(|| routes.iter().position(failed).filter(|_| any_counts))
}
