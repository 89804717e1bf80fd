//! Attempts over time, as stacked bars.

use jiff::Timestamp;
use maud::{Markup, html};

use crate::model::Attempts;
use crate::model::time::local;

const WIDTH: f64 = 1000.;
const HEIGHT: f64 = 150.;
const LEFT: f64 = 44.;
const TOP: f64 = 10.;

pub fn chart(buckets: &[(Timestamp, Attempts)]) -> Markup {
    let mut sum = Attempts::default();
    buckets.iter().for_each(|(_, counts)| sum.add(*counts));
    let ceiling = round_up(buckets.iter().map(|(_, counts)| counts.total()).max().unwrap_or_default());
    let (step, y) =
        ((WIDTH - LEFT) / buckets.len() as f64, |count: u64| TOP + HEIGHT * (1. - count as f64 / ceiling as f64));
    html! {
        figure .card.padded {
            figcaption { @for (class, label, count) in series(sum) { span class={ "legend " (class) } { strong { (count) } " " (label) } } }
            svg viewBox={ "0 0 " (WIDTH) " " (TOP + HEIGHT + 22.) } role="img" aria-label="Attempts over time" {
                @for count in [0, ceiling / 2, ceiling] {
                    line x1=(LEFT) x2=(WIDTH) y1=(y(count)) y2=(y(count)) {}
                    text x=(LEFT - 8.) y=(y(count) + 4.) text-anchor="end" { (count) }
                }
                @for (index, (start, counts)) in buckets.iter().enumerate() {
                    @let (x, parts) = (LEFT + step * index as f64, series(*counts));
                    @if index % (buckets.len() / 6) == 0 { text x=(x) y=(TOP + HEIGHT + 18.) { (local(*start, "%R")) } }
                    @for (place, (class, label, count)) in parts.into_iter().enumerate().filter(|(_, part)| part.2 > 0) {
                        @let below: u64 = parts[..place].iter().map(|part| part.2).sum();
                        rect class=(class) x=(x + 1.5) width=(step - 3.) y=(y(below + count)) height=(y(below) - y(below + count)) {
                            title { (local(*start, "%R")) ": " (count) " " (label) }
                        }
                    }
                }
                @if sum.total() == 0 { text .none x=(WIDTH / 2.) y=(TOP + HEIGHT / 3.) text-anchor="middle" { "Nothing was sent in this period." } }
            }
        }
    }
}

fn series(counts: Attempts) -> [(&'static str, &'static str, u64); 4] {
    [
        ("answered", "answered", counts.answered),
        ("rejected", "rejected", counts.rejected),
        ("faults", "faults", counts.faults),
        ("failed", "without a usable answer", counts.failed),
    ]
}

/// A round, even number.
fn round_up(count: u64) -> u64 {
    let unit = 10_u64.pow(count.max(1).ilog10());
    count.max(1).next_multiple_of(unit).next_multiple_of(2)
}
