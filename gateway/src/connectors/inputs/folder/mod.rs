//! The `folder` input.

mod disk;
mod writers;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use disk::Disk;
use futures_util::future::BoxFuture;

use super::pickup::{Pickup, Rules};
use crate::config::Period;
use crate::model::Problem;
use crate::profiles::{Failure, Inlet, Loader, Section, Source};

const SCAN_INTERVAL: Duration = Duration::from_millis(200);
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
/// With many files to watch, reviews are this many times their own length apart.
const REVIEW_SPACING: u32 = 20;
const SAME_FOLDER: &str = "the watched folder itself; choose another, such as a subfolder";

pub struct Folder {
    disk: Disk,
    rules: Rules,
}

impl Folder {
    pub fn parse(section: &mut Section, loader: &Loader) -> Result<Self, Problem> {
        let path = loader.path(section.require::<PathBuf>("path")?.value);
        let move_to = section.take::<PathBuf>("move_to")?;
        let disk = Disk::new(&path, move_to.as_ref().map(|folder| loader.path(&folder.value)).as_deref());
        if let Some(same) = move_to.filter(|_| disk.moves_to_itself()) {
            return Err(same.problem(format!("this is {SAME_FOLDER}")));
        }
        let settle = section.get::<Period>("settle")?.map_or(Duration::from_secs(1), Into::into);
        Ok(Self { rules: Rules { settle, move_to: disk.move_to() }, disk })
    }

    async fn watch(&self, inlet: &Inlet) -> Result<(), Failure> {
        let (mut pickup, mut next_review) = (Pickup::new(&self.rules, inlet), Instant::now());
        loop {
            pickup.pass(&self.disk).await?;
            let started = Instant::now();
            if started >= next_review {
                pickup.review(&self.disk).await?;
                next_review = started + REVIEW_INTERVAL.max(started.elapsed() * REVIEW_SPACING);
            }
            inlet.report(pickup.trouble()).await;
            tokio::time::sleep(SCAN_INTERVAL.min(self.rules.settle)).await;
        }
    }
}

impl Source for Folder {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { self.watch(inlet).await.map_err(Failure::into_cause) })
    }

    fn takes_while_suspended(&self) -> bool {
        true
    }
}
