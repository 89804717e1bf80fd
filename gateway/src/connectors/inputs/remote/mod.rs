//! The `ftp` and `sftp` inputs.

mod tray;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use tray::{Remote, SAME_FOLDER};

use super::pickup::{Pickup, Rules};
use super::schedule::Schedule;
use crate::config::Period;
use crate::connectors::file_server::Session;
use crate::model::Problem;
use crate::profiles::{Failure, Inlet, Loader, Section, Source};

/// After the first look, a visit waits this often for files to settle.
const WAITS: usize = 2;
/// Between visits, taken files are looked at after as long as they have been quiet, within these bounds.
const REVIEW_PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(900)];

pub struct RemoteInput<S: Session> {
    server: Arc<S::Server>,
    schedule: Schedule,
    path: String,
    rules: Rules,
    /// A visit that failed is made up at once, since the next may be a day away.
    is_overdue: AtomicBool,
}

impl<S: Session> RemoteInput<S> {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let server = S::server(section, loader)?;
        let endpoint = server.as_ref();
        let (path, move_to) = (section.get::<String>("path")?.unwrap_or_default(), section.take::<String>("move_to")?);
        let watched = parts(&[endpoint.url.path(), &path]);
        let is_watched = |folder: &str| {
            parts(&[endpoint.url.path(), &path, folder]) == watched || parts(&[folder]) == parts(&[&path])
        };
        if let Some(same) = move_to.as_ref().filter(|folder| is_watched(&folder.value)) {
            return Err(same.problem(format!("this is {SAME_FOLDER}")));
        }
        let rules = Rules {
            settle: section.get::<Period>("settle")?.map_or(Duration::from_secs(1), Into::into),
            move_to: move_to.map(|folder| match folder.value.trim_end_matches('/') {
                "" => "/.".into(),
                folder => folder.into(),
            }),
        };
        Ok(Self { server: server.into(), schedule: Schedule::parse(section)?, path, rules, is_overdue: false.into() })
    }

    async fn follow(&self, inlet: &Inlet) -> Result<(), Failure> {
        let mut pickup = Pickup::new(&self.rules, inlet);
        let mut quiet = (!pickup.watched().await?.is_empty()).then_some(Duration::ZERO);
        loop {
            let mut tick = pin!(self.schedule.tick(inlet, ""));
            while !self.is_overdue.load(Ordering::Relaxed) {
                let pause = quiet.map_or(Duration::MAX, |quiet| quiet.clamp(REVIEW_PAUSES[0], REVIEW_PAUSES[1]));
                match tokio::time::timeout(pause, &mut tick).await {
                    Ok(tick) => self.is_overdue.store(tick.map(|_| true).map_err(Failure::Final)?, Ordering::Relaxed),
                    Err(_) => quiet = self.visit(inlet, &mut pickup, false).await?,
                }
            }
            quiet = self.visit(inlet, &mut pickup, true).await?;
            self.schedule.done(inlet, "", Timestamp::now()).await;
            self.is_overdue.store(false, Ordering::Relaxed);
        }
    }

    async fn open(&self) -> Result<Remote<S>, Failure> {
        Remote::open(&self.server, &self.path, self.rules.move_to.as_ref()).await
    }

    /// Returns what the review does.
    async fn visit(&self, inlet: &Inlet, pickup: &mut Pickup<'_>, fetches: bool) -> Result<Option<Duration>, Failure> {
        let remote = self.open().await?;
        let mut waits = 0;
        while fetches && pickup.pass(&remote).await? && waits < WAITS {
            waits += 1;
            tokio::time::sleep(self.rules.settle).await;
        }
        let quiet = pickup.review(&remote).await?;
        remote.close().await;
        inlet.report(pickup.trouble()).await;
        Ok(quiet)
    }
}

impl<S: Session> Source for RemoteInput<S> {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { self.follow(inlet).await.map_err(Failure::into_cause) })
    }

    fn check(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            self.open().await.map_err(Failure::into_cause)?.close().await;
            Ok(())
        })
    }
}

/// Where entering these paths in turn leads, if the login's folder is the root.
fn parts(paths: &[&str]) -> Vec<String> {
    let mut parts = Vec::new();
    for path in paths {
        if path.starts_with('/') {
            parts.clear();
        }
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            match parts.last() {
                Some(last) if part == ".." && last != ".." => _ = parts.pop(),
                _ => parts.push(part.to_owned()),
            }
        }
    }
    parts
}
