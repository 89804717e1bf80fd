//! A caller's XML or JSON. What is accepted must still be valid when it is read back from the store.
#![no_main]

use std::sync::LazyLock;

use edsn_schemas::{Catalogue, Element, Party, Stamp, check_digit_warnings};

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(Catalogue::bundled);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let from_json = || Element::parse_json("", bytes).ok()?.children.pop();
    let Some(mut message) = Element::parse(bytes).ok().or_else(from_json) else { return };
    let Ok(operation) = CATALOGUE.operation(&message.name, None) else { return };
    let shape = operation.request();
    if message.namespace.is_empty() {
        shape.arrange(&mut message);
    }
    if let Some(date) = shape.path_to("MutationDate") {
        let field = date.iter().try_fold(shape, |shape, name| shape.child(name)).expect("the path is the schema's");
        _ = field.respell(message.text_at(&date).unwrap_or_default(), true);
    }
    Stamp::new(&Party::example()).apply(shape, &mut message);
    if shape.validate(&message).is_empty() {
        check_digit_warnings(&message);
        let stored = Element::parse(message.to_xml().as_bytes()).expect("a valid request is well-formed");
        assert_eq!(shape.validate(&stored), []);
    }
});
