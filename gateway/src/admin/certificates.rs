//! The certificates whose expiry is watched.

use crate::config::{Config, CredentialError, Identity};

/// Those of the parties and of the listener, as their files are now.
pub fn certificates(config: &Config) -> Vec<(String, Result<Identity, CredentialError>)> {
    let parties = config.parties.iter().filter(|_| config.simulation.is_none());
    let files = parties.filter_map(|(name, party)| Some((format!("party {name}"), party.identity.as_ref()?)));
    let all = files.chain(config.tls.iter().map(|files| ("the listener".into(), files)));
    all.map(|(owner, files)| (owner, Identity::load(files))).collect()
}
