//! The gateway and the simulator, side by side with what users would pick instead. See `docs/performance.md`.

#[allow(dead_code, unused_imports, reason = "it is shared with the tests")]
#[path = "../../tests/blackbox/support/mod.rs"]
mod support;

mod figures;
mod gateway;
mod large_messages;
mod large_store;
mod latency;
mod load;
mod nginx;
mod peers;
mod simulator;
mod throughput;

const PARTS: [(&str, fn()); 5] = [
    ("throughput", throughput::run),
    ("latency", latency::run),
    ("large-messages", large_messages::run),
    ("simulator", simulator::run),
    ("large-store", large_store::run),
];

/// Those that the table needs.
const QUICK_PARTS: [&str; 3] = ["throughput", "simulator", "large-store"];

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|one| !one.starts_with('-') && one != "quick").collect();
    let (mut chosen, names) = (Vec::from_iter(arguments.iter().map(String::as_str)), PARTS.map(|(name, _)| name));
    assert!(chosen.iter().all(|name| names.contains(name)), "choose from {names:?}, and add `quick` if you like");
    if chosen.is_empty() {
        chosen = if figures::is_quick() { QUICK_PARTS.into() } else { names.into() };
    }
    for (name, run) in PARTS.into_iter().filter(|(name, _)| chosen.contains(name)) {
        println!("\n{name}");
        run();
    }
    figures::print_headlines();
}
