//! What the hub says. Nothing else in the simulator knows what a reply holds.

use std::sync::atomic::{AtomicU64, Ordering};

use edsn_schemas::{Element, HEADER, Header, Party, Shape, Stamp};

use super::reading::Call;

/// Makes replies from the schema and the request.
pub(super) struct Replies {
    hub: Party,
    next_dossier: AtomicU64,
}

impl Replies {
    pub(super) fn new() -> Self {
        // A random start keeps a restarted simulator from reusing the dossiers in a client's store.
        Self { hub: Party::hub(), next_dossier: AtomicU64::new(fastrand::u64(100_000_000..900_000_000)) }
    }

    /// The reply to a request that takes effect. A poll's page is empty, since no item is required.
    pub(super) fn accept(&self, call: &Call) -> Element {
        let shape = call.operation.reply();
        self.complete(call, shape.empty())
    }

    /// A rejection in the operation's own shape, if it has one.
    pub(super) fn reject(&self, call: &Call, code: &str) -> Option<Element> {
        let shape = call.operation.reply();
        let path = shape.path_to("RejectionCode")?;
        let mut reply = shape.empty();
        let reason = reply.ensure(&path[..path.len() - 1]);
        reason.ensure(&["RejectionCode"]).text = code.to_owned();
        reason.ensure(&["RejectionText"]).text = rejection_text(code).to_owned();
        Some(self.complete(call, reply))
    }

    fn complete(&self, call: &Call, mut reply: Element) -> Element {
        let shape = call.operation.reply();
        let header = Header::of(&call.message);
        let example = Party::example();
        let sender = Party {
            id: header.sender.and_then(|id| id.parse().ok()).unwrap_or(example.id),
            role: header.sender_role.and_then(|role| role.to_owned().try_into().ok()).unwrap_or(example.role),
        };
        Stamp { receiver: Some(&sender), ..Stamp::new(&self.hub) }.apply(shape, &mut reply);
        let mut reply = shape.complete(reply, &call.message);
        self.describe_mutation(call, shape, &mut reply, false);
        reply
    }

    /// Fills in the reason and the dossier, which the request does not hold.
    fn describe_mutation(&self, call: &Call, shape: Shape, element: &mut Element, rejected: bool) {
        let rejected = rejected || element.name.ends_with("_Rejection");
        for child in element.children.iter_mut().filter(|child| child.name != HEADER) {
            let Some(child_shape) = shape.child(&child.name) else { continue };
            match (child.name.as_str(), mutation_reason(call.operation.name())) {
                ("MutationReason", Some(reason)) => child.text = reason.to_owned(),
                _ => self.describe_mutation(call, child_shape, child, rejected),
            }
        }
        if !rejected && shape.child("Dossier").is_some() {
            // A request about an existing dossier is answered about that one.
            let given = call.message.find("Dossier").and_then(|dossier| dossier.text_at(&["ID"]));
            let fresh = || self.next_dossier.fetch_add(1, Ordering::Relaxed).to_string();
            element.ensure(&["Dossier", "ID"]).text = given.map_or_else(fresh, str::to_owned);
            shape.arrange(element);
        }
    }
}

fn mutation_reason(operation: &str) -> Option<&'static str> {
    Some(match operation.trim_end_matches("Batch") {
        "MoveIn" => "MOVEIN",
        "MoveOut" => "MOVEOUT",
        "ChangeOfSupplier" => "SWITCHLV",
        "ChangeOfPV" => "SWITCHPV",
        "EndOfSupply" => "EOSUPPLY",
        "NameChange" => "NAMECHG",
        _ => return None,
    })
}

fn rejection_text(code: &str) -> &'static str {
    match code {
        "200" => "The request is incomplete",
        "201" | "006" => "Unknown connection",
        "204" => "Unknown supplier",
        "210" => "Wrong submission period",
        "227" => "Crossing message",
        "230" => "Unknown grid operator",
        "237" => "Not the current supplier",
        "007" => "No smart meter",
        "008" => "Not authorised",
        "010" => "The date is in the future",
        _ => "Rejected",
    }
}
