//! Turns a stored document into the bytes of an attempt.

use bytes::Bytes;
use edsn_schemas::{Element, HEADER, Operation, Party, Stamp, soap};

use super::client::HubClient;
use crate::error::Result;
use crate::gateway::weigh;
use crate::queue::Draw;

pub fn envelope(
    document: &[u8],
    operation: &Operation,
    client: &HubClient,
    Draw(message_id, created): Draw,
    correlation_id: Option<&str>,
) -> Result<Bytes, String> {
    let stamp = Stamp { message_id, created, sender: &client.sender, receiver: None, correlation_id };
    if client.signing.is_none()
        && let Some(message) = fill_in(document, stamp)
    {
        return Ok(soap::envelope_around(&message).into());
    }
    let mut message = Element::parse(document).map_err(|error| format!("its stored document is damaged: {error}"))?;
    stamp.apply(operation.request(), &mut message);
    let signed = client.signing.as_ref().map(|signing| weigh(usize::MAX, || signing.envelope(&message))).transpose();
    let signed = signed.map_err(|error| format!("it cannot be signed: {error}"))?;
    Ok(signed.unwrap_or_else(|| soap::envelope(&message)).into())
}

/// Spares the parse where only the placeholders change. Text has its `<` escaped, so it cannot pass for a tag.
fn fill_in(document: &[u8], stamp: Stamp) -> Option<String> {
    const NO_ID: &str = "<MessageID>00000000-0000-0000-0000-000000000000<";
    const NO_TIME: &str = "<CreationTimestamp>1970-01-01T00:00:00Z<";
    let document = str::from_utf8(document).ok().filter(|_| stamp.correlation_id.is_none())?;
    let (head, rest) = document.split_at(document.find(&["</", HEADER].concat())?);
    let Party { id, role } = stamp.sender;
    let (before, after) = head.split_once(NO_TIME)?;
    let (between, after) = after.split_once(NO_ID)?;
    // The party's EAN or role may have been corrected since.
    after.contains(&format!(">{role}</ContactTypeIdentifier><SenderID>{id}<")).then(|| {
        let time = format!("<CreationTimestamp>{:.0}<", stamp.created);
        [before, &time, between, &format!("<MessageID>{}<", stamp.message_id), after, rest].concat()
    })
}

#[cfg(test)]
mod tests {
    use edsn_schemas::Catalogue;

    use super::*;
    use crate::model::Request;
    use crate::requests::ReadOptions;

    fn stored(operation: &std::sync::Arc<Operation>) -> Element {
        let request =
            Request::of(operation.clone(), operation.request().sample(), &ReadOptions::sent_by(&Party::example()));
        Element::parse(&request.unwrap().document).unwrap()
    }

    #[test]
    fn filling_in_gives_what_a_parse_gives() {
        let (catalogue, sender) = (Catalogue::bundled(), Party::example());
        let stamp = Stamp { created: "2026-03-01T09:30:59.75Z".parse().unwrap(), ..Stamp::new(&sender) };
        for name in ["MoveIn", "ChangeOfSupplier", "GainResult", "P4CollectedDataBatchRequest"] {
            let operation = catalogue.operation(name, None).unwrap();
            let mut message = stored(&operation);
            let filled = fill_in(message.to_xml().as_bytes(), stamp);
            stamp.apply(operation.request(), &mut message);
            assert_eq!(filled, Some(message.to_xml()), "{name}");
        }
    }

    #[test]
    fn another_sender_or_a_correlation_id_needs_the_parse() {
        let document = stored(&Catalogue::bundled().operation("MoveIn", None).unwrap()).to_xml();
        let (own, hub) = (Party::example(), Party::hub());
        let other_role = Party { role: hub.role.clone(), ..own.clone() };
        let correlated = Stamp { correlation_id: Some("c"), ..Stamp::new(&own) };
        for stamp in [Stamp::new(&hub), Stamp::new(&other_role), correlated] {
            assert_eq!(fill_in(document.as_bytes(), stamp), None);
        }
    }
}
