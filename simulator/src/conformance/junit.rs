//! Results as JUnit XML.

use edsn_schemas::{Attribute, Element};

/// One `<testcase>`.
#[derive(Clone, Debug)]
pub struct TestCase {
    pub name: String,
    pub class: String,
    pub seconds: f64,
    pub result: TestResult,
}

/// How a test ended.
#[derive(Clone, Debug)]
pub enum TestResult {
    Passed,
    Failed { message: String, details: String },
    Skipped { message: String },
}

/// A `<testsuite>`. Writing it replaces the characters that XML cannot carry.
pub fn test_suite(name: &str, cases: impl IntoIterator<Item = TestCase>) -> Element {
    let cases = Vec::from_iter(cases.into_iter().map(test_case));
    let count = |name| cases.iter().filter(|case| case.child(name).is_some()).count().to_string();
    let counts = [("tests", cases.len().to_string()), ("failures", count("failure")), ("skipped", count("skipped"))];
    let mut suite = element("testsuite", [("name", name.into())].into_iter().chain(counts));
    suite.children = cases;
    suite
}

fn test_case(TestCase { name, class, seconds, result }: TestCase) -> Element {
    let mut case = element("testcase", [("name", name), ("classname", class), ("time", format!("{seconds:.3}"))]);
    match result {
        TestResult::Passed => {}
        TestResult::Skipped { message } => case.children.push(element("skipped", [("message", message)])),
        TestResult::Failed { message, details } => {
            case.children.push(element("failure", [("message", message)]));
            case.children[0].text = details;
        }
    }
    case
}

fn element(name: &str, attributes: impl IntoIterator<Item = (&'static str, String)>) -> Element {
    let mut element = Element::new("", name);
    let attribute = |(name, value): (&str, String)| Attribute { namespace: "".into(), name: name.into(), value };
    element.attributes.extend(attributes.into_iter().map(attribute));
    element
}
