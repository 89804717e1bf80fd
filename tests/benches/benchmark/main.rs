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

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "choose from {names:?}");
    for (name, run) in PARTS.into_iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|one| one == name)) {
        println!("\n{name}");
        run();
    }
}
