//! The `schedule` input, and the timing of every time-driven input.

use std::time::Duration;

use croner::Cron;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Source;
use crate::engine::Offer;
use crate::engine::inputs::Inlet;
use crate::engine::profile::Section;
use crate::error::Problem;
use crate::store::Format;
use crate::time::{self, MARKET_ZONE};

/// Sleeping is cut into pieces, because the clock may be set, or the machine suspended, meanwhile.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub fn parse(section: &mut Section) -> Result<Self, Problem> {
        let pattern = section.require::<String>("cron")?;
        let cron = pattern
            .value
            .parse()
            .map_err(|error| pattern.problem(format!("{error}; write it like \"*/5 * * * *\"")))?;
        let name = section.take("time_zone")?.unwrap_or_else(|| pattern.holding(MARKET_ZONE.to_owned()));
        let zone = TimeZone::get(&name.value)
            .map_err(|_| name.problem(format!("unknown time zone; use a name such as {MARKET_ZONE} or UTC")))?;
        let schedule = Self { cron, zone };
        schedule.next_after(Timestamp::now()).map(|_| schedule).map_err(|cause| pattern.problem(cause))
    }

    /// Waits for the next time that matches, and returns it. Every node gets the same one.
    pub async fn tick(&self) -> Result<Timestamp, String> {
        let next = self.next_after(Timestamp::now())?;
        while Timestamp::now() < next {
            tokio::time::sleep(time::until(next).min(LONGEST_SLEEP)).await;
        }
        Ok(next)
    }

    fn next_after(&self, time: Timestamp) -> Result<Timestamp, String> {
        let whole_second =
            Timestamp::from_second(time.as_second()).unwrap_or(time).to_zoned_datetime(self.zone.clone());
        let next = self.cron.find_next_occurrence(&whole_second, false);
        next.map(|next| next.timestamp()).map_err(|_| "this never matches; check its day and month".into())
    }
}

impl Source for Schedule {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            loop {
                inlet.report(None).await;
                let time = time::display(self.tick().await?);
                let bytes = serde_json::json!({ "time": time }).to_string().into();
                let key = Some(format!("schedule {time}"));
                let offer = Offer { bytes, format: Some(Format::Json), source: key.clone(), key, ..Offer::default() };
                inlet.persist(|| inlet.store(&offer)).await;
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_follows_its_zone_through_a_change_of_clocks() {
        let schedule = Schedule::parse(&mut Section::parse("cron = '30 6 * * *'").unwrap()).unwrap();
        let next = |after: &str| time::display(schedule.next_after(after.parse().unwrap()).unwrap());
        assert_eq!(next("2027-03-27T00:00:00.5Z"), "2027-03-27T05:30:00Z");
        assert_eq!(next("2027-03-27T05:30:00.001Z"), "2027-03-28T04:30:00Z");
    }
}
