//! The register as requests and tests have changed it.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Bound;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Refusal;
use super::connection::{Connection, Product, Terms};
use super::ids::Ean;
use super::postal::{Index, PostalAddress};
use super::register::Register;
use super::subscriptions::Subscriptions;

const MAX_MADE_UP: usize = 500_000;
const MAX_KEPT: usize = 500_000;

/// What it lacks is as the market's file has it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Connections {
    used: HashMap<Ean, Connection>,
    in_order: BTreeSet<Ean>,
    addresses: Index,
    made_up: VecDeque<Ean>,
    kept: usize,
    /// A test has given an address, so a search makes up no others.
    pub has_given_addresses: bool,
    /// The date and dossier of each gain whose master data is still to be queued.
    pub agenda: BTreeSet<(Date, u64, Ean)>,
    pub subscriptions: Subscriptions,
}

impl Connections {
    pub(super) fn get<'a>(&'a self, register: Option<&'a Register>, ean: Ean) -> Option<&'a Connection> {
        self.used.get(&ean).or_else(|| register?.connections.get(&ean))
    }

    /// Without a register, a connection is made up when it is first named.
    pub(super) fn find(
        &mut self,
        register: Option<&Register>,
        ean: Ean,
        product: Product,
    ) -> Result<&mut Connection, Refusal> {
        if !self.used.contains_key(&ean) {
            let connection = match register {
                Some(register) => register.connections.get(&ean).ok_or(Refusal::UnknownConnection)?.clone(),
                None => {
                    self.make_room();
                    self.made_up.push_back(ean);
                    Connection::new(product, Terms::default())
                }
            };
            self.in_order.insert(ean);
            self.used.insert(ean, connection);
        }
        self.used.get_mut(&ean).ok_or(Refusal::UnknownConnection)
    }

    /// Adds or replaces a connection for good.
    pub(super) fn keep(&mut self, ean: Ean, mut connection: Connection) -> Result<(), String> {
        if !std::mem::replace(&mut connection.is_kept, true) {
            if self.kept == MAX_KEPT {
                return Err(format!("the register takes {MAX_KEPT} connections this way; reset it first"));
            }
            self.kept += 1;
        }
        self.addresses.remove(ean, self.used.get(&ean).and_then(Connection::address));
        self.addresses.add(ean, connection.address());
        self.in_order.insert(ean);
        self.used.insert(ean, connection);
        Ok(())
    }

    /// Gives an address to a made-up connection that has none.
    pub(super) fn presume_address(&mut self, ean: Ean, address: &PostalAddress) {
        if let Some(connection) = self.used.get_mut(&ean).filter(|connection| connection.address().is_none()) {
            connection.set_address(Some(address.clone()));
            self.addresses.add(ean, Some(address));
        }
    }

    /// The connections that are there, or were when the market started.
    pub(super) fn near(&self, register: Option<&Register>, key: &str) -> BTreeSet<Ean> {
        self.addresses.at(key).chain(register.into_iter().flat_map(|register| register.addresses.at(key))).collect()
    }

    /// The first `limit`, in order.
    pub(super) fn after(&self, register: Option<&Register>, after: Option<Ean>, limit: usize) -> Vec<Ean> {
        let range = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let listed = register.into_iter().flat_map(|register| register.connections.range(range)).map(|(ean, _)| ean);
        let both: BTreeSet<_> = self.in_order.range(range).take(limit).chain(listed.take(limit)).copied().collect();
        both.into_iter().take(limit).collect()
    }

    fn make_room(&mut self) {
        if self.made_up.len() >= MAX_MADE_UP
            && let Some(ean) = self.made_up.pop_front()
            && self.used.get(&ean).is_some_and(|oldest| !oldest.is_kept)
            && let Some(oldest) = self.used.remove(&ean)
        {
            self.in_order.remove(&ean);
            self.addresses.remove(ean, oldest.address());
            self.subscriptions.retain_on(ean, |_| false);
            oldest.dated().iter().for_each(|change| _ = self.agenda.remove(&(change.date, change.dossier, ean)));
        }
    }
}
