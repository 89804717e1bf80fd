//! The items in the reply to a poll.

use crate::{Element, HEADER};

/// Most pages wrap their items in a content element; some put them right after the header.
pub fn page_items(reply: &Element) -> impl Iterator<Item = &Element> {
    reply.children.iter().filter(|child| child.name != HEADER).flat_map(|child| {
        if child.name.ends_with("Content") { &child.children[..] } else { std::slice::from_ref(child) }
    })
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
