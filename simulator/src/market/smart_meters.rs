//! P4: queries to smart meters, and the readings that they yield.

use edsn_schemas::{Element, Header, Party, PartyId, page_items};
use jiff::civil::Date;
use jiff::{SignedDuration, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::batches::{Scripted, scripted_code};
use super::connection::Product;
use super::fields::{self, put};
use super::ids::{Company, Ean};
use super::queues::{Address, Item};
use super::{AMSTERDAM, Market, Refusal};

/// At least the size of a result without its readings, and of one reading.
pub(super) const RESULT_BYTES: usize = 1500;
pub(super) const READING_BYTES: usize = 120;
/// Meters count from 2000-01-01.
const INSTALLED: i64 = 946_684_800;
const P4: Names =
    Names { meter: "P4EnergyMeter", register: "P4Register", reading: "P4Reading", time: "ReadingDateTime" };

/// One connection of a request. Its readings follow from these facts alone.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Query {
    ean: String,
    reference: Option<String>,
    reason: String,
    asked_date: Option<String>,
    /// The meter and the day, or a rejection code.
    outcome: Result<(Meter, Date), String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Meter {
    pub ean: Ean,
    pub product: Product,
}

/// What a service calls the elements of a meter's readings.
pub(super) struct Names {
    pub meter: &'static str,
    pub register: &'static str,
    pub reading: &'static str,
    pub time: &'static str,
}

impl Market {
    pub(super) fn query_meters(&self, sender: &PartyId, request: &Element, scripted: &Scripted) {
        let receiver: Option<PartyId> = Header::of(request).receiver.and_then(|id| id.parse().ok());
        let grid_operator = receiver.clone().filter(|receiver| *receiver != Party::hub().id).map(Company::from);
        let address =
            Address { receiver: receiver.clone(), ..Address::new(sender, "P4CollectedDataBatchResultRequest") };
        let (supplier, today) = (sender.clone().into(), self.today());
        for point in page_items(request) {
            let field = |name| fields::text(point, name).map(str::to_owned);
            let query = Query {
                ean: field("EANID").unwrap_or_default(),
                reference: field("ExternalReference"),
                reason: field("QueryReason").unwrap_or_default(),
                asked_date: field("QueryDate"),
                outcome: match scripted_code(scripted, point) {
                    Some(code) => Err(code.to_owned()),
                    None => {
                        self.meter(point, supplier, grid_operator, today).map_err(|refusal| refusal.p4_code().into())
                    }
                },
            };
            self.queue(address.clone(), Item::Query(Box::new(query)));
        }
    }

    fn meter(
        &self,
        point: &Element,
        supplier: Company,
        grid_operator: Option<Company>,
        today: Date,
    ) -> Result<(Meter, Date), Refusal> {
        let day = fields::text(point, "QueryDate").map_or(today.yesterday().ok(), fields::date);
        let day = day.filter(|day| *day <= today);
        let product = self.with_connection(point, |connection| {
            grid_operator.map_or(Ok(()), |named| connection.check_grid_operator(named))?;
            connection.presume_supplier(supplier);
            if !connection.may_read(supplier, day.unwrap_or(today)) {
                return Err(Refusal::NotTheSupplier);
            }
            if connection.smart_meter { Ok(connection.product) } else { Err(Refusal::NoSmartMeter) }
        })?;
        Ok((Meter { ean: fields::ean(point)?, product }, day.ok_or(Refusal::FutureDate)?))
    }
}

impl Query {
    pub(super) fn page_bytes(&self) -> usize {
        let readings = self.outcome.as_ref().map_or(0, |(meter, _)| {
            meter.product.registers(self.is_interval()).len() * if self.is_interval() { 101 } else { 1 }
        });
        RESULT_BYTES + readings * READING_BYTES
    }

    pub(super) fn to_element(&self) -> Element {
        let mut point = Element::new("", "P4MeteringPoint");
        put(&mut point, &["EANID"], Some(&self.ean));
        put(&mut point, &["ExternalReference"], self.reference.as_ref());
        put(&mut point, &["QueryDate"], self.asked_date.as_ref());
        put(&mut point, &["QueryReason"], Some(&self.reason));
        match &self.outcome {
            Ok((meter, day)) => point.children.push(meter.read([*day], self.is_interval(), &P4)),
            Err(code) => fields::explain(point.ensure(&["P4Rejection", "Rejection"]), code),
        }
        point
    }

    fn is_interval(&self) -> bool {
        self.reason == "INT"
    }
}

impl Meter {
    pub(super) fn read(self, days: impl IntoIterator<Item = Date>, is_interval: bool, names: &Names) -> Element {
        let moments = Vec::from_iter(days.into_iter().flat_map(|day| self.moments(day, is_interval)));
        let mut meter = Element::new("", names.meter);
        put(&mut meter, &["ID"], Some(self.product.meter_id(self.ean)));
        for (id, share) in self.product.registers(is_interval) {
            let mut register = Element::new("", names.register);
            put(&mut register, &["ID"], Some(id));
            put(&mut register, &["MeasureUnit"], Some(if self.product == Product::Gas { "DM3" } else { "WH" }));
            // Each connection has a steady use of its own, so that readings rise and days join up.
            let per_quarter = share * (10 + (self.ean.0 % 7).cast_signed());
            register.children.extend(moments.iter().map(|(quarters, time)| {
                let mut reading = Element::new("", names.reading);
                put(&mut reading, &["Reading"], Some(quarters * per_quarter));
                put(&mut reading, &[names.time], Some(time));
                reading
            }));
            meter.children.push(register);
        }
        meter
    }

    /// Quarter-hours since installation and local time: the day's start, or each step up to the next day's.
    fn moments(self, day: Date, is_interval: bool) -> Vec<(i64, String)> {
        let step = SignedDuration::from_mins(if self.product == Product::Gas { 60 } else { 15 });
        let start = day.to_zoned_datetime(AMSTERDAM.clone()).ok();
        let next = |time: &ZonedDateTime| time.checked_add(step).ok().filter(|_| is_interval && time.date() == day);
        let describe = |time: ZonedDateTime| {
            ((time.timestamp().as_second() - INSTALLED).max(0) / 900, time.strftime("%FT%T%:z").to_string())
        };
        std::iter::successors(start, next).map(describe).collect()
    }
}

impl Product {
    pub(super) fn meter_id(self, ean: Ean) -> String {
        format!("{}{ean}", if self == Self::Gas { 'G' } else { 'E' })
    }

    /// OBIS codes with their share of the use. The totals are the sums of the two tariffs.
    pub(super) fn registers(self, is_interval: bool) -> &'static [(&'static str, i64)] {
        match (self, is_interval) {
            (Self::Gas, _) => &[("1.8.0", 3)],
            (Self::Electricity, true) => &[("1.8.0", 7), ("2.8.0", 3)],
            (Self::Electricity, false) => &[("1.8.1", 3), ("1.8.2", 4), ("2.8.1", 1), ("2.8.2", 2)],
        }
    }
}
