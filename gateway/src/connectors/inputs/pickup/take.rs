//! Makes one job of a file, however often putting it away fails.

use std::collections::HashSet;

use edsn_schemas::MAX_DOCUMENT_BYTES;
use jiff::Timestamp;

use super::Pickup;
use super::tray::{Stamp, Tray};
use crate::error::Error;
use crate::model::{FileName, Format, Job, TakenFile, digest};
use crate::profiles::{Failure, Offer};
use crate::queue::Notes;
use crate::requests::table::Table;

pub enum Outcome {
    /// With the key of its record.
    PutAway(String),
    /// It is no longer as it was seen.
    Changed,
    /// Another gateway got in between, so it may or may not have its job.
    Contested,
    Open,
    Unreadable,
}

impl Pickup<'_> {
    pub(super) async fn take(
        &self,
        tray: &impl Tray,
        name: &FileName,
        stamp: &Stamp,
        is_last_chance: bool,
    ) -> Result<Outcome, Failure> {
        let key = TakenFile::key_of(&self.inlet.name, name);
        let earlier = self.store().get::<TakenFile>(&key).await?;
        let moved_to = match &earlier {
            Some(earlier) => whereabouts(tray, earlier).await?,
            None => None,
        };
        let bytes = tray.read(name, stamp.size).await?;
        let content = digest(&bytes);
        // After the record was read, so that a file that another gateway has just put away is not taken for a new one.
        if tray.stamp(name).await?.as_ref() != Some(stamp) {
            return Ok(Outcome::Changed);
        }
        let is_too_large = stamp.size > MAX_DOCUMENT_BYTES as u64;
        let folder = if is_too_large { Some("refused".into()) } else { self.rules.move_to.clone() };
        let is_name_free = match &folder {
            Some(folder) => tray.stamp(&name.inside(folder)).await?.is_none(),
            None => false,
        };
        let record = |job| TakenFile {
            key: key.clone(),
            profile: self.inlet.name.clone(),
            name: name.clone(),
            job,
            size: stamp.size,
            modified: stamp.modified,
            digest: content.clone(),
            place: match &folder {
                Some(folder) if is_name_free => name.inside(folder),
                Some(folder) => name.of_job(job).inside(folder),
                None => name.set_aside(job),
            },
            is_set_aside: false,
            quiet_since: Timestamp::now(),
        };
        let remember = |job| supersede(earlier.clone(), moved_to.clone(), record(job));

        let stuck = earlier.as_ref().filter(|_| moved_to.is_none());
        let stored = match stuck.filter(|stuck| stuck.is_at(stamp) && stuck.digest == content) {
            Some(same) if same.place == record(same.job).place => Ok(same.job),
            Some(same) => self.inlet.writer().run(remember(same.job)).await.map(|()| same.job),
            None => {
                let key = stamp.identity.as_ref().map(|identity| tray.key(name, identity, &content));
                let mut offer = Offer { key, ..Offer::of_file(name, bytes) };
                let is_readable = !is_too_large && self.inlet.can_read(&offer).await.map_err(Failure::passing)?;
                if is_too_large {
                    offer.flaw = Some(too_large("refused"));
                } else if let Some(stuck) = stuck.filter(|stuck| stuck.is_start_of(&offer.bytes)) {
                    offer.flaw = Some(has_grown(stuck));
                } else if let Some(whole) = self.continued(earlier.as_ref(), &offer, is_readable).await? {
                    offer = whole;
                } else if !is_readable && !is_last_chance {
                    return Ok(Outcome::Unreadable);
                }
                self.inlet.try_store(&offer, remember).await
            }
        };
        let job = match stored {
            Err(Error::Contested) => return Ok(Outcome::Contested),
            Err(error @ Error::KeyReused(_)) => return Err(Failure::Final(format!("{name}: {error}"))),
            stored => stored.map_err(Failure::passing)?,
        };
        // Storing can take long, and a new file may have this name by now.
        if tray.stamp(name).await?.as_ref() != Some(stamp) {
            return Ok(Outcome::Changed);
        }
        tray.put_away(name, &record(job).place, &name.set_aside(job)).await?;
        Ok(Outcome::PutAway(key))
    }

    /// A writer that opens its file for each addition makes a new one once we have moved the start.
    async fn continued(
        &self,
        earlier: Option<&TakenFile>,
        rest: &Offer,
        is_readable: bool,
    ) -> Result<Option<Offer>, Failure> {
        let Some(earlier) = earlier.filter(|_| !rest.bytes.is_empty()) else { return Ok(None) };
        let job = self.store().get::<Job>(earlier.job).await?;
        let Some(job) = job.filter(|job| job.format == Format::Csv || !(is_readable || job.format == Format::Xlsx))
        else {
            return Ok(None);
        };
        let start = self.store().body(&job.input).await?;
        let columns = |bytes| {
            let names = Table::read(bytes, job.charset.into()).map(|table| table.header.cells).unwrap_or_default();
            names.iter().filter(|name| !name.is_empty()).map(|name| name.to_lowercase()).collect::<HashSet<_>>()
        };
        if job.format == Format::Csv && !columns(&start).is_disjoint(&columns(&rest.bytes)) {
            return Ok(None);
        }
        let whole = Offer { bytes: [&start[..], &rest.bytes].concat().into(), ..rest.clone() };
        let fits = self.inlet.can_read(&whole).await.map_err(Failure::passing)?;
        Ok(fits.then(|| Offer { flaw: Some(has_grown(earlier)), ..whole }))
    }
}

/// Where a taken file went. `None` if, as far as can be seen, it has not been put away.
pub async fn whereabouts(tray: &impl Tray, file: &TakenFile) -> Result<Option<FileName>, Failure> {
    let spare = file.name.set_aside(file.job);
    Ok(if file.is_set_aside {
        Some(file.place.clone())
    } else if tray.stamp(&spare).await?.is_some() {
        Some(spare)
    } else {
        tray.stamp(&file.place).await?.filter(|stamp| file.is_at(stamp)).map(|_| file.place.clone())
    })
}

/// The earlier file of that name goes on being watched, under another key.
fn supersede(earlier: Option<TakenFile>, moved_to: Option<FileName>, new: TakenFile) -> Notes {
    let moved = earlier.clone().zip(moved_to.filter(|place| *place != new.place));
    let watched = moved
        .map(|(old, place)| (None, Some(TakenFile { key: old.job.to_string(), place, is_set_aside: true, ..old })));
    Notes { files: [(earlier, Some(new))].into_iter().chain(watched).collect(), ..Notes::default() }
}

pub fn has_grown(file: &TakenFile) -> String {
    let job = file.job;
    format!(
        "the file went on growing after {job} had taken its start. This job keeps all of it; see what {job} did, \
         and send the rest. Let the writer rename a file once it is whole, or raise `settle`"
    )
}

pub fn too_large(place: impl std::fmt::Display) -> String {
    format!("it is over {} MiB, and is kept in `{place}`; split it", MAX_DOCUMENT_BYTES >> 20)
}

impl TakenFile {
    pub(super) fn is_at(&self, stamp: &Stamp) -> bool {
        (self.size, self.modified) == (stamp.size, stamp.modified)
    }

    pub(super) fn is_start_of(&self, bytes: &[u8]) -> bool {
        let start = bytes.get(..self.size as usize).filter(|start| (1..bytes.len()).contains(&start.len()));
        start.is_some_and(|start| digest(start) == self.digest)
    }
}

impl Offer {
    pub(super) fn of_file(name: &FileName, bytes: Vec<u8>) -> Self {
        let name = name.to_string();
        Self { bytes: bytes.into(), format: Format::of_file(&name), source: Some(name), ..Self::default() }
    }
}
