//! Whether what arrived is what was given. Every case asks this.

use std::collections::BTreeMap;

use edsn_schemas::{Attachment, Element, HEADER, Header, Party};
use similar::{ChangeTag, TextDiff};

use super::evidence::{Arrival, Evidence, readable};
use super::requests::Given;
use super::verdict::Problem;

const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";
const NAMES_SHOWN: usize = 5;

pub(super) fn check(evidence: &Evidence) -> Vec<Problem> {
    let mut problems = Vec::new();
    for arrival in &evidence.arrivals {
        let Some((message, given)) = arrival.message.as_ref().zip(arrival.given) else {
            let text = "it is none of the given requests; the client must send nothing of its own";
            problems.push(Problem::at(arrival, text).showing(readable(&arrival.entry.request)));
            continue;
        };
        problems.extend(difference(arrival, message, &evidence.given[given]));
        problems.extend(attachments(arrival, &evidence.given[given]));
        let own = Party::example().id;
        if let Some(sender) = Header::of(message).sender.filter(|sender| *sender != own.as_str()) {
            problems.push(Problem::at(arrival, format!("Source/SenderID is {sender:?}, not {own}")));
        }
    }
    for (index, given) in evidence.given.iter().enumerate() {
        let Some(last) = evidence.arrivals_of(index).last() else {
            problems.push(Problem::new(format!("{} never arrived", given.file)));
            continue;
        };
        let later = evidence.given.iter().enumerate().skip(index + 1);
        for (index, later) in later.filter(|(_, later)| given.process().is_some_and(|own| later.process() == Some(own)))
        {
            if evidence.arrivals_of(index).any(|arrival| arrival.number < last.number) {
                problems.push(Problem::new(format!("{} overtook {}, of the same process", later.file, given.file)));
            }
        }
    }
    problems
}

/// The lines that differ, with two around them.
pub(super) fn diff((old_name, old): (&str, &str), (new_name, new): (&str, &str)) -> String {
    let diff = TextDiff::from_lines(old, new);
    let text = diff.unified_diff().context_radius(2).missing_newline_hint(false).header(old_name, new_name).to_string();
    format!("{:.20000}", text.trim_end())
}

fn difference(arrival: &Arrival, message: &Element, given: &Given) -> Option<Problem> {
    let [wanted, sent] = [&given.document, message].map(comparable);
    if wanted == sent {
        return None;
    }
    // A client may send far more than it was given, and a diff of that is slow.
    let [wanted, sent] = [wanted, sent].map(|document| format!("{:.20000}", document.to_indented_xml()));
    let (lines, mut names) = (TextDiff::from_lines(&wanted, &sent), Vec::new());
    for change in lines.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal) {
        let name = change.value().split(['<', '/', '>', ' ']).find(|part| !part.trim().is_empty());
        names.extend(name.filter(|name| names.len() < NAMES_SHOWN && !names.contains(name)));
    }
    let problem = Problem::at(arrival, format!("it differs from {} in {}", given.file, names.join(", ")));
    Some(problem.with_diff(diff(("given", &wanted), ("arrived", &sent))))
}

/// Without the header, and without what XML libraries add of their own accord.
fn comparable(message: &Element) -> Element {
    fn tidy(element: &mut Element) {
        element.attributes.retain(|attribute| &*attribute.namespace != XSI || attribute.name == "nil");
        if element.text.trim_ascii().is_empty() {
            element.text.clear();
        }
        element.children.iter_mut().for_each(tidy);
    }
    let mut content = message.clone();
    content.remove(HEADER);
    tidy(&mut content);
    content
}

fn attachments(arrival: &Arrival, given: &Given) -> Vec<Problem> {
    let mut sent = BTreeMap::<_, Vec<_>>::new();
    arrival.attachments.iter().for_each(|file| sent.entry(Attachment::name_in(&file.id)).or_default().push(file));
    let mut mistakes = Vec::new();
    for Attachment { id, bytes, .. } in &given.attachments {
        match sent.remove(id).as_deref() {
            None => mistakes.push(format!("the attachment {id} is missing")),
            Some([file]) if file.bytes == bytes => {}
            Some([_]) => mistakes.push(format!("the attachment {id} has other bytes than were given")),
            Some(_) => mistakes.push(format!("the attachment {id} came more than once")),
        }
    }
    mistakes.extend(sent.keys().map(|name| format!("the attachment {name:?} was not given")));
    mistakes.into_iter().map(|text| Problem::at(arrival, text)).collect()
}
