//! The market behind the services: connections, dossiers and the queues that polls read.
//!
//! Each part has a lock of its own, held for one connection or one page. XML is made outside them.

mod changes;
mod clock;
mod dossiers;
mod fields;
mod files;
mod master_data;
mod polls;
mod queues;
mod readings;
mod register;
mod smart_meters;

use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use changes::{Cast, Reason};
use clock::Clock;
use dossiers::{Dossiers, SavedDossiers};
use edsn_schemas::{Attachment, Catalogue, Element, Header, Operation, page_items};
pub(crate) use fields::explain;
use files::Files;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use parking_lot::Mutex;
pub use polls::QueueError;
pub use queues::Queued;
use queues::{Address, Item, Queues};
use register::{Connection, Connections};
pub use register::{Register, RegisterError};

/// Europe/Amsterdam as a rule, so that no time zone database is needed.
pub(crate) static AMSTERDAM: LazyLock<TimeZone> =
    LazyLock::new(|| TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").expect("the rule is valid"));

pub(crate) struct Market {
    catalogue: Arc<Catalogue>,
    page_size: usize,
    frozen_at: Option<Timestamp>,
    clock: Mutex<Clock>,
    register: Option<Arc<Register>>,
    /// Taken before `queues` where both are held.
    connections: Mutex<Connections>,
    queues: Mutex<Queues>,
    casts: Mutex<HashSet<Arc<Cast>>>,
    files: Mutex<Files>,
    pub dossiers: Dossiers,
}

/// All that a state file keeps of a market.
#[derive(Serialize, Deserialize)]
pub(crate) struct Contents {
    clock: Clock,
    connections: Connections,
    queues: Queues,
    files: Files,
    dossiers: SavedDossiers,
}

/// Why the market cannot do what is asked.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Refusal {
    UnknownConnection,
    UnknownSupplier,
    WrongPeriod,
    Crossing,
    UnknownGridOperator,
    NotTheSupplier,
    NoSmartMeter,
    FutureDate,
    UnknownFile,
}

impl Market {
    pub(crate) fn new(
        catalogue: Arc<Catalogue>,
        page_size: usize,
        register: Option<Arc<Register>>,
        frozen_at: Option<Timestamp>,
    ) -> Self {
        let ((connections, queues, casts, files), dossiers) = (Default::default(), Dossiers::new(frozen_at.is_some()));
        let clock = Clock { set_to: None, pinned: frozen_at }.into();
        Self { catalogue, page_size, frozen_at, clock, register, connections, queues, casts, files, dossiers }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock().now()
    }

    pub(crate) fn clock(&self) -> Clock {
        *self.clock.lock()
    }

    pub(crate) fn set_clock(&self, now: Timestamp) {
        self.clock.lock().set_to = Some(now);
    }

    /// Lets this time stand in for the machine's.
    pub(crate) fn pin(&self, time: Option<Timestamp>) {
        self.clock.lock().pinned = self.frozen_at.or(time);
    }

    pub(crate) fn save(&self) -> Contents {
        let connections = self.connections.lock().clone();
        let (queues, files) = (self.queues.lock().clone(), self.files.lock().clone());
        Contents { clock: self.clock(), connections, queues, files, dossiers: self.dossiers.save() }
    }

    pub(crate) fn restore(&self, Contents { clock, connections, queues, files, dossiers }: Contents) {
        self.clock.lock().set_to = clock.set_to;
        *self.connections.lock() = connections;
        *self.queues.lock() = queues;
        *self.files.lock() = files;
        self.dossiers.restore(dossiers);
    }

    fn today(&self) -> Date {
        AMSTERDAM.to_datetime(self.now()).date()
    }

    /// Carries out a valid request, and returns the parts of the reply that the market decides.
    pub(crate) fn process(
        &self,
        operation: &Operation,
        request: &Element,
        attached: &[Attachment],
    ) -> Result<(Element, Vec<Attachment>), Refusal> {
        if operation.is_poll() {
            return Ok((self.page(operation, request), Vec::new()));
        }
        let mut reply = operation.reply().empty();
        let mut files = Vec::new();
        match operation.name() {
            "FileUploadNotification" => self.files.lock().upload(request, attached, &mut reply),
            "FileListQuery" => self.files.lock().list(request, &mut reply),
            "FileDownloadRequest" => files.push(self.files.lock().download(request, &mut reply)?),
            _ => {}
        }
        if let Some(point) = self.answer(operation, request)? {
            reply.ensure(&["Portaal_Content"]).children.push(point);
        }
        Ok((reply, files))
    }

    pub(crate) fn queued(&self) -> Vec<Queued> {
        self.queues.lock().counts()
    }

    pub(crate) fn reset(&self) {
        *self.connections.lock() = Connections::default();
        *self.queues.lock() = Queues::default();
        *self.files.lock() = Files::default();
        self.clock.lock().set_to = None;
        self.dossiers.forget();
    }

    /// The connection as the reply shows it, if it shows one.
    fn answer(&self, operation: &Operation, request: &Element) -> Result<Option<Element>, Refusal> {
        let Some(point) = page_items(request).next() else { return Ok(None) };
        let change = |reason| Ok(Some(self.change(reason, point)?.to_element()));
        match (operation.name(), Header::of(request).sender.and_then(|id| id.parse().ok())) {
            ("MoveIn", _) => return change(Reason::MoveIn),
            ("ChangeOfSupplier", _) => return change(Reason::Switch),
            ("MoveOut", _) => return change(Reason::MoveOut),
            ("EndOfSupply", _) => return change(Reason::EndOfSupply),
            ("MasterData", _) => return self.master_data(point).map(Some),
            ("ChangeOfSupplierBatch", Some(sender)) => self.switch_all(&sender, request),
            ("MeterReadingExchangeNotification", Some(sender)) => {
                self.pass_on(&sender, request, "MeterReadingExchangeRequest");
            }
            ("MeterReadingRejectionNotification", Some(sender)) => {
                self.pass_on(&sender, request, "MeterReadingRejectionRequest");
            }
            ("P4CollectedDataBatchRequest", Some(sender)) => self.query_meters(&sender, request),
            _ => {}
        }
        Ok(None)
    }

    fn with_connection<T>(
        &self,
        item: &Element,
        visit: impl FnOnce(&mut Connection) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (ean, product) = (fields::ean(item)?, fields::product(item));
        visit(self.connections.lock().find(self.register.as_deref(), ean, product)?)
    }

    fn queue(&self, address: Address, item: Item) {
        self.queues.lock().push(address, item);
    }
}

impl Refusal {
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::UnknownConnection => "201",
            Self::UnknownSupplier => "204",
            Self::WrongPeriod => "210",
            Self::Crossing => "227",
            Self::UnknownGridOperator => "230",
            Self::NotTheSupplier => "237",
            Self::NoSmartMeter => "007",
            Self::FutureDate => "010",
            Self::UnknownFile => "404",
        }
    }

    /// On P4 a grid operator answers, and it knows only its own connections.
    fn p4_code(self) -> &'static str {
        match self {
            Self::UnknownConnection | Self::UnknownGridOperator => "006",
            Self::NotTheSupplier => "008",
            other => other.code(),
        }
    }
}
