//! `init`: writes a configuration and example profiles to start from.

use std::io::Write;
use std::path::Path;

use crate::cli::render::output;
use crate::cli::{Exit, Global};
use crate::config::{DEFAULT_FILE, TEMPLATE};
use crate::error::{Error, Result};

const EXAMPLES: [(&str, &str); 3] = [
    ("move-in.toml", include_str!("../../../profiles/move-in.toml")),
    ("move-in-webhook.toml", include_str!("../../../profiles/move-in-webhook.toml")),
    ("move-in.xml", include_str!("../../../profiles/move-in.xml")),
];

pub fn run(global: &Global) -> Result<Exit> {
    let file = global.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE));
    if file.exists() {
        return Err(Error::NotAllowed(format!(
            "{} exists and was left as it is; move it away to start anew",
            file.display()
        )));
    }
    write_new(file, TEMPLATE)?;
    for (name, text) in EXAMPLES {
        let example = file.with_file_name("profiles").join(name);
        if !example.exists() {
            write_new(&example, text)?;
        }
    }
    output::note(
        "it points at a local simulator; for a real hub, put in your party and its address, and run `edsn-gateway check`",
    );
    Ok(Exit::Done)
}

fn write_new(file: &Path, text: &str) -> Result<()> {
    let write = || {
        file.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::File::create_new(file)?.write_all(text.as_bytes())
    };
    write().map_err(Error::io(format!("write {}", file.display())))?;
    output::result(format_args!("wrote {}", file.display()));
    Ok(())
}
