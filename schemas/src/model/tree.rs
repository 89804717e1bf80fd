//! Elements as JSON trees.

use serde_json::{Map, Value};

use super::derived::TYPE_KEY;
use super::{Content, Shape};
use crate::Element;
use crate::xml::XSI;

impl Shape<'_> {
    /// The content of `element` by local names. What may repeat is always a list; values are text.
    pub fn to_tree(self, element: &Element) -> Value {
        tree(Some(self), element)
    }
}

impl Element {
    /// The content by local names, without a schema: only what does repeat becomes a list.
    pub fn to_tree(&self) -> Value {
        tree(None, self)
    }
}

fn tree(shape: Option<Shape>, element: &Element) -> Value {
    if element.is_nil() {
        return Value::Null;
    }
    let mut members = Map::new();
    let type_name = match shape {
        Some(shape) => shape.written_type(element),
        // Some tools put a type on every value, which should stay a plain value.
        None => element.instance_type().filter(|_| !element.children.is_empty()).map(|(_, name)| name.to_owned()),
    };
    members.extend(type_name.map(|name| (format!("@{TYPE_KEY}"), name.into())));
    let shape = shape.map(|shape| shape.typed(element));
    for attribute in element.attributes.iter().filter(|attribute| &*attribute.namespace != XSI) {
        members.insert(format!("@{}", attribute.name), attribute.value.as_str().into());
    }
    for child in &element.children {
        let field = shape.and_then(|shape| shape.fields().find(|field| field.shape.name() == child.name));
        let value = tree(field.map(|field| field.shape), child);
        match members.get_mut(&child.name) {
            Some(Value::Array(list)) => list.push(value),
            Some(first) => *first = Value::Array(vec![first.take(), value]),
            None => {
                let repeats = field.is_some_and(|field| field.repeats);
                members.insert(child.name.clone(), if repeats { Value::Array(vec![value]) } else { value });
            }
        }
    }
    let container = shape.is_some_and(|shape| matches!(shape.definition().content, Content::Children { .. }));
    let text = if container { element.text.trim() } else { &element.text };
    if members.is_empty() && !(container && text.is_empty()) {
        return text.into();
    }
    if !text.is_empty() {
        members.insert("#text".into(), text.into());
    }
    Value::Object(members)
}
