//! Which version of each profile is in force, and whether it is active or suspended.
//!
//! That is kept in the store, so a command's change reaches every running gateway.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use edsn_schemas::{Catalogue, decode_text};
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::profile::Templates;
use super::{Engine, Profile};
use crate::config::Config;
use crate::error::{Error, Problem, Result};
use crate::gateway::despite_conflicts;
use crate::id::Name;
use crate::store::{Changes, ProfileStatus, ProfileVersion, Stored, Suspension, VersionId};

/// Compiled versions are forgotten, and compiled again on use, past this number.
const MAX_COMPILED: usize = 1000;
const WITHHELD: &str =
    "its file was changed or deleted, which is not applied while it is suspended; unsuspend it to apply that";

/// What reading a profile's file did.
#[derive(Debug, Serialize, ToSchema)]
pub struct Reloaded {
    pub profile: Name,
    pub change: Change,
    /// Whether some version of it is in force.
    pub loaded: bool,
    pub notice: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Unchanged,
    Loaded,
    Removed,
    Withheld,
    Refused,
}

/// Every profile in the folder, or what is wrong with it.
pub fn read_profiles(config: &Config, catalogue: &Catalogue) -> Result<BTreeMap<Name, Result<Profile, Problem>>> {
    let files = profile_files(config)?;
    let read = |file: &Path| {
        let text = decode_text(&std::fs::read(file).map_err(Problem::new)?)?.into_owned();
        let profile = Profile::compile(text, Templates::Folder(&config.profiles), config, catalogue)?;
        match profile.callees.iter().find(|callee| !files.contains_key(&callee.value)) {
            Some(callee) => Err(callee.problem(format!("there is no profile {0}; add {0}.toml", callee.value))),
            None => Ok(profile),
        }
    };
    let located =
        |file: &Path, problem: Problem| if problem.file.is_some() { problem } else { problem.in_file(file.display()) };
    let profiles: Vec<_> = files.iter().map(|(name, file)| (name, file, read(file))).collect();
    let queues = profiles.iter().flat_map(|(name, _, profile)| {
        profile.iter().flat_map(|own| &own.queues).map(|queue| (*name, queue.value.clone()))
    });
    let queues: Vec<_> = queues.collect();
    let alone = |name: &Name, profile: Profile| {
        let contested = profile.queues.iter().find_map(|queue| {
            let (rival, _) = queues.iter().find(|(reader, key)| *reader != name && *key == queue.value)?;
            Some(queue.problem(format!(
                "the profile {rival} also polls {}; keep one, and pass items on with a message route",
                queue.value
            )))
        });
        contested.map_or(Ok(profile), Err)
    };
    let checked = profiles.into_iter().map(|(name, file, profile)| {
        (name.clone(), profile.and_then(|profile| alone(name, profile)).map_err(|problem| located(file, problem)))
    });
    Ok(checked.collect())
}

impl Engine {
    /// Reads every profile's file, and puts it in force where that is allowed.
    pub async fn reload(&self) -> Result<Vec<Reloaded>> {
        let files = read_profiles(&self.gateway.config, &self.gateway.catalogue)?;
        let stored = self.gateway.store.profiles().await?;
        let known = stored.iter().filter(|status| status.version.is_some() || status.notice.is_some());
        let mut reloaded = Vec::new();
        for name in files.keys().chain(known.map(|status| &status.name)).collect::<BTreeSet<_>>() {
            reloaded.push(self.apply(name, files.get(name), false).await?);
        }
        Ok(reloaded)
    }

    /// Replaces any earlier suspension.
    pub async fn suspend(
        &self,
        name: &Name,
        reason: Option<String>,
        from: Option<Timestamp>,
        until: Option<Timestamp>,
    ) -> Result<()> {
        let from = from.unwrap_or_else(Timestamp::now);
        if until.is_some_and(|until| until <= from.max(Timestamp::now())) {
            return Err(Error::invalid("the suspension would end before it begins; give a later end"));
        }
        // A later start would end the present suspension, and start its queue, without a word.
        if from > Timestamp::now() && self.destination(name).await?.status.is_suspended(Timestamp::now()) {
            return Err(Error::NotAllowed(format!(
                "the profile {name} is suspended now; unsuspend it before planning a later suspension"
            )));
        }
        self.change_status(name, |status| status.suspension = Some(Suspension { reason: reason.clone(), from, until }))
            .await
    }

    /// Applies a withheld edit in the same commit, so before the queue starts.
    pub async fn unsuspend(&self, name: &Name) -> Result<Reloaded> {
        self.destination(name).await?;
        self.resume(name, true).await
    }

    pub async fn set_active(&self, name: &Name, active: bool) -> Result<()> {
        self.change_status(name, |status| status.active = active).await
    }

    pub async fn profile(&self, version: &VersionId) -> Result<Arc<Profile>> {
        let compiled = || self.compiled.lock();
        if let Some(profile) = compiled().get(version) {
            return Ok(profile.clone());
        }
        let ProfileVersion { text, templates, .. } =
            self.gateway.store.require::<ProfileVersion>(version).await?.into_inner();
        let profile =
            Profile::compile(text, Templates::Stored(templates), &self.gateway.config, &self.gateway.catalogue);
        let unfit = |problem| Error::NotAllowed(format!("a stored profile does not fit this configuration: {problem}"));
        let profile = Arc::new(profile.map_err(unfit)?);
        let mut compiled = compiled();
        if compiled.len() == MAX_COMPILED {
            compiled.clear();
        }
        compiled.insert(version.clone(), profile.clone());
        Ok(profile)
    }

    /// Ends a suspension that is over or, with `early`, any.
    pub(super) async fn resume(&self, name: &Name, early: bool) -> Result<Reloaded> {
        let files = read_profiles(&self.gateway.config, &self.gateway.catalogue)?;
        self.apply(name, files.get(name), early).await
    }

    async fn apply(&self, name: &Name, file: Option<&Result<Profile, Problem>>, unsuspend: bool) -> Result<Reloaded> {
        let store = &self.gateway.store;
        despite_conflicts(|| async {
            let (now, mut changes) = (Timestamp::now(), Changes::default());
            let mut status = store.get(name).await?.unwrap_or_else(|| Stored::new(ProfileStatus::new(name.clone())));
            let before = ProfileStatus::clone(&status);
            if unsuspend || status.suspension_is_over(now) {
                status.suspension = None;
            }
            let change = put_in_force(&mut status, file, now);
            if let (Change::Loaded, Some(Ok(profile))) = (change, file) {
                changes.ensure(profile.version.clone());
            }
            if *status != before {
                changes.save(&mut status);
            }
            store.commit(changes).await?;
            Ok(Reloaded {
                profile: name.clone(),
                change,
                loaded: status.version.is_some(),
                notice: status.notice.clone(),
            })
        })
        .await
    }

    async fn change_status(&self, name: &Name, change: impl Fn(&mut ProfileStatus)) -> Result<()> {
        self.destination(name).await?;
        despite_conflicts(|| async {
            let mut status = self.gateway.store.require::<ProfileStatus>(name).await?;
            change(&mut status);
            let mut changes = Changes::default();
            changes.save(&mut status);
            Ok(self.gateway.store.commit(changes).await?)
        })
        .await
    }
}

fn put_in_force(status: &mut ProfileStatus, file: Option<&Result<Profile, Problem>>, now: Timestamp) -> Change {
    status.notice = None;
    match file {
        Some(Ok(profile)) if status.version.as_ref() == Some(&profile.version.id) => Change::Unchanged,
        Some(Err(problem)) => {
            status.notice = Some(problem.to_string());
            Change::Refused
        }
        _ if status.is_suspended(now) => {
            status.notice = Some(WITHHELD.into());
            Change::Withheld
        }
        Some(Ok(profile)) => {
            status.version = Some(profile.version.id.clone());
            status.queues = profile.queues.iter().map(|queue| queue.value.clone()).collect();
            if std::mem::replace(&mut status.active_in_file, profile.active) != profile.active {
                status.active = profile.active;
            }
            Change::Loaded
        }
        None => {
            (status.version, status.queues) = Default::default();
            Change::Removed
        }
    }
}

fn profile_files(config: &Config) -> Result<BTreeMap<Name, PathBuf>> {
    let folder = &config.profiles;
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
        listed => listed.and_then(Iterator::collect::<Result<Vec<_>, _>>),
    };
    let paths = entries
        .map_err(Error::io(format!("read the profiles in {}", folder.display())))?
        .into_iter()
        .map(|entry| entry.path());
    let named = |file: PathBuf| {
        let name = file.file_stem()?.to_str().filter(|name| !name.starts_with(['.', '~']))?.parse().ok()?;
        file.extension()?.eq_ignore_ascii_case("toml").then_some((name, file))
    };
    Ok(paths.filter_map(named).collect())
}
