//! Values for generated documents.

use jiff::Timestamp;

use super::lexical::Primitive;
use super::simple::{SimpleType, Variety};
use crate::{Party, with_check_digit};

/// A valid value that looks like what an element of this name holds.
pub(super) fn plausible_value(simple: &SimpleType, parent: &str, name: &str, random: &mut fastrand::Rng) -> String {
    let by_name = by_name(simple, parent, name);
    by_name.filter(|value| simple.check(value).is_ok()).unwrap_or_else(|| valid_value(simple, name, random))
}

/// A valid value that exercises escaping and white space where the type allows.
pub(super) fn arbitrary_value(simple: &SimpleType, random: &mut fastrand::Rng) -> String {
    const CHARACTERS: [char; 14] = ['a', 'Z', '0', '7', ' ', '&', '<', '>', '"', '\'', 'é', '€', '\n', '\r'];
    let candidate = match (random.choice(&simple.allowed), simple.primitive()) {
        (Some(allowed), _) => allowed.clone(),
        (None, Primitive::Text) => (0..random.usize(0..12)).filter_map(|_| random.choice(CHARACTERS)).collect(),
        (None, Primitive::Decimal) => format!("{}.{}0", random.i64(-999..1 << 40), random.u8(..10)),
        (None, _) => random.i32(-5..20_000).to_string(),
    };
    if simple.check(&candidate).is_ok() { candidate } else { valid_value(simple, "text", random) }
}

fn by_name(simple: &SimpleType, parent: &str, name: &str) -> Option<String> {
    let party = |prefix: &str| with_check_digit(&format!("87199990000{prefix}"));
    let fixed = match (name, simple.primitive(), simple.max_length) {
        ("BirthDate", ..) => "1980-05-17",
        (_, Primitive::Date, _) => return Some(Timestamp::now().strftime("%F").to_string()),
        (_, Primitive::DateTime, _) => return Some(Timestamp::now().strftime("%FT%TZ").to_string()),
        ("ReceiverID", ..) => return Some(Party::hub().id.to_string()),
        ("SenderID", ..) => return Some(party("1")),
        (_, _, Some(18)) if simple.min_length == 18 => return Some(with_check_digit("87199990000000001")),
        (_, _, Some(13)) if simple.min_length == 13 => {
            let kinds =
                [("GridOperator", "3"), ("OldBalanceSupplier", "2"), ("BalanceResponsible", "4"), ("Metering", "5")];
            let kind = kinds.into_iter().find(|(kind, _)| parent.contains(kind));
            return Some(party(kind.map_or("1", |(_, digit)| digit)));
        }
        ("MessageID", ..) => "00000000-0000-4000-8000-000000000000",
        ("Authority", ..) => "EAN.UCC",
        ("ContactTypeIdentifier", ..) if parent == "Receiver" => "EDSN",
        ("ContactTypeIdentifier", ..) => "DDQ_O",
        ("ExternalReference", ..) => "order-1",
        ("ID", ..) => "1001",
        ("StreetName", ..) => "Voorbeeldstraat",
        ("ExBuildingNr", ..) => "A",
        ("ZIPCode", ..) => "1234AB",
        ("CityName", ..) => "Amersfoort",
        ("Country", ..) => "NL",
        ("Initials", ..) => "A.B.",
        ("Surname", ..) => "Voorbeeld",
        ("SurnamePrefix", ..) => "van",
        ("ChamberOfCommerceID", ..) => "12345678",
        ("Reading", ..) => "12345",
        ("NrOfDigits", ..) => "6",
        ("NrOfRegisters", ..) => "1",
        ("MeasureUnit", ..) => "KWH",
        _ => return None,
    };
    Some(fixed.to_owned())
}

/// The first candidate that satisfies every facet.
fn valid_value(simple: &SimpleType, name: &str, random: &mut fastrand::Rng) -> String {
    let valid = |value: &String| simple.check(value).is_ok();
    let mut candidates = simple.allowed.clone();
    match &simple.variety {
        Variety::Union(members) => candidates.extend(members.iter().map(|member| valid_value(member, name, random))),
        Variety::List(item) => {
            candidates.push(vec![valid_value(item, name, random); simple.min_length.clamp(1, 1000)].join(" "));
        }
        Variety::Atomic(Primitive::Text) => {
            let length = name.len().min(simple.max_length.unwrap_or(usize::MAX)).max(simple.min_length.min(10_000));
            candidates.push(name.chars().cycle().take(length).collect());
        }
        Variety::Atomic(primitive) => {
            let bounds = || simple.lowest.iter().chain(&simple.highest).map(|bound| bound.value.clone());
            let inside =
                bounds().filter_map(|bound| bound.parse::<f64>().ok()).flat_map(|n| [n + 1.0, n - 1.0, n / 2.0]);
            candidates.extend(["12", primitive.description().1, "1"].map(str::to_owned));
            candidates.extend(bounds().chain(inside.map(|number| number.to_string())));
        }
    }
    let from_patterns = || {
        let stretches = (1..=64).chain([0]).cycle().take(260);
        let tries = stretches.flat_map(|stretch| simple.patterns.iter().map(move |pattern| (pattern, stretch)));
        tries.map(|(pattern, stretch)| pattern.example(stretch, random)).find(valid)
    };
    candidates.into_iter().find(valid).or_else(from_patterns).unwrap_or_default()
}
