//! Running a gateway: its console, access, monitoring, backups and retention.

mod access;
mod backup;
mod browser;
mod confirmations;
mod console;
mod erasing;
mod monitoring;
mod retention;
mod searching;

use crate::support::Workspace;

fn token(workspace: &Workspace, name: &str, roles: &str) -> String {
    workspace.run(&format!("tokens add {name} --role {roles}")).exits(0).stdout.trim().to_owned()
}
