//! Picks up the files that other programs drop, in a folder or on a server.
//!
//! A file is [taken](take) once it has settled. No wait proves that it is whole, so it is then set aside and
//! [watched](review) for another hour.

mod review;
mod take;
mod tray;

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use take::Outcome;
pub use tray::{Entry, SET_ASIDE, Stamp, Tray};

use crate::model::FileName;
use crate::profiles::{Failure, Inlet};
use crate::store::Store;

/// A file that does not parse may have a writer that is only pausing, so it gets this many times `settle`.
const PATIENCE: u32 = 10;
/// Between two tries of a file that could not be taken.
const PAUSE: Duration = Duration::from_secs(1);

pub struct Rules {
    pub settle: Duration,
    /// From the watched folder, or absolute.
    pub move_to: Option<FileName>,
}

pub struct Pickup<'a> {
    rules: &'a Rules,
    inlet: &'a Inlet,
    seen: HashMap<FileName, Sighting>,
    scans: u64,
    /// Files that have changed after they were taken, by key.
    growing: HashMap<String, (Stamp, Instant)>,
    review_trouble: Option<String>,
}

/// A file as it was last seen.
struct Sighting {
    entry: Entry,
    unchanged_since: Instant,
    /// The scan that first saw it like this.
    scan: u64,
    /// Set once it has been tried. From then on it holds up no other file.
    next_try: Option<Instant>,
    trouble: Option<String>,
}

impl<'a> Pickup<'a> {
    pub fn new(rules: &'a Rules, inlet: &'a Inlet) -> Self {
        Self { rules, inlet, seen: HashMap::new(), scans: 0, growing: HashMap::new(), review_trouble: None }
    }

    /// Takes the files that have settled, oldest first and one at a time. Returns whether others are still settling.
    pub async fn pass(&mut self, tray: &impl Tray) -> Result<bool, Failure> {
        let started = Instant::now();
        self.note(tray.list().await?);
        let due = self.due(started);
        let open = tray.being_written(due.clone()).await;
        let (mut due, mut put_away) = (VecDeque::from(due), Vec::new());
        while let Some(name) = due.pop_front() {
            let Some(mut file) = self.seen.remove(&name) else { continue };
            let patience_ends = file.unchanged_since + self.rules.settle * PATIENCE;
            let is_last_chance = Instant::now() >= patience_ends;
            let outcome = match &file.entry {
                Err(cause) => Err(Failure::Final(cause.clone())),
                Ok(_) if open.contains(&name) && is_last_chance => {
                    Err(Failure::Final(format!("{name} is open for writing; it is taken once its writer closes it")))
                }
                Ok(_) if open.contains(&name) => Ok(Outcome::Open),
                Ok(stamp) => self.take(tray, &name, stamp, is_last_chance).await,
            };
            (file.next_try, file.trouble) = match outcome {
                Ok(Outcome::PutAway(key)) => {
                    put_away.push(key);
                    continue;
                }
                Ok(Outcome::Changed) => continue,
                // The files behind it must not overtake it.
                Ok(Outcome::Contested) => {
                    self.seen.insert(name.clone(), file);
                    due.push_front(name);
                    continue;
                }
                Ok(Outcome::Open) => (Some(Instant::now() + PAUSE.min(self.rules.settle)), None),
                Ok(Outcome::Unreadable) => (Some(patience_ends), None),
                // Another gateway has taken it.
                Err(Failure::Final(_)) if file.entry.is_ok() && tray.stamp(&name).await?.is_none() => continue,
                Err(Failure::Final(cause)) => (Some(Instant::now() + PAUSE), Some(cause)),
                Err(passing) => return Err(passing),
            };
            self.seen.insert(name, file);
        }
        self.confirm(tray, &put_away).await?;
        Ok(self.seen.values().any(|file| file.next_try.is_none()))
    }

    /// What keeps a file from being taken or deleted.
    pub fn trouble(&self) -> Option<String> {
        let mut troubles: Vec<_> = self.seen.values().filter_map(|file| file.trouble.as_ref()).collect();
        troubles.sort();
        match troubles[..] {
            [] => self.review_trouble.clone(),
            [only] => Some(only.clone()),
            [first, ..] => Some(format!("{first} ({} files wait)", troubles.len())),
        }
    }

    fn store(&self) -> &'a Store {
        &self.inlet.engine.gateway.store
    }

    fn note(&mut self, listed: Vec<(FileName, Entry)>) {
        self.scans += 1;
        let (mut earlier, scan, unchanged_since) = (std::mem::take(&mut self.seen), self.scans, Instant::now());
        for (name, entry) in listed {
            let known = earlier.remove(&name).filter(|known| known.entry == entry);
            self.seen.insert(
                name,
                known.unwrap_or(Sighting { entry, unchanged_since, scan, next_try: None, trouble: None }),
            );
        }
    }

    /// Judged at one moment, or a later file could settle while an earlier one is being stored.
    fn due(&self, now: Instant) -> Vec<FileName> {
        let mut files: Vec<_> = self.seen.iter().collect();
        files.sort_by_key(|(name, file)| (file.entry.as_ref().ok().map(|stamp| stamp.modified), *name));
        let (mut due, mut first_unsettled) = (Vec::new(), u64::MAX);
        for (name, file) in files {
            match file.next_try {
                Some(time) if time > now => {}
                None if now <= file.unchanged_since + self.rules.settle => {
                    first_unsettled = first_unsettled.min(file.scan);
                }
                // A scan may miss a file that is made while it runs, and yet see one that is made after that.
                None if first_unsettled <= file.scan + 1 => {}
                _ => due.push(name.clone()),
            }
        }
        due
    }
}
