//! JSON as users write it.

use edsn_schemas::{Catalogue, Element};
use serde_json::{Value, json};

use crate::support::from_json;

const PERSON: &str =
    "MoveInRequestEnvelope.Portaal_Content.Portaal_MeteringPoint.MPCommercialCharacteristics.GridContractParty";

#[test]
fn a_misspelt_key_gets_its_path_and_the_nearest_name() {
    for key in ["Surnme", "surname", "Sur name"] {
        let (_, violations) = with_person(json!({ key: "Jansen" }));
        assert_eq!(violations, [format!("{PERSON}.{key}: is unknown; did you mean Surname?")]);
    }
}

#[test]
fn a_wrong_value_gets_its_path() {
    let (_, violations) = with_person(json!({"Surname": "Jansen", "BirthDate": "17-05-1980"}));
    assert_eq!(violations, [format!("{PERSON}.BirthDate: \"17-05-1980\" is not a date; write it like 2026-03-01")]);
}

#[test]
fn a_blank_optional_value_is_left_out() {
    for blank in [json!(null), json!(""), json!([])] {
        let (person, violations) = with_person(json!({"Surname": "Jansen", "Initials": blank, "BirthDate": blank}));
        assert_eq!((person.to_tree(), violations), (json!({"Surname": "Jansen"}), vec![]));
    }
    let (person, violations) = with_person(json!({"Surname": "Jansen", "Contact": null}));
    assert_eq!((person.children.len(), violations), (1, vec![]));
}

#[test]
fn a_missing_value_is_named_rather_than_its_neighbour() {
    for person in [json!({}), json!({"Surname": null}), json!({"SurnamePrefix": "van"})] {
        assert_eq!(with_person(person).1, [format!("{PERSON}: is incomplete; add Surname")]);
    }
    let (_, violations) = with_person(json!({"Surname": ""}));
    assert_eq!(violations, [format!("{PERSON}.Surname: \"\" has length 0; it must be at least 1")]);
}

/// Reads a MoveIn for `person`, and gives that person's element and the violations.
fn with_person(person: Value) -> (Element, Vec<String>) {
    let operation = Catalogue::bundled().operation("MoveIn", None).unwrap();
    let shape = operation.request();
    let mut tree = shape.to_tree(&shape.sample());
    *PERSON.split('.').skip(1).fold(&mut tree, |tree, key| &mut tree[key]) = person;
    let request = from_json(shape, &tree.to_string());
    let violations = shape.validate(&request).into_iter().map(|found| format!("{}: {}", found.path, found.cause));
    (request.find("GridContractParty").unwrap().clone(), violations.collect())
}
