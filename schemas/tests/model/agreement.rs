//! Our validator and xmllint give the same verdicts.

use edsn_schemas::{Catalogue, Element};

use crate::mutation::mutate;
use crate::support::{official_operations, xmllint_accepts};

const DOCUMENTS_PER_SCHEMA: u64 = 300;

#[test]
#[ignore = "needs xmllint and EDSN's schemas"]
fn verdicts_match_xmllint_on_generated_and_mutated_documents() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut valid, mut invalid, mut disagreements) = (0, 0, Vec::new());
    for (operation, folder) in official_operations() {
        for shape in [operation.request(), operation.reply()] {
            let generate = |index| {
                let mut document = if index % 4 == 1 { shape.sample() } else { shape.arbitrary(random.u64(..)) };
                let change = if index % 10 == 0 { "unchanged".into() } else { mutate(&mut document, &mut random) };
                (if random.bool() { document.to_xml() } else { document.to_indented_xml() }, change)
            };
            let (documents, changes): (Vec<_>, Vec<_>) = (0..DOCUMENTS_PER_SCHEMA).map(generate).unzip();
            let verdicts = xmllint_accepts(&folder, shape, &documents);
            for ((document, change), accepted) in documents.iter().zip(changes).zip(verdicts) {
                *(if accepted { &mut valid } else { &mut invalid }) += 1;
                let violations = shape.validate(&Element::parse(document.as_bytes()).unwrap());
                if violations.is_empty() != accepted {
                    disagreements.push(format!("{change} in {}; we found {violations:?}", shape.name()));
                }
            }
        }
    }
    println!("{valid} valid, {invalid} invalid, {} disagreements", disagreements.len());
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(valid > 1000 && invalid > 1000, "{valid} valid and {invalid} invalid");
}

#[test]
fn xsi_type_may_name_the_declared_type() {
    let operation = Catalogue::bundled().operation("MoveIn", None).unwrap();
    let violations = |type_name: &str| {
        let typed = format!(
            "<BirthDate xmlns:i='http://www.w3.org/2001/XMLSchema-instance' \
             xmlns:s='http://www.w3.org/2001/XMLSchema' i:type='s:{type_name}'>"
        );
        let xml = operation.request().sample().to_xml().replace("<BirthDate>", &typed);
        operation.request().validate(&Element::parse(xml.as_bytes()).unwrap()).len()
    };
    assert_eq!((violations("date"), violations("string")), (0, 1));
}
