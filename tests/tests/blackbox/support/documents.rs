//! Requests and replies as text.

use edsn_schemas::{Catalogue, Element, Fault, FaultCode, HEADER, Party, Stamp, soap};

/// The example that the README sends.
pub const MOVE_IN: &str = include_str!("../../../../examples/move-in.xml");
/// The connection in [`MOVE_IN`].
pub const EAN: &str = "871999900000000011";

/// A move-in that differs from others by its ExternalReference.
pub fn move_in(reference: &str) -> String {
    MOVE_IN.replace("order-1001", reference)
}

/// The EAN of a made-up connection.
pub fn ean(number: usize) -> String {
    edsn_schemas::with_check_digit(&format!("87199991{number:08}1"))
}

/// A sheet of move-ins. Rows with the same number share a process, and differ by `name`.
pub fn move_ins(numbers: std::ops::Range<usize>, name: &str) -> String {
    let heading = include_str!("../../../../examples/move-ins.csv").lines().next().unwrap();
    let row =
        |number| format!("{},8719999000039,{name},8719999000015,8719999000046,row-{number},2027-03-01\n", ean(number));
    format!("{heading}\n{}", numbers.map(row).collect::<String>())
}

/// A move-in whose EANID, on line 6, is too short.
pub fn invalid_move_in() -> String {
    MOVE_IN.replace(EAN, "123")
}

/// A valid request of a bundled operation, without a header.
pub fn sample(operation: &str) -> String {
    let mut request = Catalogue::bundled().operation(operation, None).unwrap().request().sample();
    request.remove(HEADER);
    request.to_indented_xml()
}

/// The body element of a valid reply, with this ExternalReference.
pub fn reply_element(operation: &str, reference: &str) -> Element {
    let operation = Catalogue::bundled().operation(operation, None).unwrap();
    let request = Element::parse(move_in(reference).as_bytes()).unwrap();
    let mut reply = operation.reply().complete(operation.reply().empty(), &request);
    Stamp { receiver: Some(&Party::example()), ..Stamp::new(&Party::hub()) }.apply(operation.reply(), &mut reply);
    reply
}

/// A valid reply in its envelope.
pub fn reply(operation: &str) -> String {
    soap::envelope(&reply_element(operation, "order-1001"))
}

/// A fault in its envelope.
pub fn fault(code: u32) -> String {
    Fault::standard(FaultCode(code), None).envelope()
}

/// The body element of a SOAP document.
#[track_caller]
pub fn body_element(body: &[u8]) -> Element {
    // In a multipart body the envelope comes first.
    let find = |part: &[u8]| body.windows(part.len()).position(|window| window == part).unwrap();
    let envelope = if body.starts_with(b"--") { &body[find(b"<?xml")..find(b"\r\n--")] } else { body };
    match soap::open(Element::parse(envelope).unwrap()).unwrap() {
        soap::Body::Message(message) => message,
        soap::Body::Fault(fault) => panic!("expected a message, not {fault}"),
    }
}

/// An element's own bytes, so that our XML writer has no second chance to mend them.
pub fn cut<'a>(document: &'a [u8], name: &str) -> &'a str {
    let (text, end) = (str::from_utf8(document).unwrap(), format!("</{name}>"));
    &text[text.find(&format!("<{name} ")).unwrap()..text.find(&end).unwrap() + end.len()]
}
