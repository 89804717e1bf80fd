//! Keeps a hub across a restart, also after a kill.
//!
//! The file's first line is the whole hub. Each further line is an event that came after it, written before it was
//! applied. An event holds its time and its source of chance, so applying it again gives the same. When the events
//! outgrow the first line, the file is written anew.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use edsn_schemas::{Element, PartyId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::director::Director;
use super::memory::SavedMemory;
use super::{Hub, Request};
use crate::book::SavedBook;
use crate::market::Contents;
use crate::{Chaos, Facts, Scenario, Script};

const FORMAT: &str = "edsn-simulator state 1";
const MIN_EVENT_BYTES: u64 = 1 << 20;

/// Whatever changes a hub.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Request(Request),
    Script(Script),
    Scenario(Scenario),
    Chaos(Option<Chaos>),
    Item {
        party: PartyId,
        receiver: Option<PartyId>,
        operation: String,
        #[serde(with = "crate::saved::element")]
        item: Element,
    },
    Clock(Timestamp),
    Facts(Facts),
    ResetMarket,
    Reset,
}

/// What the hub was told at its start. A restart applies only what differs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub script: Script,
    pub scenario: Scenario,
    pub chaos: Option<Chaos>,
}

pub(super) struct StateFile {
    path: PathBuf,
    /// Locked, against a second simulator.
    file: File,
    orders: Orders,
    /// How many more bytes of events may follow.
    room: u64,
}

#[derive(Serialize, Deserialize)]
struct Whole<M> {
    format: String,
    orders: Orders,
    director: Director,
    memory: SavedMemory,
    book: SavedBook,
    market: M,
}

#[derive(Serialize, Deserialize)]
struct Line {
    time: Timestamp,
    seed: u64,
    event: Event,
}

impl Hub {
    /// Takes up what the file holds, and keeps all that follows. Returns the orders of its last start.
    pub(crate) fn keep_in(&self, path: &Path, orders: Orders) -> io::Result<Orders> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        file.try_lock().map_err(|refusal| match refusal {
            TryLockError::WouldBlock => {
                io::Error::other("another simulator is using it; stop that, or name another file")
            }
            TryLockError::Error(error) => error,
        })?;
        let earlier = self.restore(&file).map_err(|error| {
            io::Error::new(
                ErrorKind::InvalidData,
                format!("it holds no state that this version can read ({error}); remove it, or name another file"),
            )
        })?;
        let mut state = StateFile { path: path.to_owned(), file, orders, room: 0 };
        self.rewrite(&mut state)?;
        *self.state_file.lock() = Some(state);
        Ok(earlier)
    }

    /// Leaves a file without events, which does not depend on how this version applies them.
    pub(crate) fn close_state_file(&self) {
        if let Some(mut state) = self.state_file.lock().take() {
            _ = self.rewrite(&mut state).inspect_err(|error| state.report(error));
        }
    }

    pub(crate) fn delete_state_file(&self) {
        if let Some(state) = self.state_file.lock().take() {
            _ = fs::remove_file(&state.path).inspect_err(|error| state.report(error));
        }
    }

    /// With a state file, events take turns.
    pub(super) fn recorded<T>(&self, event: impl FnOnce() -> Event, apply: impl FnOnce(Timestamp) -> T) -> T {
        let mut guard = self.state_file.lock();
        let Some(state) = guard.as_mut() else {
            drop(guard);
            return apply(Timestamp::now());
        };
        let line = Line { time: Timestamp::now(), seed: fastrand::u64(..), event: event() };
        _ = state.add(&line).inspect_err(|error| state.report(error));
        let result = self.repeatably(line.time, line.seed, || apply(line.time));
        if state.room == 0 {
            _ = self.rewrite(state).inspect_err(|error| state.report(error));
        }
        result
    }

    fn restore(&self, file: &File) -> io::Result<Orders> {
        let mut lines = BufReader::new(file).split(b'\n').peekable();
        let Some(first) = lines.next().transpose()? else { return Ok(Orders::default()) };
        let Whole::<Contents> { format, orders, director, memory, book, market } = serde_json::from_slice(&first)?;
        if format != FORMAT {
            return Err(io::Error::other(format!("it has the format {format:.40}")));
        }
        let mut state = self.state();
        let evicted = state.book.restore(book, &self.packer);
        (state.director, state.memory) = (director, memory.restore(&self.packer, evicted));
        drop(state);
        self.market().restore(market);
        let _quiet = tracing::subscriber::set_default(tracing::subscriber::NoSubscriber::new());
        while let Some(line) = lines.next().transpose()? {
            match serde_json::from_slice(&line) {
                Ok(Line { time, seed, event }) => self.repeatably(time, seed, || self.apply_again(event, time)),
                // A kill has cut it off, so it was never applied.
                Err(_) if lines.peek().is_none() => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(orders)
    }

    /// What was refused then is refused now.
    fn apply_again(&self, event: Event, time: Timestamp) {
        match event {
            Event::Request(request) => _ = self.handle_at(&request, time),
            Event::Script(script) => _ = self.set_script(script),
            Event::Scenario(scenario) => _ = self.set_scenario(scenario),
            Event::Chaos(chaos) => self.set_chaos(chaos),
            Event::Item { party, receiver, operation, item } => {
                _ = self.queue_item(&party, receiver.as_ref(), &operation, item)
            }
            Event::Clock(now) => self.set_clock(now),
            Event::Facts(facts) => _ = self.set_facts(&facts),
            Event::ResetMarket => self.reset_market(),
            Event::Reset => self.reset(),
        }
    }

    fn repeatably<T>(&self, time: Timestamp, seed: u64, apply: impl FnOnce() -> T) -> T {
        let own_seed = fastrand::u64(..);
        fastrand::seed(seed);
        self.market().pin(Some(time));
        let result = apply();
        self.market().pin(None);
        fastrand::seed(own_seed);
        result
    }

    fn rewrite(&self, state: &mut StateFile) -> io::Result<()> {
        // After a failure, the next try is as far off as ever.
        state.room = MIN_EVENT_BYTES;
        let folder = state.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.as_file().lock()?;
        let hub = self.state();
        let (director, memory, book) = (hub.director.clone(), hub.memory.save(), hub.book.save());
        drop(hub);
        let whole = Whole {
            format: FORMAT.into(),
            orders: state.orders.clone(),
            director,
            memory,
            book,
            market: self.market().save(),
        };
        let mut writer = BufWriter::new(&mut new);
        serde_json::to_writer(&mut writer, &whole)?;
        writer.write_all(b"\n").and_then(|()| writer.flush())?;
        drop(writer);
        state.file = new.persist(&state.path)?;
        state.room = state.file.stream_position()?.max(MIN_EVENT_BYTES);
        Ok(())
    }
}

impl StateFile {
    fn add(&mut self, line: &Line) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        let room = std::mem::take(&mut self.room);
        // Without room, the file is written anew. That also mends half a line.
        self.file.write_all(&bytes).map(|()| self.room = room.saturating_sub(bytes.len() as u64))
    }

    fn report(&self, error: &io::Error) {
        tracing::error!("cannot keep the state in {}: {error}", self.path.display());
    }
}
