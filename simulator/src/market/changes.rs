//! Changes of parties: move-in, switch, move-out, end of supply and a change of balance responsible party.

use std::sync::Arc;

use edsn_schemas::Element;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::connection::{Connection, Dated, Product, Supply, Terms};
use super::connections::Connections;
use super::fields::{self, BALANCE_RESPONSIBLE, GRID_OPERATOR, MUTATION, PARTIES, POINT, SUPPLIER, put};
use super::ids::{Company, Ean};
use super::queues::{Address, Item};
use super::{Market, Refusal};

/// The window is far wider than the hub's, so that a stored example keeps working.
const FIRST_YEAR: i16 = 2000;
const YEARS_AHEAD: i16 = 10;
const CASTS_SHARED: usize = 1000;
const MASTER_DATA_GAIN: &str = "MasterDataGain";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, Serialize, Deserialize)]
pub(super) enum Reason {
    #[strum(serialize = "MOVEIN")]
    MoveIn,
    #[strum(serialize = "SWITCHLV")]
    Switch,
    #[strum(serialize = "MOVEOUT")]
    MoveOut,
    #[strum(serialize = "EOSUPPLY")]
    EndOfSupply,
    #[strum(serialize = "SWITCHPV")]
    BalanceResponsible,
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
    grid_operator: Option<Company>,
    /// The parties that lose the connection.
    old: Terms,
    new: Terms,
}

impl Market {
    /// Changes the register, and queues the gain and the loss.
    pub(super) fn change(&self, reason: Reason, point: &Element) -> Result<Change, Refusal> {
        let ean = fields::ean(point)?;
        let grid_operator = fields::company(point, GRID_OPERATOR).ok_or(Refusal::UnknownGridOperator)?;
        let supplier = fields::company(point, SUPPLIER)
            .filter(|supplier| self.register().is_none_or(|register| register.admits_supplier(*supplier)))
            .ok_or(Refusal::UnknownSupplier)?;
        let date = fields::text(point, "MutationDate").and_then(fields::date).ok_or(Refusal::WrongPeriod)?;

        // The lock is kept while queueing, so that a connection's gains and losses are in the register's order.
        let mut connections = self.connections.lock();
        let (today, waits) = (self.today(), self.clock().set_to.is_some());
        if !(FIRST_YEAR..=today.year() + YEARS_AHEAD).contains(&date.year()) {
            return Err(Refusal::WrongPeriod);
        }
        let connection = connections.find(self.register(), ean, Product::default())?;
        connection.check_grid_operator(grid_operator)?;
        if !connection.has_room(today) {
            return Err(Refusal::Crossing);
        }
        let (old, terms) = match reason {
            Reason::MoveIn | Reason::Switch => {
                start(connection, (reason, date), supplier, fields::company(point, BALANCE_RESPONSIBLE))?
            }
            Reason::MoveOut | Reason::EndOfSupply => end(connection, date, supplier)?,
            Reason::BalanceResponsible => {
                hand_over(connection, date, supplier, fields::company(point, BALANCE_RESPONSIBLE))?
            }
        };
        let was_own = connection.terms_on(date).supplier() == Some(supplier);
        let dated = Dated { date, reason, dossier: self.dossiers.open(), terms };
        if waits {
            connection.change_on_its_date(dated);
        } else {
            connection.change_at_once(dated);
        }

        let plain = self.record(ean, connection, old, dated);
        // A reference is its sender's own, so the other party does not see it.
        let own = Change { reference: fields::text(point, "ExternalReference").map(Box::from), ..plain.clone() };
        if reason == Reason::BalanceResponsible {
            self.tell(Some(supplier), "UpdateResult", &own);
            return Ok(own);
        }
        self.tell(terms.supplier(), "GainResult", &own);
        self.tell(old.supplier(), "LossResult", if old.supplier() == Some(supplier) { &own } else { &plain });
        if terms.supplier().is_some() {
            // It has come before a change that was known, which now takes the connection from this supplier.
            if let Some(&next) = connection.after(date).first()
                && next.terms.supplier().is_some_and(|later| later != supplier && !was_own)
            {
                self.tell(Some(supplier), "LossResult", &self.record(ean, connection, terms, next));
            }
            if waits && date > today {
                connections.agenda.insert((date, dated.dossier, ean));
            } else {
                self.tell(Some(supplier), MASTER_DATA_GAIN, &plain);
            }
        }
        Ok(own)
    }

    /// Queues the master data of the gains whose day has come.
    pub(super) fn follow_agenda(&self, connections: &mut Connections) {
        let today = self.today();
        while let Some(&(_, dossier, ean)) = connections.agenda.first().filter(|(date, ..)| *date <= today) {
            connections.agenda.pop_first();
            if let Some(connection) = connections.get(self.register(), ean)
                && let Some(&dated) = connection.dated().iter().find(|change| change.dossier == dossier)
            {
                let change = self.record(ean, connection, Terms::default(), dated);
                self.tell(dated.terms.supplier(), MASTER_DATA_GAIN, &change);
            }
        }
    }

    fn record(&self, ean: Ean, connection: &Connection, old: Terms, dated: Dated) -> Change {
        let Dated { date, reason, dossier, terms } = dated;
        let cast = self.share(Cast { grid_operator: connection.grid_operator, old, new: terms });
        Change { ean, product: connection.product, reason, date, dossier, reference: None, cast }
    }

    fn tell(&self, party: Option<Company>, poll: &str, change: &Change) {
        if let Some(party) = party {
            self.queue(Address::new(&party.into(), poll), Item::Change(change.clone()));
        }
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
}

impl Reason {
    pub(super) fn of(operation: &str) -> Option<Self> {
        Some(match operation {
            "MoveIn" => Self::MoveIn,
            "ChangeOfSupplier" => Self::Switch,
            "MoveOut" => Self::MoveOut,
            "EndOfSupply" => Self::EndOfSupply,
            "ChangeOfPV" => Self::BalanceResponsible,
            _ => return None,
        })
    }
}

impl Change {
    /// As the reply of this operation shows it.
    pub(super) fn to_element(&self, operation: &str) -> Element {
        let Cast { grid_operator, old, new } = &*self.cast;
        let mut point = Element::new("", POINT);
        put(&mut point, &["EANID"], Some(self.ean));
        put(&mut point, &["ProductType"], Some(self.product));
        put(&mut point, &[GRID_OPERATOR, "ID"], *grid_operator);
        for (role, party) in [
            (SUPPLIER, new.supplier()),
            (BALANCE_RESPONSIBLE, new.balance_responsible),
            ("OldBalanceSupplier_Company", old.supplier()),
            ("OldBalanceResponsibleParty_Company", old.balance_responsible),
        ] {
            put(&mut point, &[PARTIES, role, "ID"], party);
        }
        if operation == MASTER_DATA_GAIN {
            self.product.write_profile(&mut point);
        }
        let mutation = point.ensure(&[MUTATION]);
        put(mutation, &["ExternalReference"], self.reference.as_ref());
        put(mutation, &["MutationDate"], Some(self.date));
        put(mutation, &["MutationReason"], Some(self.reason));
        put(mutation, &["Dossier", "ID"], Some(self.dossier));
        point
    }
}

/// Returns the terms that are lost and the new ones.
fn start(
    connection: &mut Connection,
    (reason, date): (Reason, Date),
    supplier: Company,
    balance_responsible: Option<Company>,
) -> Result<(Terms, Terms), Refusal> {
    let [rival, other] = Company::OF_SAMPLES;
    connection.presume_supplier(if rival == supplier { other } else { rival });
    let before = connection.terms_on(date);
    let is_own = before.supplier() == Some(supplier);
    if !is_own && connection.has_change(reason, date) {
        return Err(Refusal::Crossing);
    }
    Ok((if is_own { Terms::default() } else { before }, Terms { supply: Supply::By(supplier), balance_responsible }))
}

fn end(connection: &mut Connection, date: Date, supplier: Company) -> Result<(Terms, Terms), Refusal> {
    connection.presume_supplier(supplier);
    let before = connection.terms_on(date);
    if !before.may_be_ended_by(supplier) {
        return Err(Refusal::NotTheSupplier);
    }
    let after = Terms { supply: Supply::EndedBy(supplier), balance_responsible: None };
    Ok((Terms { supply: Supply::By(supplier), ..before }, after))
}

fn hand_over(
    connection: &mut Connection,
    date: Date,
    supplier: Company,
    balance_responsible: Option<Company>,
) -> Result<(Terms, Terms), Refusal> {
    connection.presume_supplier(supplier);
    let before = connection.terms_on(date);
    if before.supplier() != Some(supplier) {
        return Err(Refusal::NotTheSupplier);
    }
    Ok((before, Terms { balance_responsible, ..before }))
}
