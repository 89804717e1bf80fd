//! Random route graphs, compared with a plain statement of the rules.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::bench::{Bench, routes};

const PROFILES: usize = 120;

struct Route {
    /// `GOOD`, `BAD` or Fail.
    action: &'static str,
    on_success: Vec<usize>,
    on_error: Option<OnError>,
    condition: Option<bool>,
    run: &'static str,
    fail_job: bool,
}

enum OnError {
    Always,
    Of(usize),
}

#[test]
fn routes_and_results_follow_the_rules() {
    for (seed, test, strict) in [(1, false, false), (2, false, true), (3, true, false), (4, true, true)] {
        let (mut random, bench) = (Rng::with_seed(seed), Bench::new());
        bench.configure(&format!("handle_responses_without_dependencies_as_error = {strict}"));
        let mut graphs = Vec::new();
        for index in 0..PROFILES {
            let graph: Vec<_> = (0..random.usize(..7)).map(|earlier| Route::random(&mut random, earlier)).collect();
            let keys: Vec<_> = graph.iter().enumerate().map(|(index, route)| route.keys(index, &mut random)).collect();
            bench.write_profile(&format!("p{index}"), routes(&keys));
            graphs.push((graph, routes(&keys)));
        }
        let calls: Vec<_> = (0..PROFILES).map(|index| format!("type = 'message', profile = 'p{index}'")).collect();
        bench.start_with(&routes(&calls), r#"{"word": "Yes"}"#, if test { "--test" } else { "" }).exits(0);
        bench.run("run");

        let (jobs, mut outcomes) = (bench.jobs("--limit 1000"), BTreeSet::new());
        for (index, (graph, text)) in graphs.iter().enumerate() {
            let job = jobs.iter().find(|job| job["profile"] == format!("p{index}")).unwrap();
            let (states, result) = expected(graph, test, strict);
            assert_eq!(
                (job.route_states(), job["state"].as_str().unwrap()),
                (states.clone(), result),
                "{seed}: {text}"
            );
            outcomes.extend(states.into_iter().map(|state| (state, result)));
        }
        assert_eq!(outcomes.len(), 6, "each route state should occur under each result");
    }
}

fn expected(graph: &[Route], test: bool, strict: bool) -> (Vec<&'static str>, &'static str) {
    let (mut states, mut aborted) = (Vec::new(), false);
    for route in graph {
        let runs = !aborted
            && route.on_success.iter().all(|earlier| states[*earlier] == "success")
            && !matches!(route.on_error, Some(OnError::Of(earlier)) if states[earlier] != "error")
            && route.condition != Some(false)
            && route.run != if test { "not-in-test" } else { "test-only" };
        aborted |= runs && route.action.contains("fail");
        states.push(match (runs, route.action) {
            (false, _) => "skipped",
            (true, "GOOD") => "success",
            (true, _) => "error",
        });
    }
    let independent = graph.iter().all(|route| route.on_success.is_empty() && route.on_error.is_none());
    let succeeds = !aborted
        && (states.contains(&"success") || states.iter().all(|state| *state == "skipped"))
        && graph
            .iter()
            .zip(&states)
            .all(|(route, state)| *state != "error" || !(route.fail_job || strict && independent));
    (states, if succeeds { "success" } else { "error" })
}

impl Route {
    fn random(random: &mut Rng, earlier: usize) -> Self {
        let count = if earlier > 0 && random.u8(..3) == 0 { random.usize(1..3) } else { 0 };
        Self {
            action: match random.u8(..16) {
                0 => "type = 'fail'",
                1..7 => "BAD",
                _ => "GOOD",
            },
            on_success: (0..count).map(|_| random.usize(..earlier)).collect(),
            on_error: match random.u8(..10) {
                0 => Some(OnError::Always),
                1 | 2 if earlier > 0 => Some(OnError::Of(random.usize(..earlier))),
                _ => None,
            },
            condition: (random.u8(..4) == 0).then(|| random.bool()),
            run: ["test-only", "not-in-test"].get(random.usize(..8)).unwrap_or(&"always"),
            fail_job: random.u8(..6) == 0,
        }
    }

    fn keys(&self, index: usize, random: &mut Rng) -> String {
        let mut spell = |earlier: &usize| match random.u8(..3) {
            0 => (earlier + 1).to_string(),
            1 => format!("'r{earlier}'"),
            _ => format!("'{{{{ {earlier} + 1 }}}}'"),
        };
        let mut keys =
            format!("{}, name = 'r{index}', run = '{}', fail_job = {}", self.action, self.run, self.fail_job);
        if !self.on_success.is_empty() {
            keys +=
                &format!(", on_success = [{}]", self.on_success.iter().map(&mut spell).collect::<Vec<_>>().join(","));
        }
        match &self.on_error {
            Some(OnError::Always) => keys += ", on_error = '*'",
            Some(OnError::Of(earlier)) => keys += &format!(", on_error = {}", spell(earlier)),
            None => {}
        }
        if let Some(holds) = self.condition {
            keys += &format!(", when = {{ variable = 'input.word', equals = '{}' }}", if holds { "yes" } else { "no" });
        }
        keys
    }
}
