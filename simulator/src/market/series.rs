//! A smart meter's daily readings over a period. They are the ones that P4 gives for each day.

use edsn_schemas::Element;
use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::connection::Product;
use super::fields::{self, POINT, SUPPLIER, put};
use super::ids::Ean;
use super::smart_meters::{Meter, Names, READING_BYTES, RESULT_BYTES};
use super::{Market, Refusal};

const MAX_DAYS: i32 = 1100;
const HISTORY: Names =
    Names { meter: "Portaal_EnergyMeter", register: "Register", reading: "Reading", time: "ReadingDateTime" };
const DIFFERENTIAL: Names = Names { time: "ReadingDate", ..HISTORY };

/// The new readings of a subscription.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Series {
    pub ean: Ean,
    pub product: Product,
    pub reference: Option<Box<str>>,
    pub first: Date,
    pub last: Date,
}

impl Market {
    /// The days asked for, as far as they have begun and were the supplier's.
    pub(super) fn history(&self, request: &Element) -> Result<Element, Refusal> {
        let (ean, today) = (fields::ean(request)?, self.today());
        let supplier = fields::company(request, SUPPLIER).ok_or(Refusal::UnknownSupplier)?;
        let day = |name| fields::text(request, name).and_then(fields::date).ok_or(Refusal::WrongPeriod);
        let (first, last) = (day("DateFrom")?, day("DateTo")?.min(today));
        let connection = self.with_connection(request, |connection| {
            connection.presume_supplier(supplier);
            if connection.smart_meter { Ok(connection.clone()) } else { Err(Refusal::NoSmartMeter) }
        })?;
        let days = Vec::from_iter(days(first, last).filter(|day| connection.may_read(supplier, *day)));
        if days.is_empty() {
            return Err(Refusal::NotTheSupplier);
        }
        Ok(point(Meter { ean, product: connection.product }, days, &HISTORY))
    }
}

impl Series {
    pub(super) fn page_bytes(&self) -> usize {
        RESULT_BYTES + days(self.first, self.last).count() * self.product.registers(false).len() * READING_BYTES
    }

    pub(super) fn to_element(&self) -> Element {
        let mut point =
            point(Meter { ean: self.ean, product: self.product }, days(self.first, self.last), &DIFFERENTIAL);
        put(&mut point, &["Query", "ExternalReference"], self.reference.as_ref());
        point
    }
}

/// Both included. Of a longer period than a series may have, the end.
pub(super) fn days(first: Date, last: Date) -> impl Iterator<Item = Date> {
    let first = first.max(last.saturating_sub((MAX_DAYS - 1).days()));
    first.series(1.day()).take_while(move |day| *day <= last)
}

fn point(meter: Meter, days: impl IntoIterator<Item = Date>, names: &Names) -> Element {
    let mut point = Element::new("", POINT);
    put(&mut point, &["EANID"], Some(meter.ean));
    point.children.push(meter.read(days, false, names));
    point
}
