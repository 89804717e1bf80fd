//! The business header: the first child of every message, in that message's own namespace.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Element, Party, Shape};

/// The header's local name.
pub const HEADER: &str = "EDSNBusinessDocumentHeader";

/// The lower-case UUID by which the hub recognises a request that it has seen before.
/// The default is the nil UUID, a placeholder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MessageId(Uuid);

impl MessageId {
    /// A new ID. They rise with time, which keeps an index of them compact.
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }
}

impl From<Uuid> for MessageId {
    fn from(uuid: Uuid) -> Self {
        Self(uuid)
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A message's header fields as they were written. An empty one counts as absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header<'a> {
    pub message_id: Option<&'a str>,
    pub correlation_id: Option<&'a str>,
    pub created: Option<&'a str>,
    pub sender: Option<&'a str>,
    pub sender_role: Option<&'a str>,
    pub receiver: Option<&'a str>,
}

impl<'a> Header<'a> {
    /// Reads the header of a body element.
    pub fn of(message: &'a Element) -> Self {
        let Some(header) = message.child(HEADER) else { return Self::default() };
        Self {
            message_id: header.text_at(&["MessageID"]),
            correlation_id: header.text_at(&["CorrelationID"]),
            created: header.text_at(&["CreationTimestamp"]),
            sender: header.text_at(&["Source", "SenderID"]),
            sender_role: header.text_at(&["Source", "ContactTypeIdentifier"]),
            receiver: header.text_at(&["Destination", "Receiver", "ReceiverID"]),
        }
    }
}

/// The header fields that a sender sets.
#[derive(Clone, Copy, Debug)]
pub struct Stamp<'a> {
    pub message_id: MessageId,
    pub created: Timestamp,
    pub sender: &'a Party,
    /// `None` keeps the message's own receiver; without one, that is the hub.
    pub receiver: Option<&'a Party>,
    /// `None` keeps the message's own CorrelationID, if it has one.
    pub correlation_id: Option<&'a str>,
}

impl<'a> Stamp<'a> {
    /// A new MessageID, made now.
    pub fn new(sender: &'a Party) -> Self {
        Self {
            message_id: MessageId::generate(),
            created: Timestamp::now(),
            sender,
            receiver: None,
            correlation_id: None,
        }
    }

    /// Writes the header in the namespace and order of `shape`, keeping its other fields.
    pub fn apply(self, shape: Shape, message: &mut Element) {
        let Some(header_shape) = shape.child(HEADER) else { return };
        let mut header = message.remove(HEADER).unwrap_or_else(|| header_shape.empty());
        header_shape.arrange(&mut header);
        header.ensure(&["MessageID"]).text = self.message_id.to_string();
        header.ensure(&["CreationTimestamp"]).text = self.created.strftime("%FT%TZ").to_string();
        write_party(header.ensure(&["Source"]), "SenderID", self.sender);
        if self.receiver.is_some() || header.at(&["Destination", "Receiver"]).is_none() {
            let receiver = self.receiver.cloned().unwrap_or_else(Party::hub);
            write_party(header.ensure(&["Destination", "Receiver"]), "ReceiverID", &receiver);
        }
        if let Some(correlation_id) = self.correlation_id {
            header.ensure(&["CorrelationID"]).text = correlation_id.to_owned();
        }
        header_shape.arrange(&mut header);
        message.children.insert(0, header);
    }
}

fn write_party(element: &mut Element, id_field: &str, party: &Party) {
    element.children.clear();
    element.ensure(&["Authority"]).text = "EAN.UCC".into();
    element.ensure(&["ContactTypeIdentifier"]).text = party.role.to_string();
    element.ensure(&[id_field]).text = party.id.to_string();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Catalogue;

    #[test]
    fn a_given_header_is_moved_ordered_and_kept() {
        let operation = Catalogue::bundled().operation("MoveIn", None).unwrap();
        let mut message = operation.request().sample();
        message.remove(HEADER);
        let given =
            format!("<{HEADER} xmlns='urn:other'><MessageID>old</MessageID><DocumentID>d</DocumentID></{HEADER}>");
        message.children.push(Element::parse(given.as_bytes()).unwrap());
        let sender = Party::example();
        let stamp = Stamp { created: "2026-03-01T09:30:00.75Z".parse().unwrap(), ..Stamp::new(&sender) };

        stamp.apply(operation.request(), &mut message);

        assert_eq!(operation.request().validate(&message), []);
        assert_eq!(message.text_at(&[HEADER, "DocumentID"]), Some("d"));
        let header = Header::of(&message);
        assert_eq!(header.message_id, Some(stamp.message_id.to_string().as_str()));
        assert_eq!(header.created, Some("2026-03-01T09:30:00Z"));
        assert_eq!(header.receiver, Some("8712423010208"));
    }
}
