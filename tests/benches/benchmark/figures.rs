//! Rounds, and their medians.

use std::sync::Mutex;
use std::time::Instant;

use crate::support::Process;

/// What one round measures.
pub type Contender<'a> = (&'a str, &'a dyn Fn() -> f64);

static HEADLINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn is_quick() -> bool {
    std::env::args().any(|argument| argument == "quick")
}

pub fn setting(name: &str, usual: usize, quick: usize) -> usize {
    std::env::var(name).map_or(if is_quick() { quick } else { usual }, |value| value.parse().expect(name))
}

/// Prints and returns each contender's median. They take turns, so that a slow minute hits them all.
pub fn compare<const N: usize>(unit: &str, contenders: [Contender; N]) -> [f64; N] {
    let rounds: Vec<_> = (0..setting("BENCH_ROUNDS", 3, 1)).map(|_| contenders.map(|(_, round)| round())).collect();
    std::array::from_fn(|index| {
        let mut figures: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        figures.sort_by(f64::total_cmp);
        let median = figures[figures.len() / 2];
        println!("{median:>10.1} {unit}  {}  {figures:.1?}", contenders[index].0);
        median
    })
}

pub fn show(figure: f64, what: &str) {
    println!("{figure:>10.2} {what}");
}

/// A row of the table that ends the run.
pub fn headline(work: &str, figure: String, target: &str) {
    HEADLINES.lock().unwrap().push(format!("| {work} | {figure} | {target} |"));
}

pub fn print_headlines() {
    println!("\n| Work | Now | Target |\n|---|---|---|\n{}", HEADLINES.lock().unwrap().join("\n"));
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// The most memory that it has held.
pub fn peak_megabytes(process: &Process) -> f64 {
    process.status_figure("VmHWM") as f64 * 1024.0 / 1e6
}
