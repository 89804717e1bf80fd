//! The request of a poll, and the items in its reply.

use crate::ean::holds_party;
use crate::{Element, HEADER, Operation, PartyId, Shape};

/// The elements that name a connection.
const CONNECTION: [&str; 2] = ["EANID", "MarketEvaluationPoint"];

/// All that a message holds besides its header. Most wrap that in a content element.
pub fn page_items(reply: &Element) -> impl Iterator<Item = &Element> {
    reply.children.iter().filter(|child| child.name != HEADER).flat_map(|child| {
        if child.name.ends_with("Content") { &child.children[..] } else { std::slice::from_ref(child) }
    })
}

impl Operation {
    /// The request for the next page, without its header. It lacks any required value other than who asks.
    pub fn poll_request(&self, sender: &PartyId) -> Element {
        let mut request = self.request().empty();
        request.children.extend(self.request().content().map(Shape::empty));
        let mut request = self.request().complete(request, &Element::default());
        request.remove(HEADER);
        name_only_sender(&mut request, sender);
        request
    }

    /// The elements from its reply down to the one that holds a page's items.
    pub fn page_path(&self) -> Vec<Shape<'_>> {
        let mut path = Vec::from_iter([self.reply()].into_iter().chain(self.reply().content()));
        let outer = path[path.len() - 1];
        if !has_list(outer) {
            path.extend(outer.fields().map(|field| field.shape).find(|shape| lists_connections(*shape)));
        }
        path
    }

    /// The items of a page, without what stands beside them, such as the party that asked or a refusal of the poll.
    pub fn items<'a>(&self, reply: &'a Element) -> Vec<&'a Element> {
        let path = self.page_path();
        let holder = path[path.len() - 1];
        let is_wrapped = path.len() > 1 && !holder.name().ends_with("Content");
        let mut items = Vec::from_iter(page_items(reply));
        if is_wrapped {
            items = items.into_iter().filter(|one| one.name == holder.name()).flat_map(|one| &one.children).collect();
        }
        // An element that the schema does not know may be an item, which must not be lost.
        let is_beside = |item: &Element| {
            let is_single = holder.fields().any(|field| !field.repeats && field.shape.name() == item.name);
            item.name == "EDSN_SimpleRejection"
                || (is_single && item.children.is_empty())
                || (is_single && has_list(holder) && connection_in(item).is_none() && !item.name.contains("Rejection"))
        };
        items.retain(|item| !is_beside(item));

        // Where the schema requires an item, a valid page can be empty only by saying nothing about a connection.
        let says_nothing = |item: &&Element| item.children.iter().all(|child| child.name == "EANID");
        let is_required =
            |item: &&Element| holder.complete(holder.empty(), &Element::default()).child(&item.name).is_some();
        if items.iter().all(says_nothing) && items.first().is_some_and(is_required) {
            items.clear();
        }
        items
    }
}

fn name_only_sender(parent: &mut Element, sender: &PartyId) {
    let Element { name, children, .. } = parent;
    children.retain_mut(|child| {
        if child.text.is_empty() {
            name_only_sender(child, sender);
            return true;
        }
        sender.as_str().clone_into(&mut child.text);
        holds_party(name, &child.name) && name != "GridOperator_Company"
    });
}

fn has_list(shape: Shape) -> bool {
    shape.fields().any(|field| field.repeats)
}

fn lists_connections(shape: Shape) -> bool {
    let is_item = |item: Shape| CONNECTION.iter().any(|name| item.child(name).is_some());
    !is_item(shape) && shape.fields().any(|field| field.repeats && is_item(field.shape))
}

fn connection_in(item: &Element) -> Option<&Element> {
    CONNECTION.iter().find_map(|name| item.find(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_found_with_and_without_a_content_element() {
        for items in ["<P4Content><A><B/></A><A/></P4Content>", "<A><B/></A><A/>"] {
            let reply = Element::parse(format!("<R><{HEADER}><B/></{HEADER}>{items}</R>").as_bytes()).unwrap();
            assert_eq!(page_items(&reply).map(|item| &item.name).collect::<Vec<_>>(), ["A", "A"]);
        }
    }
}
