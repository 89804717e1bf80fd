//! No module of the gateway imports from one above it.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top, as in `docs/architecture.md`.
const LAYERS: [&str; 17] = [
    "cli",
    "http",
    "admin",
    "connectors",
    "jobs",
    "profiles",
    "polling",
    "hub",
    "requests",
    "gateway",
    "queue",
    "error",
    "store",
    "config",
    "model",
    "cached",
    "disk",
];

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(Some(path).filter(|path| path.extension().is_some_and(|kind| kind == "rs"))),
    }
}

#[test]
fn arrows_point_down() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../gateway/src");
    for file in sources(root.clone()).into_iter().filter(|file| !file.ends_with("main.rs")) {
        let (path, text) = (file.strip_prefix(&root).unwrap().with_extension(""), fs::read_to_string(&file).unwrap());
        let rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
        let own = rank(path.iter().next().unwrap().to_str().unwrap()).expect("each module has its place");
        // As many `super` as it is deep lead to the crate's root too.
        let depth = path.iter().filter(|part| *part != "mod").count();
        let code = text.split("\nmod tests {").next().unwrap().replace(&"super::".repeat(depth), "crate::");
        for rest in code.split("crate::").skip(1) {
            let name = rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap();
            assert!(rank(name) >= Some(own), "{} imports crate::{rest:.40}", path.display());
        }
    }
}
