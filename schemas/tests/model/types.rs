//! Derived types, patterns and values that EDSN's own schemas do not have.

use std::sync::Arc;

use edsn_schemas::{Catalogue, Element, Operation};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{folder_of, from_json, shop, xmllint_accepts, xsd};

const DERIVED: &str = "
    <xs:complexType name='Party' abstract='true'><xs:sequence><xs:element name='Id' type='xs:int'/></xs:sequence>
      <xs:attribute name='type'/></xs:complexType>
    <xs:complexType name='Person'><xs:complexContent><xs:extension base='t:Party'><xs:sequence>
      <xs:element name='Name' type='xs:string' minOccurs='0' maxOccurs='2'/>
    </xs:sequence></xs:extension></xs:complexContent></xs:complexType>
    <xs:complexType name='Minor'><xs:complexContent><xs:extension base='t:Person'><xs:sequence>
      <xs:element name='Guardian' type='t:Party'/>
    </xs:sequence></xs:extension></xs:complexContent></xs:complexType>
    <xs:complexType name='Nameless'><xs:complexContent><xs:restriction base='t:Person'><xs:sequence>
      <xs:element name='Id' type='xs:int'/>
    </xs:sequence></xs:restriction></xs:complexContent></xs:complexType>
    <xs:simpleType name='Small'><xs:restriction base='xs:int'><xs:maxInclusive value='9'/></xs:restriction></xs:simpleType>
    <xs:simpleType name='Either'><xs:union memberTypes='xs:int xs:date'/></xs:simpleType>
    <xs:complexType name='Amount'><xs:simpleContent><xs:extension base='xs:decimal'><xs:attribute name='unit'/>
    </xs:extension></xs:simpleContent></xs:complexType>";

/// A base type, a facet, values that pass and values that do not.
const FACETS: &[(&str, &str, &str, &str)] = &[
    ("string", r"pattern \p{IsBasicLatin}+", "abc~", "é"),
    ("string", r"pattern [\p{IsBasicLatin}\p{IsLatin-1Supplement}\p{IsLatinExtended-A}]*", "aéĳ", "€"),
    ("string", r"pattern \P{IsGreek}\p{IsCyrillic}\p{IsCurrencySymbols}", "aя€ яя€", "αя€"),
    ("string", r"pattern [\p{IsBasicLatin}-[a-z]]+", "A1", "a é"),
    ("string", r"pattern \w{1,256}", "aé中+", "a_b é—"),
    ("string", r"pattern [\w\-]{2,4000}é?", "a- éé", "é"),
    ("string", r"pattern .{0,32767}x|(a+)?b", "€x b aab", "€"),
    ("string", r"pattern [\p{L}-[\p{Lu}é]]{2}\d", "aè1 aa٣", "aé1 aÈ1"),
    ("string", r"pattern \i\c*", "a·b é-1 _: a\u{301}", "1a µ ĳ ·a"),
    ("string", r"pattern \I\C", "1+", "a+ 11"),
    ("duration", "maxInclusive PT1H", "PT60M PT9M PT3599.5S -P1Y", "PT61M P1D PT3600.1S"),
    ("duration", "minExclusive P1M", "P32D P1Y P1MT1S", "P30D P31D P27D P1M"),
    ("duration", "enumeration P1D", "PT24H P0Y1D", "PT23H -P1D"),
    ("duration", "enumeration P1Y", "P12M", "P365D"),
    (
        "dateTime",
        "maxInclusive 2026-01-01T00:00:00Z",
        "2026-01-01T01:00:00+01:00 2026-01-01T00:00:00.0Z",
        "2025-12-31T23:30:00-01:00 10000-01-01T00:00:00Z",
    ),
    (
        "dateTime",
        "minInclusive 2026-01-01T00:00:00Z",
        "2026-01-01T05:00:00 2025-12-31T23:00:00-01:00",
        "2026-01-01T00:00:00 2025-12-31T23:00:00",
    ),
    (
        "dateTime",
        "enumeration 2026-01-01T12:00:00Z",
        "2026-01-01T13:00:00+01:00",
        "2026-01-01T12:00:00+01:00 2026-01-01T12:00:00",
    ),
    ("time", "maxExclusive 12:00:00+01:00", "12:30:00+02:00", "11:30:00-01:00 13:00:00+02:00"),
    ("time", "enumeration 12:00:00+01:00", "13:00:00+02:00 12:00:00.0+01:00", "12:00:00+02:00"),
    ("date", "minInclusive 2026-01-02Z", "2026-01-02-01:00 2026-01-02+00:00", "2026-01-02+01:00 -2027-01-01Z"),
    ("gYear", "maxInclusive 2026", "2026 -3000", "10000"),
    ("gMonthDay", "enumeration --03-01Z", "--03-01+00:00", "--03-02Z"),
    ("hexBinary", "enumeration 0F", "0f", "0e"),
    ("dateTime", "fixed 2026-01-01T12:00:00Z", "2026-01-01T13:00:00+01:00", "2026-01-01T12:00:00+01:00"),
    ("duration", "fixed PT1H", "PT60M", "PT1M"),
    ("boolean", "fixed true", "1", "0"),
];

/// An element, its `xsi:type`, its content, and whether that is valid.
const TYPED: &[(&str, &str, &str, bool)] = &[
    ("Party", "t:Person", "<Id>1</Id><Name>A</Name>", true),
    ("Party", "Minor", "<Id>1</Id><Guardian xsi:type='t:Nameless'><Id>2</Id></Guardian>", true),
    ("Party", "t:Minor", "<Id>1</Id><Guardian><Id>2</Id></Guardian>", false),
    ("Party", "t:Minor", "<Id>1</Id>", false),
    ("Party", "t:Nameless", "<Id>1</Id><Name>A</Name>", false),
    ("Party", "t:Party", "<Id>1</Id>", false),
    ("Party", "t:Amount", "1", false),
    ("Party", "xs:Person", "<Id>1</Id>", false),
    ("Party", "none:Person", "<Id>1</Id>", false),
    ("Blocked", "t:Nameless", "<Id>1</Id>", true),
    ("Blocked", "t:Minor", "<Id>1</Id><Guardian xsi:type='t:Person'><Id>2</Id></Guardian>", false),
    ("Number", "xs:byte", "12", true),
    ("Number", "xs:byte", "1200", false),
    ("Number", "t:Small", "9", true),
    ("Number", "t:Small", "10", false),
    ("Number", "t:Amount", "1.5", true),
    ("Number", "xs:string", "1", false),
    ("Either", "t:Small", "1", true),
    ("Either", "xs:date", "1", false),
    ("Any", "xs:date", "2026-03-01", true),
    ("Any", "xs:date", "1", false),
    ("Any", "xs:anyType", "1", true),
    ("Any", "t:Person", "<Id>1</Id>", true),
    ("Any", "t:Unknown", "", false),
];

#[test]
fn verdicts_are_as_listed() {
    let (_folder, order) = order();
    for (document, is_valid) in cases() {
        let violations = order.request().validate(&Element::parse(document.as_bytes()).unwrap());
        assert_eq!(violations.is_empty(), is_valid, "{document}: {violations:?}");
    }
}

#[test]
#[ignore = "needs xmllint"]
fn xmllint_gives_the_listed_verdicts_also_on_what_we_write() {
    let (folder, order) = order();
    let (documents, expected): (Vec<_>, Vec<_>) = cases().into_iter().unzip();
    let rewritten = Vec::from_iter(documents.iter().map(|one| Element::parse(one.as_bytes()).unwrap().to_xml()));
    for documents in [documents, rewritten] {
        let verdicts = xmllint_accepts(&folder.path().join("xsd"), order.request(), &documents);
        let differing = (0..documents.len()).filter(|index| verdicts[*index] != expected[*index]);
        assert_eq!(differing.map(|index| &documents[index]).collect::<Vec<_>>(), [""; 0]);
    }
}

#[test]
fn a_type_survives_xml_and_json() {
    let (_folder, order) = order();
    let shape = order.request();
    for (document, _) in cases().iter().filter(|(document, is_valid)| *is_valid && !document.contains("anyType")) {
        let request = Element::parse(document.as_bytes()).unwrap();
        let stored = from_json(shape, &shape.to_tree(&request).to_string()).to_xml();
        assert_eq!(Element::parse(stored.as_bytes()).unwrap(), request);
    }
    let request = from_json(shape, r#"{"Party": {"Name": "A", "Id": 1, "@type": "x", "@xsi:type": "p:Person"}}"#);
    assert_eq!(shape.validate(&request), []);
    assert_eq!(
        shape.to_tree(&request)["Party"],
        json!({"@xsi:type": "Person", "@type": "x", "Id": "1", "Name": ["A"]})
    );
}

#[test]
fn an_abstract_type_names_its_heirs_and_a_sample_takes_one() {
    let (_folder, order) = order();
    let party = order.request().child("Party").unwrap();
    assert!(party.validate(&party.empty())[0].cause.contains("{urn:t}Person"));
    assert_eq!(party.validate(&party.sample()), []);
}

#[test]
fn a_type_without_a_namespace_stays_so_when_written() {
    let xml =
        "<p:a xmlns:p='urn:p' xmlns:i='http://www.w3.org/2001/XMLSchema-instance' i:type='Plain'><p:b/><c/></p:a>";
    let element = Element::parse(xml.as_bytes()).unwrap();
    assert_eq!(Element::parse(element.to_xml().as_bytes()).unwrap(), element);
}

#[test]
fn an_unsupported_heir_is_refused_only_where_it_is_named() {
    let heir = "<xs:simpleType name='Odd'><xs:restriction base='xs:string'><xs:pattern value='\\p{IsNowhere}'/>
        </xs:restriction></xs:simpleType><xs:element name='Order' type='xs:string'/>";
    let (_folder, order) = load(heir);
    assert_eq!(order.request().validate(&from_json(order.request(), r#""a""#)), []);
    let violations = order.request().validate(&from_json(order.request(), r#"{"@xsi:type": "{urn:t}Odd"}"#));
    assert!(violations[0].cause.contains("no block Nowhere"), "{violations:?}");
}

fn cases() -> Vec<(String, bool)> {
    let mut cases =
        vec![(format!("<F4>{}</F4>", "é".repeat(256)), true), (format!("<F4>{}</F4>", "é".repeat(257)), false)];
    for (index, (_, facet, good, bad)) in FACETS.iter().enumerate() {
        for (values, is_valid) in [(good, true), (bad, false)] {
            cases.extend(values.split(' ').map(|value| match facet.starts_with("fixed") {
                true => (format!("<F{index} a='{value}'/>"), is_valid),
                false => (format!("<F{index}>{value}</F{index}>"), is_valid),
            }));
        }
    }
    cases.extend(
        TYPED.iter().map(|(name, of, content, ok)| (format!("<{name} xsi:type='{of}'>{content}</{name}>"), *ok)),
    );
    let start = "<Order xmlns='urn:t' xmlns:t='urn:t' xmlns:xs='http://www.w3.org/2001/XMLSchema' \
                 xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance'>";
    cases.into_iter().map(|(content, is_valid)| (format!("{start}{content}</Order>"), is_valid)).collect()
}

fn order() -> (TempDir, Arc<Operation>) {
    let fields = FACETS.iter().enumerate().map(|(index, (base, facet, ..))| {
        let own = match facet.split_once(' ').unwrap() {
            ("fixed", value) => {
                format!("<xs:complexType><xs:attribute name='a' type='xs:{base}' fixed='{value}'/></xs:complexType>")
            }
            (facet, value) => format!(
                "<xs:simpleType><xs:restriction base='xs:{base}'><xs:{facet} value='{value}'/></xs:restriction></xs:simpleType>"
            ),
        };
        format!("<xs:element name='F{index}'>{own}</xs:element>")
    });
    load(&format!(
        "{DERIVED}<xs:element name='Order'><xs:complexType><xs:choice>{}
         <xs:element name='Party' type='t:Party'/><xs:element name='Blocked' type='t:Person' block='extension'/>
         <xs:element name='Number' type='xs:decimal'/><xs:element name='Either' type='t:Either'/><xs:element name='Any'/>
         </xs:choice></xs:complexType></xs:element>",
        fields.collect::<String>()
    ))
}

fn load(schema: &str) -> (TempDir, Arc<Operation>) {
    let wsdl = shop("<xs:import namespace='urn:t'/>");
    let folder = folder_of(&[("Shop.wsdl", &wsdl), ("xsd/t.xsd", &xsd("urn:t", schema))]);
    let order = Catalogue::load(folder.path()).unwrap().operation("Order", None).unwrap();
    (folder, order)
}
