//! Subscriptions to a smart meter's daily readings.

use std::collections::BTreeMap;

use edsn_schemas::Element;
use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::connection::Product;
use super::connections::Connections;
use super::fields::{self, put};
use super::ids::{Company, Ean};
use super::queues::{Address, Item};
use super::series::{Series, days};
use super::{Market, Refusal};

pub(super) const NEW_READINGS: &str = "GetHistoricalSmartMeterReadingSeriesDifferentialRequest";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Subscriptions {
    #[serde(with = "crate::saved::pairs")]
    by_connection: BTreeMap<Ean, Vec<Subscription>>,
    /// No subscription has readings due on this day.
    served_on: Option<Date>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Subscription {
    party: Company,
    reference: Option<Box<str>>,
    /// The first day whose reading is still to be queued.
    next: Date,
}

/// The hub's own values are not public, so these are ours.
#[derive(Clone, Copy, strum::Display)]
pub(super) enum Status {
    #[strum(serialize = "ACT")]
    Started,
    #[strum(serialize = "DBL")]
    AlreadyStarted,
    #[strum(serialize = "END")]
    Stopped,
    #[strum(serialize = "NON")]
    NotStarted,
    #[strum(serialize = "UNK")]
    UnknownConnection,
    #[strum(serialize = "NSM")]
    NoSmartMeter,
    #[strum(serialize = "AUT")]
    NotAuthorised,
}

impl Market {
    pub(super) fn subscribe(&self, request: &Element) -> Result<Status, Refusal> {
        let (ean, party) = subject(request)?;
        let mut connections = self.connections.lock();
        let today = self.today();
        self.serve_subscriptions(&mut connections);
        let connection = connections.find(self.register(), ean, Product::default())?;
        connection.presume_supplier(party);
        let connection = connection.clone();
        if !connection.is_held_by(party, today) {
            return Err(Refusal::NotTheSupplier);
        }
        if !connection.smart_meter {
            return Err(Refusal::NoSmartMeter);
        }
        let subscriptions = &mut connections.subscriptions;
        if subscriptions.parties(ean).any(|subscriber| subscriber == party) {
            return Ok(Status::AlreadyStarted);
        }
        subscriptions.retain_on(ean, |subscriber| connection.is_held_by(subscriber, today));
        let reference = fields::identifier(request, "ReferenceInformation").map(Box::from);
        let subscription = Subscription { party, reference, next: today.saturating_add(1.day()) };
        subscriptions.by_connection.entry(ean).or_default().push(subscription);
        Ok(Status::Started)
    }

    pub(super) fn unsubscribe(&self, request: &Element) -> Result<Status, Refusal> {
        let (ean, party) = subject(request)?;
        let mut connections = self.connections.lock();
        self.serve_subscriptions(&mut connections);
        connections.find(self.register(), ean, Product::default())?;
        let had_one = connections.subscriptions.parties(ean).any(|subscriber| subscriber == party);
        connections.subscriptions.retain_on(ean, |subscriber| subscriber != party);
        Ok(if had_one { Status::Stopped } else { Status::NotStarted })
    }

    /// Queues the readings of the days that have begun, and ends the subscriptions of former suppliers.
    pub(super) fn serve_subscriptions(&self, connections: &mut Connections) {
        let today = self.today();
        if connections.subscriptions.served_on.replace(today) == Some(today) {
            return;
        }
        let mut all = std::mem::take(&mut connections.subscriptions.by_connection);
        all.retain(|&ean, subscriptions| {
            let Some(connection) = connections.get(self.register(), ean) else { return false };
            subscriptions.retain_mut(|Subscription { party, reference, next }| {
                let is_due =
                    |day: &Date| connection.smart_meter && connection.terms_on(*day).supplier() == Some(*party);
                let due = Vec::from_iter(days(*next, today).filter(is_due));
                for run in due.chunk_by(|day, following| day.tomorrow().ok() == Some(*following)) {
                    let (first, last) = (run[0], run[run.len() - 1]);
                    let series = Series { ean, product: connection.product, reference: reference.clone(), first, last };
                    self.queue(Address::new(&(*party).into(), NEW_READINGS), Item::Series(series.into()));
                }
                *next = today.saturating_add(1.day()).max(*next);
                connection.is_held_by(*party, today)
            });
            !subscriptions.is_empty()
        });
        connections.subscriptions.by_connection = all;
    }
}

impl Subscriptions {
    pub(super) fn parties(&self, ean: Ean) -> impl Iterator<Item = Company> {
        self.by_connection.get(&ean).into_iter().flatten().map(|subscription| subscription.party)
    }

    pub(super) fn retain_on(&mut self, ean: Ean, stays: impl Fn(Company) -> bool) {
        let Some(subscriptions) = self.by_connection.get_mut(&ean) else { return };
        subscriptions.retain(|subscription| stays(subscription.party));
        if subscriptions.is_empty() {
            self.by_connection.remove(&ean);
        }
    }

    /// Lets those that began after this day begin on it.
    pub(super) fn begin_by(&mut self, day: Date) {
        for subscription in self.by_connection.values_mut().flatten() {
            subscription.next = subscription.next.min(day.saturating_add(1.day()));
        }
    }
}

impl Status {
    pub(super) fn of(refusal: Refusal) -> Self {
        match refusal {
            Refusal::UnknownConnection => Self::UnknownConnection,
            Refusal::NoSmartMeter => Self::NoSmartMeter,
            _ => Self::NotAuthorised,
        }
    }

    pub(super) fn write(self, reply: &mut Element) {
        put(reply, &["Subscription", "SubscriptionStatus", "Reason"], Some(self));
    }
}

fn subject(request: &Element) -> Result<(Ean, Company), Refusal> {
    let party = fields::identifier(request, "MarketParticipant").and_then(Company::read);
    Ok((fields::ean(request)?, party.ok_or(Refusal::UnknownSupplier)?))
}
