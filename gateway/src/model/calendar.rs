//! Dutch working days.

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};

/// Days after Easter Sunday: Good Friday, Easter Monday, Ascension Day and Whit Monday.
const AFTER_EASTER: [i16; 4] = [-2, 1, 39, 50];

/// This day, or the next that is no weekend and no holiday.
pub fn workday(day: Date, is_holiday: impl Fn(Date) -> bool) -> Option<Date> {
    day.series(1.day()).find(|day| !matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday) && !is_holiday(*day))
}

/// The public holidays that can fall on a weekday. King's Day moves only from a Sunday to a Saturday.
pub fn is_holiday(day: Date) -> bool {
    let is_fixed = matches!((day.month(), day.day()), (1, 1) | (4, 27) | (5, 5) | (12, 25 | 26));
    is_fixed
        || easter(day.year()).is_some_and(|easter| AFTER_EASTER.contains(&(day.day_of_year() - easter.day_of_year())))
}

/// The first Sunday after the church's full moon of spring.
fn easter(year: i16) -> Option<Date> {
    let (cycle, century) = (year % 19, year / 100);
    let days = (19 * cycle + 15 + century - century / 4 - (8 * century + 13) / 25).rem_euclid(30);
    let days = days - i16::from(days == 29 || (days == 28 && cycle > 10));
    Date::new(year, 3, 21).ok()?.checked_add(days.days()).ok()?.nth_weekday(1, Weekday::Sunday).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn easter_is_where_the_almanac_has_it() {
        let known = ["1954-04-18", "1981-04-19", "2008-03-23", "2026-04-05", "2027-03-28", "2038-04-25", "2049-04-18"];
        for day in known.map(|day| day.parse::<Date>().unwrap()) {
            assert_eq!(easter(day.year()), Some(day));
        }
    }

    #[test]
    fn the_weekdays_that_are_no_workdays_in_a_year() {
        let year = jiff::civil::date(2026, 1, 1).series(1.day()).take(365);
        let free = year.filter(|day| workday(*day, |_| false) == Some(*day) && workday(*day, is_holiday) != Some(*day));
        let free = Vec::from_iter(free.map(|day| day.strftime("%-d/%-m").to_string()));
        assert_eq!(free, ["1/1", "3/4", "6/4", "27/4", "5/5", "14/5", "25/5", "25/12"]);
    }
}
