//! The `ftp` input.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use edsn_schemas::MAX_DOCUMENT_BYTES;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::SCHEMES;
use super::session::{Session, Stamp};
use crate::config::Period;
use crate::engine::Offer;
use crate::engine::connectors::endpoint::Endpoint;
use crate::engine::connectors::schedule::Schedule;
use crate::engine::connectors::settling::{PATIENCE, is_temporary};
use crate::engine::connectors::{Failure, Source};
use crate::engine::inputs::Inlet;
use crate::engine::profile::{Loader, Section};
use crate::error::Problem;
use crate::store::Format;

pub struct FtpInput {
    endpoint: Arc<Endpoint>,
    schedule: Schedule,
    path: String,
    /// Relative to `path`.
    move_to: Option<String>,
    settle: Duration,
    /// A visit that failed is made up at once, since the next may be a day away.
    is_overdue: AtomicBool,
    /// On a server that gives no times: when each file that is still there was first read.
    undated: Mutex<HashMap<String, Timestamp>>,
}

/// Files that did not parse, and since when. Their writer may only be pausing.
type Unreadable = HashMap<(String, Stamp), Instant>;

impl FtpInput {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let move_to = section.take::<String>("move_to")?;
        if let Some(same) = move_to.as_ref().filter(|folder| matches!(folder.value.trim_end_matches('/'), "" | ".")) {
            return Err(same.problem("this is the watched folder itself; choose another, such as \"done\""));
        }
        Ok(Self {
            endpoint: Endpoint::parse(section, loader, SCHEMES)?.into(),
            schedule: Schedule::parse(section)?,
            path: section.get("path")?.unwrap_or_default(),
            move_to: move_to.map(|folder| folder.value.trim_end_matches('/').to_owned()),
            settle: section.get::<Period>("settle")?.map_or(Duration::from_secs(1), Into::into),
            is_overdue: false.into(),
            undated: Mutex::default(),
        })
    }

    /// Returns the trouble with a single file, which keeps no other out.
    async fn visit(&self, inlet: &Inlet, unreadable: &mut Unreadable) -> Result<Option<String>, Failure> {
        let mut session = Session::open(&self.endpoint).await?;
        session.enter(&self.path).await?;
        let mut files = Vec::new();
        for name in session.names().await?.into_iter().filter(|name| !is_temporary(name)) {
            files.extend(session.stamp(&name).await?.map(|stamp| (name, stamp)));
        }
        files.sort_by(|(name, (_, time)), (other, (_, other_time))| (time, name).cmp(&(other_time, other)));
        let earlier = std::mem::take(unreadable);
        if !files.is_empty() {
            tokio::time::sleep(self.settle).await;
        }
        let mut trouble = None;
        for file in files {
            let since = earlier.get(&file).copied().unwrap_or_else(Instant::now);
            match self.take(inlet, &mut session, &file, since.elapsed() >= self.settle * PATIENCE).await {
                Ok(true) => {}
                Ok(false) => _ = unreadable.insert(file, since),
                // Another gateway may have taken it.
                Err(Failure::Final(_)) if session.stamp(&file.0).await?.is_none() => {}
                Err(Failure::Final(cause)) => trouble = Some(cause),
                Err(passing) => return Err(passing),
            }
        }
        session.close().await;
        Ok(trouble)
    }

    /// `false` when the file is left for later because it cannot be read.
    async fn take(
        &self,
        inlet: &Inlet,
        session: &mut Session,
        (name, stamp): &(String, Stamp),
        is_last_chance: bool,
    ) -> Result<bool, Failure> {
        let is_too_large = stamp.0 > MAX_DOCUMENT_BYTES;
        if session.stamp(name).await? != Some(*stamp) {
            return Ok(true);
        }
        let bytes = if is_too_large { Vec::new() } else { session.read(name, MAX_DOCUMENT_BYTES).await? };
        if session.stamp(name).await? != Some(*stamp) {
            return Ok(true);
        }
        let dated = stamp.1.map(|time| time.to_string());
        let time =
            dated.unwrap_or_else(|| self.undated.lock().entry(name.clone()).or_insert_with(Timestamp::now).to_string());
        let offer = Offer {
            format: Format::of_file(name),
            source: Some(name.clone()),
            flaw: is_too_large
                .then(|| format!("it is over {} MiB, and was moved to `refused`; split it", MAX_DOCUMENT_BYTES >> 20)),
            ..Offer::identified(Some(format!("ftp {name} {} {time}", stamp.0)), bytes)
        };
        if !is_too_large && !is_last_chance && !inlet.can_read(&offer).await.map_err(Failure::passing)? {
            return Ok(false);
        }
        let job = inlet.store(&offer).await.map_err(Failure::passing)?;
        // Storing can take long, and a new file may have this name by now.
        if session.stamp(name).await? != Some(*stamp) {
            return Ok(true);
        }
        match if is_too_large { Some("refused") } else { self.move_to.as_deref() } {
            None => session.delete(name).await?,
            Some(folder) => {
                let is_taken = session.stamp(&format!("{folder}/{name}")).await?.is_some();
                let target = if is_taken { format!("{folder}/{job}-{name}") } else { format!("{folder}/{name}") };
                session.make_folders(&target).await?;
                session.rename(name, &target).await?;
            }
        }
        self.undated.lock().remove(name);
        Ok(true)
    }
}

impl Source for FtpInput {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            let mut unreadable = Unreadable::new();
            loop {
                if !self.is_overdue.load(Ordering::Relaxed) {
                    self.schedule.tick().await?;
                }
                self.is_overdue.store(true, Ordering::Relaxed);
                let visited = self.visit(inlet, &mut unreadable).await;
                inlet.report(visited.map_err(|(Failure::Final(cause) | Failure::Passing { cause, .. })| cause)?).await;
                self.is_overdue.store(false, Ordering::Relaxed);
            }
        })
    }
}
