//! XML to JSON to XML loses nothing, whatever the order of the keys.

use edsn_schemas::{Element, Operation};
use serde_json::Value;

use crate::support::{bundled_operations, from_json, official_operations};

#[test]
fn bundled_messages_survive_json() {
    bundled_operations().iter().for_each(|operation| assert_survives(operation));
}

#[test]
#[ignore = "needs EDSN's schemas"]
fn official_messages_survive_json() {
    official_operations().iter().for_each(|(operation, _)| assert_survives(operation));
}

fn assert_survives(operation: &Operation) {
    for shape in [operation.request(), operation.reply()] {
        for seed in 0..20 {
            let xml = shape.arbitrary(seed).to_xml();
            let read = Element::parse(xml.as_bytes()).unwrap();
            assert_eq!(shape.validate(&read), [], "seed {seed}: {xml}");
            let mut tree = shape.to_tree(&read);
            assert_eq!(from_json(shape, &tree.to_string()).to_xml(), xml, "seed {seed}");
            shuffle_keys(&mut tree, &mut fastrand::Rng::with_seed(seed));
            assert_eq!(from_json(shape, &tree.to_string()).to_xml(), xml, "seed {seed}, shuffled");
        }
    }
}

fn shuffle_keys(tree: &mut Value, random: &mut fastrand::Rng) {
    match tree {
        Value::Array(items) => items.iter_mut().for_each(|item| shuffle_keys(item, random)),
        Value::Object(members) => {
            let mut shuffled: Vec<_> = std::mem::take(members).into_iter().collect();
            random.shuffle(&mut shuffled);
            members.extend(shuffled);
            members.values_mut().for_each(|value| shuffle_keys(value, random));
        }
        _ => {}
    }
}
