//! Samples are valid and look like real messages.

use edsn_schemas::{HEADER, Header, Operation, Party, check_digit_warnings};

use crate::support::{bundled_operations, official_operations, xmllint_accepts};

#[test]
fn bundled_samples_are_plausible() {
    bundled_operations().iter().for_each(|operation| assert_plausible(operation));
}

#[test]
#[ignore = "needs xmllint and EDSN's schemas"]
fn official_samples_are_plausible_and_pass_xmllint() {
    for (operation, folder) in official_operations() {
        for shape in [operation.request(), operation.reply()] {
            let least = shape.complete(shape.empty(), &operation.request().sample());
            let documents = [shape.sample().to_indented_xml(), least.to_xml()];
            assert_eq!(xmllint_accepts(&folder, shape, &documents), [true, true], "{documents:?}");
        }
        assert_plausible(&operation);
    }
}

fn assert_plausible(operation: &Operation) {
    for shape in [operation.request(), operation.reply()] {
        let sample = shape.sample();
        assert_eq!(shape.validate(&sample), []);
        assert_eq!(check_digit_warnings(&sample), []);
        for element in sample.descendants() {
            let is_filler = element.text.len() > 2 && element.name.starts_with(&element.text);
            assert!(!is_filler, "{}: {} has no value of its own", shape.name(), element.name);
            assert!(element.children.iter().filter(|child| child.name.ends_with("MeteringPoint")).count() < 2);
        }
    }
    let (request, reply) = (operation.request().sample(), operation.reply().sample());
    let (sent, answered) = (Header::of(&request), Header::of(&reply));
    assert_eq!((sent.sender, sent.receiver), (answered.receiver, answered.sender), "{}", operation.name());
    assert_eq!(sent.receiver == Some("8712423010208"), operation.service() != "P4");
    if operation.is_poll() {
        assert_eq!(operation.items(&reply).len(), 1, "{}", reply.to_xml());
        let mut content = request.clone();
        content.remove(HEADER);
        assert_eq!(content, operation.poll_request(&Party::example().id));
    }
}
