//! Values for generated documents.

use jiff::{SignedDuration, Timestamp};

use super::lexical::Primitive;
use super::simple::{SimpleType, Variety};
use crate::{Party, with_check_digit};

/// Values by element name, for a household with a smart electricity meter.
const EXAMPLES: &[(&str, &str)] = &[
    ("AdministrativeStatusSmartMeter", "AAN"),
    ("AllocationMethod", "PRF"),
    ("Appliance", "Woning"),
    ("Authority", "EAN.UCC"),
    ("BAGBuildingID", "0307100000000001"),
    ("BAGID", "0307200000000001"),
    ("BirthDate", "1980-05-17"),
    ("CalorificCorrectedVolume", "2500"),
    ("CapTarCode", "8719999102115"),
    ("ChamberOfCommerceID", "12345678"),
    ("CityName", "Amersfoort"),
    ("ContractedCapacity", "17"),
    ("Country", "NL"),
    ("Description", "Example file"),
    ("Direction", "IN"),
    ("DisconnectionMethod", "NVT"),
    ("EAEnergyConsumptionNettedOffPeak", "1100"),
    ("EAEnergyConsumptionNettedPeak", "1400"),
    ("EAEnergyProductionNettedOffPeak", "0"),
    ("EAEnergyProductionNettedPeak", "0"),
    ("EnergyDeliveryStatus", "ACT"),
    ("EnergyFlowDirection", "LVR"),
    ("ExBuildingNr", "A"),
    ("ExternalReference", "order-1"),
    ("FileID", "1001"),
    ("FileName", "example.csv"),
    ("FileSize", "1024"),
    ("FileType", "CSV"),
    ("Group", "EXAMPLE"),
    ("ID", "1001"),
    ("Initials", "A.B."),
    ("InvoiceMonth", "03"),
    ("LanguageCode", "nl"),
    ("Latitude", "52.15"),
    ("LocationDescription", "Meterkast"),
    ("Longitude", "5.38"),
    ("MarketSegment", "KVB"),
    ("MaxConsumption", "2500"),
    ("MeasureUnit", "KWH"),
    ("MessageID", "00000000-0000-4000-8000-000000000000"),
    ("MeteringDirection", "LVR"),
    ("MeteringMethod", "JRL"),
    ("MimeTypeQualifierCode", "text/csv"),
    ("MultiplicationFactor", "1"),
    ("Name", "Voorbeeld"),
    ("NrOfDigits", "6"),
    ("NrOfRegisters", "1"),
    ("NumberofItems", "1"),
    ("OrganisationName", "Voorbeeld Energie"),
    ("PartyName", "Voorbeeld Energie"),
    ("PhysicalCapacity", "3x25"),
    ("PhysicalStatus", "IBD"),
    ("ProductType", "ELK"),
    ("ProfileCategory", "E1A"),
    ("ReachedMaxResult", "0"),
    ("Reading", "12345"),
    // A subscription's status, whose real values are not public.
    ("Reason", "XXX"),
    ("RejectionCode", "201"),
    ("RejectionText", "Unknown connection"),
    ("Status", "OK"),
    ("StreetName", "Voorbeeldstraat"),
    ("Subtype", "NVT"),
    ("Surname", "Voorbeeld"),
    ("SurnamePrefix", "van"),
    ("SustainableEnergy", "ZON"),
    ("TariffType", "N"),
    ("TechnicalCommunicationSM", "SMU"),
    ("TemperatureCorrection", "N"),
    ("Type", "SLM"),
    ("UniformResourceIdentifier", "example.csv"),
    ("Volume", "2500"),
    ("ZIPCode", "1234AB"),
    ("mRID", "order-1"),
    ("name", "DDQ"),
];

/// By a part of the message's name.
const MUTATION_REASONS: [(&str, &str); 4] =
    [("MoveOut", "MOVEOUT"), ("ChangeOfSupplier", "SWITCHLV"), ("EndOfSupply", "EOSUPPLY"), ("MeterReading", "PERMTR")];

/// The digit that tells the made-up parties apart, by a part of the element's name. The supplier has 1.
const PARTY_DIGITS: [(&str, &str); 9] = [
    ("OldBalanceSupplier", "2"),
    ("OldBalanceResponsible", "6"),
    ("OldMetering", "7"),
    ("GridOperator", "3"),
    ("Consumer", "3"),
    ("ReceivingEntity", "3"),
    ("Partner2", "3"),
    ("BalanceResponsible", "4"),
    ("MeteringResponsible", "5"),
];

/// Where a value stands, in local names.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) message: &'a str,
    pub(super) parent: &'a str,
    pub(super) name: &'a str,
    pub(super) now: Timestamp,
}

/// A valid value that looks like what an element in this place holds.
pub(super) fn plausible_value(simple: &SimpleType, place: Place, random: &mut fastrand::Rng) -> String {
    let by_name = by_name(simple, place).filter(|value| simple.check(value).is_ok());
    by_name.unwrap_or_else(|| valid_value(simple, place.name, random))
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

fn by_name(simple: &SimpleType, place: Place) -> Option<String> {
    let Place { message, parent, name, now } = place;
    if let Some((_, example)) = EXAMPLES.iter().find(|(known, example)| *known == name && simple.check(example).is_ok())
    {
        return Some((*example).to_owned());
    }
    let starts_period = matches!(name, "ValidFromDate" | "DateFrom") || parent.starts_with("StartDate");
    let moment = now - SignedDuration::from_hours(if starts_period { 30 * 24 } else { 0 });
    let exact_length = simple.max_length.filter(|length| *length == simple.min_length);
    Some(match (name, simple.primitive(), exact_length) {
        (_, Primitive::Date, _) => moment.strftime("%F").to_string(),
        (_, Primitive::DateTime, _) => moment.strftime("%FT%TZ").to_string(),
        ("ReceiverID" | "SenderID", ..) => header_party(place).id.to_string(),
        ("ContactTypeIdentifier", ..) => header_party(place).role.to_string(),
        ("MutationReason", ..) => by_part(&MUTATION_REASONS, message).unwrap_or("MOVEIN").into(),
        (_, _, Some(18)) => {
            let digit = by_part(&[("GridArea", "9"), ("PAP", "2"), ("SAP", "3")], &format!("{parent}.{name}"));
            with_check_digit(&format!("8719999000000000{}", digit.unwrap_or("1")))
        }
        (_, _, Some(13)) => party_ean(&format!("{parent}.{name}")),
        _ => return None,
    })
}

fn by_part(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|(part, _)| name.contains(part)).map(|(_, value)| *value)
}

fn party_ean(name: &str) -> String {
    with_check_digit(&format!("87199990000{}", by_part(&PARTY_DIGITS, name).unwrap_or("1")))
}

/// A supplier talks to the hub, or in P4 to a grid operator.
fn header_party(Place { message, parent, .. }: Place) -> Party {
    let is_reply = message.contains("Response") || message.contains("Acknowledgement");
    if (parent == "Receiver") == is_reply {
        return Party::example();
    }
    let grid_operator = party_ean("GridOperator").parse().ok().filter(|_| message.starts_with("P4"));
    grid_operator.map_or_else(Party::hub, Party::receiver)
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
