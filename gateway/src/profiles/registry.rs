//! Which version of each profile is in force, and whether it is active or suspended.
//!
//! That is kept in the store, so a command's change reaches every running gateway.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use edsn_schemas::{Catalogue, decode_text};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use super::connector::Connectors;
use super::profile::{Profile, Templates};
use super::rehearsal::Rehearsal;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::model::{Change, Name, Problem, ProfileFile, ProfileStatus, ProfileVersion, Suspension, VersionId};
use crate::queue::LoadProfile;

/// Compiled versions are forgotten, and compiled again on use, past this number.
const MAX_COMPILED: usize = 1000;
/// The gateway with its profiles.
pub struct Engine {
    pub gateway: Arc<Gateway>,
    /// With one, no route acts outside.
    pub rehearsal: Option<Rehearsal>,
    pub started_at: Timestamp,
    connectors: Connectors,
    compiled: Mutex<HashMap<VersionId, Arc<Profile>>>,
    /// The files as this process last read them.
    last_read: Mutex<Option<HashMap<Name, ProfileFile>>>,
}

/// What reading a profile's file did.
#[derive(Debug, Serialize, ToSchema)]
pub struct Reloaded {
    pub profile: Name,
    pub change: Change,
    /// Whether some version of it is in force.
    pub loaded: bool,
    pub notice: Option<String>,
}

/// Every profile in the folder, or what is wrong with it.
pub fn read_profiles(
    config: &Config,
    catalogue: &Catalogue,
    connectors: Connectors,
) -> Result<BTreeMap<Name, Result<Profile, Problem>>> {
    let files = profile_files(config)?;
    let read = |file: &Path| {
        let text = decode_text(&std::fs::read(file).map_err(Problem::new)?)?.into_owned();
        let profile = Profile::compile(text, Templates::Folder(&config.profiles), config, catalogue, connectors)?;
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
    pub fn new(gateway: Arc<Gateway>, connectors: Connectors) -> Arc<Self> {
        Self::rehearsing(gateway, connectors, None)
    }

    pub fn rehearsing(gateway: Arc<Gateway>, connectors: Connectors, rehearsal: Option<Rehearsal>) -> Arc<Self> {
        Arc::new(Self {
            gateway,
            rehearsal,
            started_at: Timestamp::now(),
            connectors,
            compiled: Mutex::default(),
            last_read: Mutex::default(),
        })
    }

    /// The time as jobs see it.
    pub fn now(&self) -> Timestamp {
        self.rehearsal.as_ref().map_or_else(Timestamp::now, Rehearsal::now)
    }

    /// Reads every profile's file, and puts it in force where that is allowed.
    pub async fn reload(&self) -> Result<Vec<Reloaded>> {
        let files = self.read_files()?;
        self.last_read.lock().get_or_insert_default();
        let stored = self.gateway.store.profiles().await?;
        let known = stored.iter().filter(|status| status.version.is_some() || status.notice.is_some());
        let mut reloaded = Vec::new();
        for name in files.keys().chain(known.map(|status| &status.name)).collect::<BTreeSet<_>>() {
            reloaded.push(self.load(self.offer(name, files.get(name)).0).await?);
        }
        Ok(reloaded)
    }

    pub async fn suspend(
        &self,
        name: &Name,
        reason: Option<String>,
        from: Option<Timestamp>,
        until: Option<Timestamp>,
        replaces: bool,
    ) -> Result<()> {
        if until.is_some_and(|until| Some(until) <= from.max(Some(Timestamp::now()))) {
            return Err(Error::invalid("the suspension would end before it begins; give a later end"));
        }
        let suspend = move |status: &mut ProfileStatus, now| {
            if !replaces && status.suspension.is_some() && !status.suspension_is_over(now) {
                let name = &status.name;
                return Err(Error::NotAllowed(format!(
                    "the profile {name} has been given a suspension meanwhile, which stays; look at it again"
                )));
            }
            // A later start would end the present suspension, and start its queue, without a word.
            if from > Some(now) && status.is_suspended(now) {
                return Err(Error::NotAllowed(format!(
                    "the profile {} is suspended now; unsuspend it before planning a later suspension",
                    status.name
                )));
            }
            status.suspend(Suspension { reason: reason.clone(), from: from.unwrap_or(now), until }, now);
            Ok(())
        };
        self.change_status(name, suspend).await
    }

    /// Applies a withheld edit in the same commit, so before the queue starts.
    pub async fn unsuspend(&self, name: &Name) -> Result<Reloaded> {
        self.destination(name).await?;
        self.resume(name, true).await
    }

    pub async fn set_active(&self, name: &Name, active: bool) -> Result<()> {
        self.change_status(name, move |status, _| {
            status.active = active;
            Ok(())
        })
        .await
    }

    pub async fn profile(&self, version: &VersionId) -> Result<Arc<Profile>> {
        let compiled = || self.compiled.lock();
        if let Some(profile) = compiled().get(version) {
            return Ok(profile.clone());
        }
        let ProfileVersion { text, templates, .. } = self.gateway.store.require::<ProfileVersion>(version).await?;
        let profile = Profile::compile(
            text,
            Templates::Stored(templates),
            &self.gateway.config,
            &self.gateway.catalogue,
            self.connectors,
        );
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
    ///
    /// This node's file counts only if it has changed here, or it would replace what another node has loaded since.
    pub async fn resume(&self, name: &Name, early: bool) -> Result<Reloaded> {
        let (load, is_news) = self.offer(name, self.read_files()?.get(name));
        self.load(LoadProfile { file: load.file.filter(|_| is_news), unsuspend: early, ..load }).await
    }

    fn read_files(&self) -> Result<BTreeMap<Name, Result<Profile, Problem>>> {
        read_profiles(&self.gateway.config, &self.gateway.catalogue, self.connectors)
    }

    /// Also says whether the file differs from when this process last read it.
    fn offer(&self, name: &Name, read: Option<&Result<Profile, Problem>>) -> (LoadProfile, bool) {
        let file = match read {
            Some(Ok(Profile { version, active, queues, concurrency, .. })) => {
                let queues = queues.iter().map(|queue| queue.value.clone()).collect();
                ProfileFile::Good { version: version.id.clone(), active: *active, queues, concurrency: *concurrency }
            }
            Some(Err(problem)) => ProfileFile::Wrong(problem.to_string()),
            None => ProfileFile::Gone,
        };
        let differs =
            |all: &mut HashMap<_, _>| all.insert(name.clone(), file.clone()).unwrap_or(ProfileFile::Gone) != file;
        let is_news = self.last_read.lock().as_mut().is_none_or(differs);
        let version = read.and_then(|read| Some(read.as_ref().ok()?.version.clone()));
        (LoadProfile { name: name.clone(), file: Some(file), version, unsuspend: false }, is_news)
    }

    async fn load(&self, load: LoadProfile) -> Result<Reloaded> {
        let (change, status) = self.gateway.writer.run(load).await?;
        Ok(Reloaded { profile: status.name, change, loaded: status.version.is_some(), notice: status.notice })
    }

    async fn change_status(
        &self,
        name: &Name,
        change: impl Fn(&mut ProfileStatus, Timestamp) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        self.destination(name).await?;
        self.gateway
            .writer
            .change(name, move |status, now| status.iter_mut().try_for_each(|one| change(one, now)))
            .await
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
