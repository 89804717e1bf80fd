//! Supply that starts and ends: move-in, switch, move-out and end of supply.

use std::sync::Arc;

use edsn_schemas::{Element, Party, PartyId, page_items};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::fields::{self, BALANCE_RESPONSIBLE, GRID_OPERATOR, MUTATION, PARTIES, POINT, SUPPLIER, put};
use super::queues::{Address, Item};
use super::register::{Connection, Ean, Product, Supply};
use super::{Market, Refusal};

/// The window is far wider than the hub's, so that a stored example keeps working.
const FIRST_YEAR: i16 = 2000;
const YEARS_AHEAD: i16 = 10;
const CASTS_SHARED: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
pub(super) enum Reason {
    #[strum(serialize = "MOVEIN")]
    MoveIn,
    #[strum(serialize = "SWITCHLV")]
    Switch,
    #[strum(serialize = "MOVEOUT")]
    MoveOut,
    #[strum(serialize = "EOSUPPLY")]
    EndOfSupply,
}

/// A change that the register has taken. Very many may wait in the queues, so it is small.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Change {
    ean: Ean,
    product: Product,
    reason: Reason,
    date: Date,
    dossier: u64,
    reference: Option<Box<str>>,
    cast: Arc<Cast>,
}

/// The parties to a change. Most changes have the same.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Cast {
    grid_operator: PartyId,
    /// The supplier that the request names.
    initiator: PartyId,
    old: Parties,
    new: Parties,
}

#[derive(Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Parties {
    supplier: Option<PartyId>,
    balance_responsible: Option<PartyId>,
}

impl Market {
    /// Changes the register, and queues the gain and the loss.
    pub(super) fn change(&self, reason: Reason, point: &Element) -> Result<Change, Refusal> {
        let ean = fields::ean(point)?;
        let grid_operator = fields::company(point, GRID_OPERATOR).ok_or(Refusal::UnknownGridOperator)?;
        let supplier = fields::company(point, SUPPLIER)
            .filter(|supplier| self.register.as_ref().is_none_or(|register| register.admits_supplier(supplier)))
            .ok_or(Refusal::UnknownSupplier)?;
        let date = fields::text(point, "MutationDate")
            .and_then(fields::date)
            .filter(|date| (FIRST_YEAR..=self.today().year() + YEARS_AHEAD).contains(&date.year()))
            .ok_or(Refusal::WrongPeriod)?;

        // The lock is kept while queueing, so that a connection's gains and losses are in the register's order.
        let mut connections = self.connections.lock();
        let connection = connections.find(self.register.as_deref(), ean, Product::default())?;
        connection.check_grid_operator(&grid_operator)?;
        let old = match reason {
            Reason::MoveIn | Reason::Switch => {
                start(connection, (reason, date), &supplier, fields::company(point, BALANCE_RESPONSIBLE))?
            }
            Reason::MoveOut | Reason::EndOfSupply => end(connection, &supplier)?,
        };
        connection.last_change = Some((reason, date));
        let cast = Cast { grid_operator, initiator: supplier, old, new: Parties::of(connection) };
        let change = Change {
            ean,
            product: connection.product,
            reason,
            date,
            dossier: self.dossiers.open(),
            reference: fields::text(point, "ExternalReference").map(Box::from),
            cast: self.share(cast),
        };
        for (party, poll) in [(&change.cast.new.supplier, "GainResult"), (&change.cast.old.supplier, "LossResult")] {
            if let Some(party) = party {
                // A reference is its sender's own, so the other party does not see it.
                let reference = change.reference.clone().filter(|_| *party == change.cast.initiator);
                self.queue(Address::new(party, poll), Item::Change(Change { reference, ..change.clone() }));
            }
        }
        Ok(change)
    }

    fn share(&self, cast: Cast) -> Arc<Cast> {
        let mut casts = self.casts.lock();
        if casts.len() > CASTS_SHARED {
            casts.clear();
        }
        let cast = casts.get(&cast).cloned().unwrap_or_else(|| cast.into());
        casts.insert(cast.clone());
        cast
    }

    /// A batch is only acknowledged. Each connection's outcome is a gain or an item of `RejectionResult`.
    pub(super) fn switch_all(&self, sender: &PartyId, request: &Element) {
        for point in page_items(request) {
            if let Err(refusal) = self.change(Reason::Switch, point) {
                let mut point = point.clone();
                put(&mut point, &[MUTATION, "MutationReason"], Some(Reason::Switch));
                self.queue(Address::new(sender, "RejectionResult"), Item::stored(fields::rejection(point, refusal)));
            }
        }
    }
}

impl Change {
    pub(super) fn to_element(&self) -> Element {
        let Cast { grid_operator, old, new, .. } = &*self.cast;
        let mut point = Element::new("", POINT);
        put(&mut point, &["EANID"], Some(self.ean));
        put(&mut point, &["ProductType"], Some(self.product));
        put(&mut point, &[GRID_OPERATOR, "ID"], Some(grid_operator));
        for (role, party) in [
            (SUPPLIER, &new.supplier),
            (BALANCE_RESPONSIBLE, &new.balance_responsible),
            ("OldBalanceSupplier_Company", &old.supplier),
            ("OldBalanceResponsibleParty_Company", &old.balance_responsible),
        ] {
            put(&mut point, &[PARTIES, role, "ID"], party.as_ref());
        }
        let mutation = point.ensure(&[MUTATION]);
        put(mutation, &["ExternalReference"], self.reference.as_ref());
        put(mutation, &["MutationDate"], Some(self.date));
        put(mutation, &["MutationReason"], Some(self.reason));
        put(mutation, &["Dossier", "ID"], Some(self.dossier));
        point
    }
}

impl Parties {
    fn of(connection: &Connection) -> Self {
        Self { supplier: connection.supplier().cloned(), balance_responsible: connection.balance_responsible.clone() }
    }
}

/// Returns the parties that lose the connection.
fn start(
    connection: &mut Connection,
    change: (Reason, Date),
    supplier: &PartyId,
    balance_responsible: Option<PartyId>,
) -> Result<Parties, Refusal> {
    if connection.supply == Supply::Undecided {
        connection.supply = rival_of(supplier).map_or(Supply::Vacant, Supply::By);
    }
    let is_own = connection.supplier() == Some(supplier);
    if !is_own && connection.last_change == Some(change) {
        return Err(Refusal::Crossing);
    }
    let old = if is_own { Parties::default() } else { Parties::of(connection) };
    (connection.supply, connection.balance_responsible) = (Supply::By(supplier.clone()), balance_responsible);
    Ok(old)
}

fn end(connection: &mut Connection, supplier: &PartyId) -> Result<Parties, Refusal> {
    connection.check_supplier(supplier)?;
    connection.supply = Supply::EndedBy(supplier.clone());
    Ok(Parties { supplier: Some(supplier.clone()), balance_responsible: connection.balance_responsible.take() })
}

/// Who supplied a made-up connection before: the samples' old supplier, or else their new one.
fn rival_of(supplier: &PartyId) -> Option<PartyId> {
    "8719999000022".parse().into_iter().chain([Party::example().id]).find(|rival| rival != supplier)
}
