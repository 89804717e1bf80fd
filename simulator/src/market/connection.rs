//! One connection, and who supplies it on which day.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Refusal;
use super::changes::Reason;
use super::ids::Company;
use super::postal::PostalAddress;

const MAX_DATED: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Connection {
    /// `None` until a request names one.
    pub grid_operator: Option<Company>,
    pub product: Product,
    pub smart_meter: bool,
    /// A test has given its facts, so it is never forgotten.
    pub is_kept: bool,
    /// What holds before its first dated change.
    terms: Terms,
    last_change: Option<(Reason, Date)>,
    /// Most connections have none.
    details: Option<Box<Details>>,
}

/// What a connection carries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, strum::Display, strum::EnumString, Serialize)]
pub enum Product {
    #[default]
    #[serde(rename = "ELK", alias = "elk")]
    #[strum(serialize = "ELK")]
    Electricity,
    #[serde(rename = "GAS", alias = "gas")]
    #[strum(serialize = "GAS")]
    Gas,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Terms {
    pub supply: Supply,
    pub balance_responsible: Option<Company>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Supply {
    /// No request has implied anything yet.
    #[default]
    Undecided,
    By(Company),
    EndedBy(Company),
    Vacant,
}

/// A change, with the terms that hold from its date.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Dated {
    pub date: Date,
    pub reason: Reason,
    pub dossier: u64,
    pub terms: Terms,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Details {
    address: Option<PostalAddress>,
    /// The changes made since the clock was set, by date and then by arrival.
    dated: Vec<Dated>,
}

impl Connection {
    pub(super) fn new(product: Product, terms: Terms) -> Self {
        Self {
            grid_operator: None,
            product,
            smart_meter: true,
            is_kept: false,
            terms,
            last_change: None,
            details: None,
        }
    }

    pub(super) fn address(&self) -> Option<&PostalAddress> {
        self.details.as_ref()?.address.as_ref()
    }

    pub(super) fn set_address(&mut self, address: Option<PostalAddress>) {
        if address.as_ref() != self.address() {
            self.details.get_or_insert_default().address = address;
        }
    }

    pub(super) fn dated(&self) -> &[Dated] {
        self.details.as_ref().map_or(&[], |details| &details.dated)
    }

    pub(super) fn until(&self, day: Date) -> &[Dated] {
        &self.dated()[..self.dated().partition_point(|change| change.date <= day)]
    }

    pub(super) fn after(&self, day: Date) -> &[Dated] {
        &self.dated()[self.until(day).len()..]
    }

    pub(super) fn terms_on(&self, day: Date) -> Terms {
        self.until(day).last().map_or(self.terms, |change| change.terms)
    }

    /// Whether `party` supplies it, or is going to.
    pub(super) fn is_held_by(&self, party: Company, today: Date) -> bool {
        let coming = self.after(today).iter().map(|change| change.terms);
        coming.chain([self.terms_on(today)]).any(|terms| terms.supplier() == Some(party))
    }

    /// The first grid operator that a request names for a made-up connection is the right one.
    pub(super) fn check_grid_operator(&mut self, named: Company) -> Result<(), Refusal> {
        if *self.grid_operator.get_or_insert(named) == named { Ok(()) } else { Err(Refusal::UnknownGridOperator) }
    }

    /// Makes `party` the supplier, unless that has been decided.
    pub(super) fn presume_supplier(&mut self, party: Company) {
        if self.terms.supply == Supply::Undecided {
            self.terms.supply = Supply::By(party);
        }
    }

    /// Where an end of supply took effect at once, the days before it cannot be told from those after it.
    pub(super) fn may_read(&self, party: Company, day: Date) -> bool {
        self.terms_on(day).supplier() == Some(party)
            || (self.until(day).is_empty() && self.terms.supply == Supply::EndedBy(party))
    }

    /// Whether a change of this kind and date has been taken.
    pub(super) fn has_change(&self, reason: Reason, date: Date) -> bool {
        self.last_change == Some((reason, date))
            || self.dated().iter().any(|change| (change.reason, change.date) == (reason, date))
    }

    pub(super) fn has_room(&self, today: Date) -> bool {
        self.after(today).len() < MAX_DATED
    }

    pub(super) fn change_at_once(&mut self, change: Dated) {
        (self.terms, self.last_change) = (change.terms, Some((change.reason, change.date)));
    }

    pub(super) fn change_on_its_date(&mut self, change: Dated) {
        let place = self.until(change.date).len();
        let dated = &mut self.details.get_or_insert_default().dated;
        dated.reserve_exact(1);
        dated.insert(place, change);
        if dated.len() > MAX_DATED {
            let oldest = dated.remove(0);
            self.change_at_once(oldest);
        }
        self.drop_lapsed();
    }

    /// Replaces the terms that hold today, for as long as they have held.
    pub(super) fn correct(&mut self, today: Date, terms: Terms) {
        match self.until(today).len().checked_sub(1).zip(self.details.as_mut()) {
            Some((last, details)) => details.dated[last].terms = terms,
            None => self.terms = terms,
        }
        self.drop_lapsed();
    }

    /// A party cannot end or change a supply that it will have lost by then.
    fn drop_lapsed(&mut self) {
        let Some(details) = &mut self.details else { return };
        let mut before = self.terms;
        details.dated.retain(|change| {
            let lapses = match change.terms.supply {
                Supply::EndedBy(party) => !before.may_be_ended_by(party),
                supply => change.reason == Reason::BalanceResponsible && supply != before.supply,
            };
            if !lapses {
                before = change.terms;
            }
            !lapses
        });
    }
}

impl Terms {
    pub(super) fn supplier(self) -> Option<Company> {
        if let Supply::By(supplier) = self.supply { Some(supplier) } else { None }
    }

    /// The last supplier still counts, so that an end of supply can be sent again.
    pub(super) fn may_be_ended_by(self, party: Company) -> bool {
        [Supply::By(party), Supply::EndedBy(party)].contains(&self.supply)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_connection_is_small() {
        assert!(size_of::<Connection>() <= 72, "{}", size_of::<Connection>());
    }
}
