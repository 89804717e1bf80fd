//! Move-ins, posted by wrk.

use edsn_schemas::{Catalogue, Element, Party, Stamp, soap};

use crate::figures::setting;
use crate::support::documents::MOVE_IN;
use crate::support::{Program, Workspace};

/// A whole SOAP request of about 2 KB.
pub fn message() -> String {
    let operation = Catalogue::bundled().operation("MoveIn", None).unwrap();
    let mut request = Element::parse(MOVE_IN.as_bytes()).unwrap();
    Stamp { receiver: Some(&Party::hub()), ..Stamp::new(&Party::example()) }.apply(operation.request(), &mut request);
    let envelope = soap::envelope(&request);
    Element::parse(envelope.as_bytes()).unwrap().to_indented_xml()
}

/// Returns how many were acknowledged. The last few may be stored without that.
pub fn post(url: &str, message: &str) -> usize {
    let folder = Workspace::empty();
    folder.write("load.lua", include_str!("load.lua")).write("message.xml", message);
    let (duration, prefix) = (duration(), jiff::Timestamp::now().as_millisecond());
    let arguments = format!("-t1 -c64 -d{duration}s --timeout 30s -s load.lua {url} -- message.xml {prefix}-");
    let output = Program::new("wrk", &folder.path(""), &arguments).run().exits(0);
    let (requests, errors) = output.stdout.lines().last().and_then(|line| line.split_once('\t')).unwrap();
    assert!(errors == "0", "{output}");
    requests.parse().unwrap()
}

/// Requests a second, where the answer is the end of the work.
pub fn rate(url: &str, message: &str) -> f64 {
    post(url, message) as f64 / duration() as f64
}

fn duration() -> usize {
    setting("BENCH_SECONDS", 4, 3)
}
