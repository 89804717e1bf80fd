//! Addresses, and an index of the connections at them.

use std::collections::BTreeSet;

use edsn_schemas::Element;
use serde::{Deserialize, Serialize};

use super::fields::{put, text};
use super::ids::Ean;

/// Where a connection is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an address with postcode, house_number and any of addition, street and city")]
pub struct PostalAddress {
    /// Such as `1234AB`.
    pub postcode: String,
    pub house_number: u32,
    pub addition: Option<String>,
    pub street: Option<String>,
    pub city: Option<String>,
}

/// The parts of an address that a search gives.
pub(super) struct Wanted<'a> {
    postcode: Option<&'a str>,
    house_number: Option<u32>,
    addition: Option<&'a str>,
    street: Option<&'a str>,
    city: Option<&'a str>,
}

/// By postcode, and by city and street.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Index(BTreeSet<(String, Ean)>);

impl PostalAddress {
    /// With its postcode as the hub writes it, if it fits the hub's messages.
    pub(super) fn checked(mut self) -> Result<Self, String> {
        let postcode = plain(&self.postcode);
        let fits =
            |(place, byte): (usize, u8)| if place < 4 { byte.is_ascii_digit() } else { byte.is_ascii_uppercase() };
        if postcode.len() != 6 || !postcode.bytes().enumerate().all(fits) {
            return Err(format!("\"{:.40}\" is not a postcode; write one such as 1234AB", self.postcode));
        }
        self.postcode = postcode;
        if !(1..=99_999).contains(&self.house_number) {
            return Err("a house_number is from 1 to 99999".into());
        }
        for (name, value, longest) in
            [("addition", &mut self.addition, 6), ("street", &mut self.street, 24), ("city", &mut self.city, 24)]
        {
            *value = value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned);
            let is_unwritable =
                |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
            if value.as_ref().is_some_and(|value| value.chars().count() > longest || value.contains(is_unwritable)) {
                return Err(format!(
                    "the {name} does not fit the hub's messages; give one line of {longest} characters at most"
                ));
            }
        }
        Ok(self)
    }

    pub(super) fn write(&self, element: &mut Element) {
        put(element, &["StreetName"], self.street.as_ref());
        put(element, &["BuildingNr"], Some(self.house_number));
        put(element, &["ExBuildingNr"], self.addition.as_ref());
        put(element, &["ZIPCode"], Some(&self.postcode));
        put(element, &["CityName"], self.city.as_ref());
        put(element, &["Country"], Some("NL"));
    }

    fn keys(&self) -> impl Iterator<Item = String> {
        street_key(self.city.as_deref(), self.street.as_deref()).into_iter().chain([self.postcode.clone()])
    }
}

impl<'a> Wanted<'a> {
    pub(super) fn of(query: &'a Element) -> Self {
        let [postcode, number, addition, street, city] =
            ["ZIPCode", "BuildingNr", "ExBuildingNr", "StreetName", "CityName"].map(|name| text(query, name));
        Self { postcode, house_number: number.and_then(|number| number.parse().ok()), addition, street, city }
    }

    /// What to look up in an index, if it says enough.
    pub(super) fn key(&self) -> Option<String> {
        self.postcode.map(plain).or_else(|| street_key(self.city, self.street))
    }

    /// The address, if it names just one.
    pub(super) fn whole(&self) -> Option<PostalAddress> {
        let [addition, street, city] = [self.addition, self.street, self.city].map(|part| part.map(str::to_owned));
        let (postcode, house_number) = (self.postcode?.to_owned(), self.house_number?);
        PostalAddress { postcode, house_number, addition, street, city }.checked().ok()
    }

    /// A street or city that the register lacks is no reason to pass over an address.
    pub(super) fn matches(&self, address: &PostalAddress) -> bool {
        let agrees =
            |wanted: Option<&str>, own: Option<&str>| wanted.zip(own).is_none_or(|(a, b)| plain(a) == plain(b));
        self.house_number.is_none_or(|number| number == address.house_number)
            && agrees(self.postcode, Some(&address.postcode))
            && agrees(self.addition, address.addition.as_deref().or(Some("")))
            && agrees(self.street, address.street.as_deref())
            && agrees(self.city, address.city.as_deref())
    }
}

impl Index {
    pub(super) fn add(&mut self, ean: Ean, address: Option<&PostalAddress>) {
        self.0.extend(address.into_iter().flat_map(PostalAddress::keys).map(|key| (key, ean)));
    }

    pub(super) fn remove(&mut self, ean: Ean, address: Option<&PostalAddress>) {
        address.into_iter().flat_map(PostalAddress::keys).for_each(|key| _ = self.0.remove(&(key, ean)));
    }

    pub(super) fn at(&self, key: &str) -> impl Iterator<Item = Ean> {
        self.0.range((key.to_owned(), Ean(0))..=(key.to_owned(), Ean(u64::MAX))).map(|(_, ean)| *ean)
    }
}

fn street_key(city: Option<&str>, street: Option<&str>) -> Option<String> {
    Some(format!("{} {}", plain(city?), plain(street?)))
}

/// Without spaces or letter case.
fn plain(text: &str) -> String {
    text.split_whitespace().collect::<String>().to_uppercase()
}
