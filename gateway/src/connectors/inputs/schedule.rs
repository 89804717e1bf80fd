//! The `schedule` input, and the timing of every time-driven input.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use futures_util::future::BoxFuture;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use crate::model::time::{self, MARKET_ZONE};
use crate::model::{Format, LastTick, Problem};
use crate::profiles::{Inlet, Offer, Section, Source};

/// Sleeping is cut into pieces, because the clock may be set, or the machine suspended, meanwhile.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
    /// Whether a time that was missed runs late.
    catch_up: bool,
    /// The pattern and the zone.
    text: String,
}

impl Schedule {
    pub fn parse(section: &mut Section) -> Result<Self, Problem> {
        let pattern = section.require::<String>("cron")?;
        // Lists and ranges are fixed times too: they run once on the days that the clocks change.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser
            .parse(&pattern.value)
            .map_err(|error| pattern.problem(format!("{error}; write it like \"*/5 * * * *\"")))?;
        let name = section.take("time_zone")?.unwrap_or_else(|| pattern.holding(time::zone_name()));
        let zone = time::zone(&name.value)
            .ok_or_else(|| name.problem(format!("unknown time zone; use a name such as {MARKET_ZONE} or UTC")))?;
        let (catch_up, text) = (section.get("catch_up")?.unwrap_or(true), format!("{} {}", pattern.value, name.value));
        let schedule = Self { cron, zone, catch_up, text };
        schedule.next_after(Timestamp::now()).map(|_| schedule).map_err(|cause| pattern.problem(cause))
    }

    /// Waits for the next time that matches and returns it, or at once the latest that was missed. Every node gets
    /// the same one. It counts as missed until it is `done`. `part` tells apart the schedules of one profile.
    pub async fn tick(&self, inlet: &Inlet, part: &str) -> Result<Timestamp, String> {
        let store = &inlet.engine.gateway.store;
        let known = inlet
            .persist(|| async { store.get::<LastTick>(key(inlet, part)).await.map_err(|error| error.to_string()) });
        let (known, now) = (known.await.filter(|known| known.schedule == self.text), Timestamp::now());
        let last = known.as_ref().map_or(now, |known| known.time);
        let mut next = self.next_after(last.min(now))?;
        if known.is_none() {
            self.done(inlet, part, now).await;
            tracing::info!(profile = %inlet.name, "its schedule starts at {}", time::display(next));
        }
        if next <= now {
            let missed = self.cron.find_previous_occurrence(&self.zoned(now), true);
            let missed = missed.map_or(next, |missed| missed.timestamp().max(next));
            let verdict = if self.catch_up { "it runs now" } else { "it is skipped, as catch_up = false" };
            tracing::info!(profile = %inlet.name, "its schedule missed {}; {verdict}", time::display(missed));
            next = if self.catch_up { missed } else { self.next_after(now)? };
        }
        while Timestamp::now() < next {
            tokio::time::sleep(time::until(next).min(LONGEST_SLEEP)).await;
            if Timestamp::now() < now {
                next = next.min(self.next_after(Timestamp::now())?);
            }
        }
        Ok(next)
    }

    pub async fn done(&self, inlet: &Inlet, part: &str, time: Timestamp) {
        let tick = LastTick { key: key(inlet, part), schedule: self.text.clone(), time };
        inlet.persist(|| async { inlet.writer().put(tick.clone()).await.map_err(|error| error.to_string()) }).await;
    }

    fn zoned(&self, time: Timestamp) -> ZonedDateTime {
        Timestamp::from_second(time.as_second()).unwrap_or(time).to_zoned_datetime(self.zone.clone())
    }

    fn next_after(&self, time: Timestamp) -> Result<Timestamp, String> {
        let next = self.cron.find_next_occurrence(&self.zoned(time), false);
        next.map(|next| next.timestamp()).map_err(|_| "this never matches; check its day and month".into())
    }
}

impl Source for Schedule {
    fn run<'a>(&'a self, inlet: &'a Inlet) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            loop {
                inlet.report(None).await;
                let tick = self.tick(inlet, "").await?;
                // In UTC, so that the key is the same on every node.
                let bytes = serde_json::json!({ "time": tick }).to_string().into();
                let key = Some(format!("schedule {tick}"));
                let offer = Offer { bytes, format: Some(Format::Json), source: key.clone(), key, ..Offer::default() };
                inlet.persist(|| inlet.store(&offer)).await;
                self.done(inlet, "", tick).await;
            }
        })
    }
}

fn key(inlet: &Inlet, part: &str) -> String {
    format!("{}\t{part}", inlet.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_follows_its_zone_through_a_change_of_clocks() {
        let schedule = Schedule::parse(&mut Section::parse("cron = '30 6 * * *'").unwrap()).unwrap();
        let next = |after: &str| schedule.next_after(after.parse().unwrap()).unwrap().to_string();
        assert_eq!(next("2027-03-27T00:00:00.5Z"), "2027-03-27T05:30:00Z");
        assert_eq!(next("2027-03-27T05:30:00.001Z"), "2027-03-28T04:30:00Z");
    }

    #[test]
    fn a_fixed_time_runs_once_on_the_days_that_the_clocks_change() {
        for pattern in ["30 2,14 * * *", "30 2,14 * * 0", "0 30 2,14 * * *"] {
            let schedule = Schedule::parse(&mut Section::parse(&format!("cron = '{pattern}'")).unwrap()).unwrap();
            for (midnight, noon) in
                [("2027-03-27T23:00:00Z", "2027-03-28T10:00:00Z"), ("2027-10-30T22:00:00Z", "2027-10-31T11:00:00Z")]
            {
                let times = std::iter::successors(midnight.parse().ok(), |time| schedule.next_after(*time).ok());
                let morning = times.skip(1).take_while(|time| *time < noon.parse().unwrap());
                assert_eq!(morning.count(), 1, "{pattern} after {midnight}");
            }
        }
    }
}
