//! The rules of the business header that its schema leaves open.

use edsn_schemas::{Element, HEADER, Party, PartyId};
use jiff::Timestamp;
use uuid::Uuid;

use super::evidence::{Evidence, readable};
use super::verdict::Problem;

/// The SenderID is left to the check of the content, which every case has.
pub(super) fn check(evidence: &Evidence) -> Vec<Problem> {
    let mut problems = Vec::new();
    for arrival in &evidence.arrivals {
        let Some((message, given)) = arrival.message.as_ref().zip(arrival.given) else { continue };
        let Some(header) = message.child(HEADER) else {
            let text = format!("the body element has no {HEADER}; it is that element's first child, not a SOAP header");
            problems.push(Problem::at(arrival, text).showing(readable(&arrival.entry.request)));
            continue;
        };
        let mistakes = mistakes(header, evidence.given[given].operation.is_p4());
        problems.extend(mistakes.into_iter().map(|text| Problem::at(arrival, text).showing(header.to_indented_xml())));
    }
    problems
}

fn mistakes(header: &Element, is_p4: bool) -> Vec<String> {
    let (sender, hub, mut mistakes) = (Party::example(), Party::hub(), Vec::new());
    let field = |path: &str| header.at(&Vec::from_iter(path.split('/'))).map(|element| element.text.as_str());
    let mut require = |path: &str, wanted: &str, fits: &dyn Fn(&str) -> bool| match field(path) {
        Some(text) if !fits(text) => mistakes.push(format!("{path} is {text:?}, not {wanted}")),
        None if !path.ends_with("ContactTypeIdentifier") => mistakes.push(format!("{path} is missing; write {wanted}")),
        _ => {}
    };
    require("MessageID", "a lower-case UUID with hyphens", &|id| {
        id.parse::<Uuid>().is_ok_and(|uuid| uuid.to_string() == id && !uuid.is_nil())
    });
    require("CreationTimestamp", "a time in whole seconds with a zone", &|time| {
        time.parse::<Timestamp>().is_ok() && !time.contains('.')
    });
    // P4 goes to a grid operator, and the suite's requests name none.
    let named = field("Destination/Receiver/ReceiverID").and_then(|id| id.parse::<PartyId>().ok());
    let receiver = named.filter(|_| is_p4).map_or(hub, Party::receiver);
    for (path, wanted) in [
        ("Destination/Receiver/Authority", "EAN.UCC".into()),
        ("Destination/Receiver/ContactTypeIdentifier", receiver.role.to_string()),
        ("Destination/Receiver/ReceiverID", receiver.id.to_string()),
        ("Source/Authority", "EAN.UCC".into()),
        ("Source/ContactTypeIdentifier", sender.role.to_string()),
    ] {
        require(path, &wanted, &|text| text == wanted || (wanted == "DDM_O" && text == "DDM_M"));
    }
    mistakes
}
