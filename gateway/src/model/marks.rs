//! The values by which a message says what it is about and which process it belongs to.

use edsn_schemas::{Element, Header, Rejection, Service};
use serde::{Deserialize, Serialize};

use super::digest::digest;
use super::id::Name;
use super::lane::{Lane, Target};
use super::task::Subject;

/// A longer key is stored as its digest, to fit in an index.
const MAX_KEY_BYTES: usize = 300;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Marks {
    pub dossiers: Vec<String>,
    /// Each connection's EAN, and its reference if it has one.
    pub connections: Vec<(String, Option<String>)>,
    pub correlation_id: Option<String>,
}

/// One connection of a request with many, or one item of a page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub marks: Marks,
    /// P4's day and kind of reading, which a result repeats.
    pub query: String,
    pub rejections: Vec<Rejection>,
    /// For a result, a digest of all that it says.
    #[serde(skip)]
    pub content: String,
}

/// What a result and a connection say about their day, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    OneDated,
    Undated,
    SameDay,
}

impl Item {
    pub fn of(item: &Element) -> Self {
        let query = ["QueryReason", "QueryDate"].map(|name| item.text_at(&[name]).unwrap_or_default()).concat();
        Self { marks: Marks::of(item), query, rejections: Rejection::all_in(item), content: String::new() }
    }

    pub fn of_result(item: &Element) -> Self {
        let values = item.descendants().flat_map(|element| [&*element.name, "<", element.text.trim(), "<"]);
        Self { content: digest(values.collect::<String>().as_bytes()), ..Self::of(item) }
    }

    /// How well it answers a connection with the same topic and this query. P4 may leave out the day on either side.
    pub fn fit(&self, asked: &str) -> Option<Fit> {
        fn parts(query: &str) -> (&str, &str) {
            let (reason, date) =
                query.split_at(query.find(|letter: char| letter.is_ascii_digit()).unwrap_or(query.len()));
            // A date may have a zone.
            (reason, date.get(..10).unwrap_or(date))
        }
        match (parts(&self.query), parts(asked)) {
            ((own, _), (other, _)) if own != other && !own.is_empty() => None,
            ((_, ""), (_, "")) => Some(Fit::Undated),
            ((_, ""), _) | (_, (_, "")) => Some(Fit::OneDated),
            ((_, own), (_, other)) => (own == other).then_some(Fit::SameDay),
        }
    }

    /// What a request's item and its result have in common. Smart meters' results answer no request to the register.
    pub fn topic(&self, lane: &Lane) -> Option<String> {
        let (ean, reference) = self.marks.connections.first().filter(|_| !Service::is_after_p4(&lane.service))?;
        Some(scoped_key(lane.target, &lane.party, &format!("{} {ean} {}", lane.service == "P4", reference.as_ref()?)))
    }
}

impl Marks {
    pub fn of(message: &Element) -> Self {
        let correlation_id = Header::of(message).correlation_id.map(str::to_owned);
        let mut marks = Self { correlation_id, ..Self::default() };
        for element in message.descendants() {
            if element.name == "Dossier" {
                marks.dossiers.extend(element.text_at(&["ID"]).map(str::to_owned));
            }
            if let Some(ean) = element.text_at(&["EANID"]) {
                let reference = element.find("ExternalReference").and_then(|reference| reference.text_at(&[]));
                marks.connections.push((ean.to_owned(), reference.map(str::to_owned)));
            } else if let Some(ean) = element.text_at(&["MarketEvaluationPoint", "mRID"]) {
                let reference = element.text_at(&["ReferenceInformation", "mRID"]);
                marks.connections.push((ean.to_owned(), reference.map(str::to_owned)));
            }
        }
        // A request for history has its reference beside its connection.
        if let [(_, reference @ None)] = &mut marks.connections[..] {
            *reference = message.text_at(&["Portaal_Content", "Query", "ExternalReference"]).map(str::to_owned);
        }
        marks
    }

    /// The keys of its process within `lane`'s party, the most telling first.
    pub fn keys(&self, lane: &Lane, name: Option<&Name>) -> Vec<String> {
        let name = name.map(|name| format!("name {name}"));
        let dossiers = self.dossiers.iter().map(|dossier| dossier_name(dossier));
        let references = self
            .connections
            .iter()
            .filter_map(|(ean, reference)| Some(format!("reference {ean} {}", reference.as_ref()?)));
        let correlation = self.correlation_id.iter().map(|id| format!("correlation {id}"));
        name.into_iter()
            .chain(dossiers)
            .chain(references)
            .chain(correlation)
            .map(|key| scoped_key(lane.target, &lane.party, &key))
            .collect()
    }

    /// What a search finds it by, besides its CorrelationID.
    pub fn terms(&self) -> impl Iterator<Item = &String> {
        let connections = self.connections.iter().flat_map(|(ean, reference)| [ean].into_iter().chain(reference));
        self.dossiers.iter().chain(connections)
    }

    pub fn subject(&self) -> Subject {
        let (ean, reference) = self.connections.first().cloned().unzip();
        Subject { ean, reference: reference.flatten(), dossier: self.dossiers.first().cloned() }
    }
}

/// The key of a dossier's process.
pub fn dossier_key(lane: &Lane, dossier: &str) -> String {
    scoped_key(lane.target, &lane.party, &dossier_name(dossier))
}

fn dossier_name(dossier: &str) -> String {
    format!("dossier {dossier}")
}

/// Under this name a caller's key goes on preventing a double, once its work has been erased.
pub fn erased_key(key: &str) -> String {
    format!("erased {}", digest(key.as_bytes()))
}

pub fn scoped_key(target: Target, party: &Name, key: &str) -> String {
    if key.len() > MAX_KEY_BYTES { target.scoped(party, &digest(key.as_bytes())) } else { target.scoped(party, key) }
}
