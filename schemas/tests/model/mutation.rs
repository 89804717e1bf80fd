//! Small changes to a valid document, which may or may not break it.

use edsn_schemas::{Attribute, Element};
use fastrand::Rng;

const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// Lengths that EDSN's schemas use as limits.
const LENGTHS: [usize; 16] = [1, 2, 3, 4, 5, 6, 10, 11, 13, 15, 16, 18, 24, 35, 60, 70];

// xmllint departs from the XSD standard in two ways, which the values here avoid: it refuses numbers
// of more than 24 digits, and white space around a date.
const NUMBERS: &str = "0 -0 +1 -1 01 1. .5 . + - 1.0 1,5 1e3 0x1 NaN INF ١ 9 10 19 20 99999 100000 099999 0.00001 \
    0.000009 0.000010 1.000001 999.9999 999.99991 1000 999999999999999 1000000000000000 99999999999999.9 \
    999999999999999.9 0.000000000000001 0.0000000000000001 999999999999999.0 --1";
const DATES: &str = "2024-02-29 2026-02-29 1900-02-29 2000-02-29 2026-04-31 2026-13-01 2026-00-10 2026-01-00 \
    0000-01-01 -0001-01-01 12026-01-01 02026-01-01 +2026-01-01 26-01-01 2026-3-1 01-03-2026 20260301 2026-03";
const TIMES: &str = "T00:00:00 T23:59:59.999 T24:00:00 T24:00:01 T24:00:00.0 T23:59:60 T23:60:00 T09:30 T9:30:00 \
    T09:30:00. T09:30:00,5 t09:30:00 T";
const ZONES: &str = "Z z +01:00 -00:00 +14:00 -14:00 +14:01 +13:59 +01:60 +0100 +01 Z+01:00";
const WORDS: &str = "true false TRUE True 1 0 yes ELK elk GAS KWH DAY 001 200 L";

/// Changes one element of `document` and says how.
pub fn mutate(document: &mut Element, random: &mut Rng) -> String {
    let index = random.usize(..document.descendants().count());
    let target = nth(document, &mut { index }).unwrap();
    let change = match random.u8(..10) {
        0 => add_attribute(target, random),
        _ if target.children.is_empty() && random.u8(..12) > 0 => {
            target.text = odd_value(&target.text, random);
            format!("text {:?}", target.text)
        }
        _ => restructure(target, random).to_owned(),
    };
    format!("{}: {change}", target.name)
}

fn nth<'a>(element: &'a mut Element, remaining: &mut usize) -> Option<&'a mut Element> {
    if *remaining == 0 {
        return Some(element);
    }
    *remaining -= 1;
    element.children.iter_mut().find_map(|child| nth(child, remaining))
}

fn restructure(parent: &mut Element, random: &mut Rng) -> &'static str {
    let children = &mut parent.children;
    if children.is_empty() {
        children.push(Element::new(parent.namespace.clone(), "Extra"));
        return "child added";
    }
    let (one, other) = (random.usize(..children.len()), random.usize(..children.len()));
    match random.u8(..10) {
        0..3 => _ = children.remove(one),
        3 | 4 => {
            let copies = vec![children[one].clone(); random.usize(1..=4)];
            children.splice(one..one, copies);
        }
        5 => children.swap(one, other),
        6 => children[one].name = if one == other { "Unknown".into() } else { children[other].name.clone() },
        7 => children[one].namespace = random.choice(["", "urn:other"]).unwrap().into(),
        8 => parent.text = random.choice(["text", " \n", "\u{a0}"]).unwrap().into(),
        _ => children.clear(),
    }
    "content changed"
}

fn add_attribute(element: &mut Element, random: &mut Rng) -> String {
    let choices = [
        ("", "id", "1"),
        ("urn:other", "id", "1"),
        ("http://www.w3.org/XML/1998/namespace", "lang", "nl"),
        (XSI, "nil", "true"),
        (XSI, "nil", "false"),
        (XSI, "type", "Unknown"),
        (XSI, "unknown", "1"),
        (XSI, "schemaLocation", "urn:other other.xsd"),
    ];
    let (namespace, name, value) = random.choice(choices).unwrap();
    element.attributes = vec![Attribute { namespace: namespace.into(), name: name.into(), value: value.into() }];
    format!("attribute {name}={value}")
}

/// A value of the same kind as `old` more often than not, so that it gets near the facets.
fn odd_value(old: &str, random: &mut Rng) -> String {
    let is_date = old.get(..10).is_some_and(|start| start.parse::<jiff::civil::Date>().is_ok());
    let space = random.choice([" ", "\n", "\t", "\r", "\u{a0}"]).unwrap();
    match random.u8(..10) {
        0 => random.choice(["", space]).unwrap().into(),
        1 => word(WORDS, random),
        _ if is_date => {
            let date = if random.bool() { word(DATES, random) } else { old[..10].into() };
            let time = if old.contains('T') == (random.u8(..8) > 0) { word(TIMES, random) } else { String::new() };
            let zone = if random.bool() { word(ZONES, random) } else { String::new() };
            date + &time + &zone
        }
        2 => format!("{space}{old}"),
        3 => format!("{old}{space}"),
        4..8 if old.parse::<f64>().is_ok() => word(NUMBERS, random),
        _ => {
            let length = random.choice(LENGTHS).unwrap() + random.usize(..3) - 1;
            random
                .choice(["7", "x", "é", "𝄞"])
                .filter(|unit| *unit != "7" || length <= 24)
                .unwrap_or("x")
                .repeat(length)
        }
    }
}

fn word(words: &str, random: &mut Rng) -> String {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap().to_owned()
}
