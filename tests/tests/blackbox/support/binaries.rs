//! Finds the workspace's executables, building them once if need be.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use escargot::CargoBuild;
use escargot::format::Message;

pub fn path(name: &str) -> &'static Path {
    static BINARIES: LazyLock<HashMap<String, PathBuf>> = LazyLock::new(build);
    &BINARIES[name]
}

/// Naming a test target gives dependencies the features that `cargo test --workspace` gave them.
///
/// `TEST_BINARIES` names a folder with others, such as an earlier release's, to see a new test fail on them.
fn build() -> HashMap<String, PathBuf> {
    if let Some(folder) = std::env::var_os("TEST_BINARIES") {
        return ["edsn-gateway", "edsn-simulator"].map(|name| (name.to_owned(), Path::new(&folder).join(name))).into();
    }
    let mut build = CargoBuild::new().arg("--workspace").bins().test("blackbox").current_release();
    // Cargo set these for this test. Build scripts that watch them would run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|own| name.to_string_lossy().starts_with(own)) {
            build = build.env_remove(name);
        }
    }
    let mut binaries = HashMap::new();
    for message in build.exec().expect("cargo starts") {
        let message = message.expect("the workspace builds");
        if let Ok(Message::CompilerArtifact(artifact)) = message.decode()
            && let Some(executable) = artifact.executable
            && !artifact.profile.test
        {
            binaries.insert(artifact.target.name.into_owned(), executable.into_owned());
        }
    }
    binaries
}
