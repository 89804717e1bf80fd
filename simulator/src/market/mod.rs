//! The market behind the services: connections, dossiers and the queues that polls read.
//!
//! Each part has a lock of its own, held for one connection or one page. XML is made outside them.

mod batches;
mod changes;
mod clock;
mod connection;
mod connections;
mod dossiers;
mod facts;
mod fields;
mod files;
mod ids;
mod master_data;
mod polls;
mod postal;
mod queues;
mod readings;
mod register;
mod search;
mod series;
mod smart_meters;
mod subscriptions;

use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

pub(crate) use batches::Scripted;
use changes::{Cast, Reason};
use clock::Clock;
use connection::Connection;
pub use connection::Product;
use connections::Connections;
use dossiers::{Dossiers, SavedDossiers};
use edsn_schemas::{Attachment, Catalogue, Element, Header, Operation, page_items};
pub use facts::{Facts, Pending, Registered};
pub(crate) use fields::{connection as connection_in, explain, mutation_reason};
use files::Files;
pub use ids::Ean;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use parking_lot::Mutex;
pub use polls::QueueError;
pub use postal::PostalAddress;
pub use queues::Queued;
use queues::{Address, Item, Queues};
pub use register::{Register, RegisterError};
use subscriptions::Status;

/// Europe/Amsterdam as a rule, so that no time zone database is needed.
pub(crate) static AMSTERDAM: LazyLock<TimeZone> =
    LazyLock::new(|| TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").expect("the rule is valid"));

pub(crate) struct Market {
    catalogue: Arc<Catalogue>,
    page_size: usize,
    frozen_at: Option<Timestamp>,
    clock: Mutex<Clock>,
    register: Option<Arc<Register>>,
    /// Taken first where several locks are held.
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
#[derive(Clone, Copy, Debug)]
pub(crate) enum Refusal {
    Incomplete,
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

    /// Queues what the days up to `now` bring. Nothing is queued twice, also when the clock has been set back.
    pub(crate) fn set_clock(&self, now: Timestamp) {
        let mut connections = self.connections.lock();
        let was_running = self.clock.lock().set_to.replace(now).is_none();
        if was_running {
            connections.subscriptions.begin_by(self.today());
        }
        self.follow_agenda(&mut connections);
        self.serve_subscriptions(&mut connections);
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

    fn register(&self) -> Option<&Register> {
        self.register.as_deref()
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
        scripted: &Scripted,
    ) -> Result<(Element, Vec<Attachment>), Refusal> {
        if operation.is_poll() {
            return Ok((self.page(operation, request), Vec::new()));
        }
        let mut reply = operation.reply().empty();
        let mut files = Vec::new();
        match operation.name() {
            "FileUploadNotification" => self.files.lock().upload(request, attached, self.now(), &mut reply),
            "FileListQuery" => self.files.lock().list(request, &mut reply),
            "FileDownloadRequest" => files.push(self.files.lock().download(request, self.now(), &mut reply)?),
            "StartSubscriptionRequest" => self.subscribe(request)?.write(&mut reply),
            "StopSubscriptionRequest" => self.unsubscribe(request)?.write(&mut reply),
            _ => {}
        }
        if let Some(point) = self.answer(operation, request, scripted)? {
            reply.ensure(&["Portaal_Content"]).children.push(point);
        }
        Ok((reply, files))
    }

    pub(crate) fn queued(&self) -> Vec<Queued> {
        self.queues.lock().counts()
    }

    pub(crate) fn reset(&self) {
        let mut connections = self.connections.lock();
        *connections = Connections::default();
        *self.queues.lock() = Queues::default();
        *self.files.lock() = Files::default();
        self.clock.lock().set_to = None;
        self.dossiers.forget();
    }

    /// The connection as the reply shows it, if it shows one.
    fn answer(
        &self,
        operation: &Operation,
        request: &Element,
        scripted: &Scripted,
    ) -> Result<Option<Element>, Refusal> {
        let Some(point) = page_items(request).next() else { return Ok(None) };
        if let Some(reason) = Reason::of(operation.name()) {
            return Ok(Some(self.change(reason, point)?.to_element(operation.name())));
        }
        match (operation.name(), Header::of(request).sender.and_then(|id| id.parse().ok())) {
            ("MasterData", _) => return self.master_data(point).map(Some),
            ("GetMeteringPoint", _) => return self.look_up(point).map(Some),
            ("SearchMeteringPoints", _) => return self.search(point).map(Some),
            (
                "GetHistoricalSmartMeterReadingSeriesRequestEnvelope" | "GetHistoricalSmartMeterReadingSeriesRequest",
                _,
            ) => return self.history(request).map(Some),
            ("MeterReadingExchangeNotification", Some(sender)) => {
                self.pass_on(&sender, request, "MeterReadingExchangeRequest");
            }
            ("MeterReadingRejectionNotification", Some(sender)) => {
                self.pass_on(&sender, request, "MeterReadingRejectionRequest");
            }
            ("P4CollectedDataBatchRequest", Some(sender)) => self.query_meters(&sender, request, scripted),
            (_, Some(sender)) if operation.is_batch() => self.process_batch(&sender, operation, request, scripted),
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
        visit(self.connections.lock().find(self.register(), ean, product)?)
    }

    fn queue(&self, address: Address, item: Item) {
        self.queues.lock().push(address, item);
    }
}

impl Refusal {
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Incomplete => "200",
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

    /// The reply of an operation that has no rejections.
    pub(crate) fn without_code(self, operation: &Operation) -> Element {
        let mut reply = operation.reply().empty();
        if operation.reply().child("Subscription").is_some() {
            Status::of(self).write(&mut reply);
        }
        reply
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
