//! What the hub says. Nothing else in the simulator knows what a reply holds.

use edsn_schemas::{Attachment, Element, HEADER, Header, Party, Shape, Stamp};

use super::reading::Call;
use crate::Effect;
use crate::market::{Market, Scripted, connection_in, explain, mutation_reason};

/// Makes replies from the market's answer, the schema and the request.
pub(super) struct Replies {
    hub: Party,
    pub market: Market,
}

impl Replies {
    pub(super) fn new(market: Market) -> Self {
        Self { hub: Party::hub(), market }
    }

    /// Lets the market process a request. One that it rejects has no effect.
    pub(super) fn accept(&self, call: &Call, scripted: &Scripted) -> (Effect, Element, Vec<Attachment>) {
        match self.market.process(&call.operation, &call.message, &call.attachments, scripted) {
            Ok((reply, files)) => {
                let mut reply = self.complete(call, reply);
                Attachment::list(&files, call.operation.reply(), &mut reply);
                (Effect::TookEffect, reply, files)
            }
            Err(refusal) => {
                let plain = || self.complete(call, refusal.without_code(&call.operation));
                (Effect::None, self.reject(call, refusal.code()).unwrap_or_else(plain), Vec::new())
            }
        }
    }

    /// A rejection in the operation's own shape, if it has one.
    pub(super) fn reject(&self, call: &Call, code: &str) -> Option<Element> {
        let shape = call.operation.reply();
        let path = shape.path_to("RejectionCode")?;
        let mut reply = shape.empty();
        explain(reply.ensure(&path[..path.len() - 1]), code);
        Some(self.complete(call, reply))
    }

    fn complete(&self, call: &Call, reply: Element) -> Element {
        let shape = call.operation.reply();
        let header = Header::of(&call.message);
        let example = Party::example();
        let sender = Party {
            id: header.sender.and_then(|id| id.parse().ok()).unwrap_or(example.id),
            role: header.sender_role.and_then(|role| role.to_owned().try_into().ok()).unwrap_or(example.role),
        };
        let has_dossier = reply.find("Dossier").is_some();
        let (now, names_connection) = (self.market.now(), connection_in(&reply).is_some());
        let mut reply = shape.complete_at(reply, &call.message, now);
        if !names_connection && let Some(asked) = connection_in(&call.message) {
            name_connection(&mut reply, asked);
        }
        if !has_dossier && !call.operation.is_poll() {
            self.describe_mutation(call, shape, &mut reply, false);
        }
        let correlation_id = self.market.dossiers.issue(sender.id.as_str(), call.fingerprint(), &reply);
        let stamp = Stamp {
            receiver: Some(&sender),
            correlation_id: correlation_id.as_deref(),
            created: now,
            // From the source of chance that a state file can repeat.
            message_id: uuid::Builder::from_random_bytes(fastrand::u128(..).to_be_bytes()).into_uuid().into(),
            ..Stamp::new(&self.hub)
        };
        reply.remove(HEADER);
        stamp.apply(shape, &mut reply);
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
            let fresh = || self.market.dossiers.open().to_string();
            element.ensure(&["Dossier", "ID"]).text = given.map_or_else(fresh, str::to_owned);
            shape.arrange(element);
        }
    }
}

/// Gives the first connection of a generated reply this EAN, whatever the request called that field.
fn name_connection(element: &mut Element, ean: &str) -> bool {
    let is_point = element.name == "MarketEvaluationPoint";
    element.children.iter_mut().any(|child| {
        let is_ean = child.name == "EANID" || (is_point && child.name == "mRID");
        if is_ean {
            ean.clone_into(&mut child.text);
        }
        is_ean || name_connection(child, ean)
    })
}
