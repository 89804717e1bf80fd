//! Watches taken files until they have been quiet for an hour. One that grows becomes a failed job.

use std::time::{Duration, Instant};

use edsn_schemas::MAX_DOCUMENT_BYTES;
use jiff::Timestamp;

use super::take::{has_grown, too_large, whereabouts};
use super::tray::{Stamp, Tray};
use super::{PATIENCE, Pickup};
use crate::error::Error;
use crate::model::{TakenFile, digest};
use crate::profiles::{Failure, Offer};
use crate::queue::Notes;

const QUIET_TIME: Duration = Duration::from_secs(3600);

impl Pickup<'_> {
    pub async fn watched(&self) -> Result<Vec<TakenFile>, Failure> {
        Ok(self.store().of_profile(&self.inlet.name).await?)
    }

    /// Returns how long the most restless of them has been quiet, if any is still watched.
    pub async fn review(&mut self, tray: &impl Tray) -> Result<Option<Duration>, Failure> {
        let files = self.watched().await?;
        let shortest = files.iter().map(quiet_time).min();
        let (mut notes, mut expired) = (Notes::default(), Vec::new());
        self.review_trouble = None;
        for file in files {
            let looked = self.look_at(tray, file, &mut notes).await;
            expired.extend(self.unless_refused(looked)?.flatten());
        }
        let open = tray.being_written(expired.iter().map(|file| file.place.clone()).collect()).await;
        for file in expired.into_iter().filter(|file| !open.contains(&file.place)) {
            let released = release(tray, file, &mut notes).await;
            self.unless_refused(released)?;
        }
        self.commit(notes).await?;
        Ok(shortest.map(|quiet| if self.growing.is_empty() { quiet } else { Duration::ZERO }))
    }

    /// Notes that these files have left, so that one that comes under the same name is new, however alike.
    pub(super) async fn confirm(&self, tray: &impl Tray, keys: &[String]) -> Result<(), Failure> {
        let mut notes = Notes::default();
        for file in self.store().get_many(keys).await? {
            confirm(tray, file, &mut notes).await?;
        }
        self.commit(notes).await
    }

    /// Returns the file if its hour is over.
    async fn look_at(
        &mut self,
        tray: &impl Tray,
        file: TakenFile,
        notes: &mut Notes,
    ) -> Result<Option<TakenFile>, Failure> {
        if !file.is_set_aside {
            return confirm(tray, file, notes).await.map(|()| None);
        }
        let earlier = self.growing.remove(&file.key);
        let Some(stamp) = tray.stamp(&file.place).await?.filter(|stamp| !file.is_at(stamp)) else {
            return Ok(Some(file).filter(|file| quiet_time(file) >= QUIET_TIME));
        };
        let since = earlier.filter(|(earlier, _)| *earlier == stamp).map_or_else(Instant::now, |(_, since)| since);
        let is_open = !tray.being_written(vec![file.place.clone()]).await.is_empty();
        if since.elapsed() < self.rules.settle * if is_open { PATIENCE } else { 1 } {
            self.growing.insert(file.key.clone(), (stamp, since));
            return Ok(None);
        }
        self.keep_change(tray, file, &stamp, notes).await.map(|()| None)
    }

    async fn keep_change(
        &self,
        tray: &impl Tray,
        file: TakenFile,
        stamp: &Stamp,
        notes: &mut Notes,
    ) -> Result<(), Failure> {
        let bytes = tray.read(&file.place, stamp.size).await?;
        if tray.stamp(&file.place).await?.as_ref() != Some(stamp) {
            return Ok(());
        }
        let (content, is_too_large) = (digest(&bytes), stamp.size > MAX_DOCUMENT_BYTES as u64);
        let is_known = content == file.digest;
        // In `move_to`, other programs may edit or replace it.
        if !is_known && !is_too_large && !file.place.is_set_aside() && !file.is_start_of(&bytes) {
            notes.files.push((Some(file), None));
            return Ok(());
        }
        let flaw =
            if is_too_large { format!("it went on growing; {}", too_large(&file.place)) } else { has_grown(&file) };
        let (size, modified, quiet_since) = (stamp.size, stamp.modified, Timestamp::now());
        let grown = TakenFile { size, modified, digest: content, quiet_since, ..file.clone() };
        if is_known {
            notes.files.push((Some(file), Some(grown)));
            return Ok(());
        }
        let offer = Offer { flaw: Some(flaw), ..Offer::of_file(&file.name, bytes) };
        let remember = |job| Notes { files: vec![(Some(file), Some(TakenFile { job, ..grown }))], ..Notes::default() };
        match self.inlet.try_store(&offer, remember).await {
            Ok(_) | Err(Error::Contested) => Ok(()),
            Err(error) => Err(Failure::passing(error)),
        }
    }

    /// What another gateway has touched meanwhile is left for the next review.
    async fn commit(&self, notes: Notes) -> Result<(), Failure> {
        if notes.files.is_empty() {
            return Ok(());
        }
        match self.inlet.writer().run(notes).await {
            Err(Error::Contested) => Ok(()),
            committed => Ok(committed?),
        }
    }

    fn unless_refused<T>(&mut self, result: Result<T, Failure>) -> Result<Option<T>, Failure> {
        match result {
            Err(Failure::Final(cause)) => {
                self.review_trouble = Some(cause);
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}

async fn confirm(tray: &impl Tray, file: TakenFile, notes: &mut Notes) -> Result<(), Failure> {
    let has_left = tray.stamp(&file.name).await?.is_none();
    if let Some(place) = whereabouts(tray, &file).await?.or_else(|| has_left.then(|| file.place.clone())) {
        let left = TakenFile { place, is_set_aside: true, quiet_since: Timestamp::now(), ..file.clone() };
        notes.files.push((Some(file), Some(left)));
    }
    Ok(())
}

/// Deletes only what a job keeps whole.
async fn release(tray: &impl Tray, file: TakenFile, notes: &mut Notes) -> Result<(), Failure> {
    if file.place.is_set_aside() && file.size <= MAX_DOCUMENT_BYTES as u64 {
        match tray.stamp(&file.place).await? {
            Some(stamp) if file.is_at(&stamp) => tray.delete(&file.place).await?,
            Some(_) => return Ok(()),
            None => {}
        }
    }
    notes.files.push((Some(file), None));
    Ok(())
}

fn quiet_time(file: &TakenFile) -> Duration {
    Timestamp::now().duration_since(file.quiet_since).try_into().unwrap_or_default()
}
