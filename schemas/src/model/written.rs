//! Values as people and spreadsheets write them, respelled for their type.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::Regex;

use super::lexical::Primitive;
use super::{Content, Shape};

const MONTHS: [&str; 12] = [
    "jan januari january",
    "feb februari february",
    "mrt mar maart march",
    "apr april",
    "mei may",
    "jun juni june",
    "jul juli july",
    "aug augustus august",
    "sep sept september",
    "okt oct oktober october",
    "nov november",
    "dec december",
];

impl Shape<'_> {
    /// Whether the element holds a value rather than other elements.
    pub fn holds_text(self) -> bool {
        matches!(self.definition().content, Content::Text(_))
    }

    /// `1-3-2026` as `2026-03-01`, `1,5` as `1.5`, and a code in the schema's letter case.
    ///
    /// Text that is not recognised is returned as it is, for validation to judge. Text with two readings is an error.
    /// `decimal_comma` says that the text comes from where a point may separate thousands.
    pub fn respell(self, text: &str, decimal_comma: bool) -> Result<String, String> {
        let Content::Text(simple) = &self.definition().content else { return Ok(text.to_owned()) };
        let respelled = match simple.primitive() {
            Primitive::Decimal | Primitive::Integer | Primitive::Float => respell_number(text, decimal_comma)?,
            _ if simple.check(text).is_ok() => None,
            Primitive::Date => {
                read_moment(text)?.filter(|(_, time)| time == "00:00:00").map(|(date, _)| date.to_string())
            }
            Primitive::DateTime => read_moment(text)?.map(|(date, time)| format!("{date}T{time}")),
            Primitive::Boolean => match &*text.to_lowercase() {
                "true" | "waar" => Some("true".into()),
                "false" | "onwaar" => Some("false".into()),
                _ => None,
            },
            _ => simple.allowed.iter().find(|code| code.eq_ignore_ascii_case(text)).cloned(),
        };
        Ok(respelled.unwrap_or_else(|| text.to_owned()))
    }
}

/// `1.234,5` as `1234.5`. `None` when there is nothing to respell, and an error when it has two readings.
pub fn respell_number(text: &str, decimal_comma: bool) -> Result<Option<String>, String> {
    static GROUPED: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"\A[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]+)?\z", r"\A[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?\z"]
            .map(|pattern| Regex::new(pattern).expect("it is valid"))
    });
    let marks = text.matches(['.', ',']).count();
    let (by_points, by_commas) = (GROUPED[0].is_match(text), GROUPED[1].is_match(text));
    if marks == 1 && if decimal_comma { by_points } else { by_commas } {
        return Err(format!(
            "{text} may be a fraction or a number of thousands; write it without a thousands separator"
        ));
    }
    Ok(match marks {
        1 => Some(text.replace(',', ".")),
        _ if by_points => Some(text.replace('.', "").replace(',', ".")),
        _ => by_commas.then(|| text.replace(',', "")),
    })
}

/// The day in text such as `1-3-2026 9:30`, and the time with its zone if it has one. An error when it has two readings.
pub fn read_moment(text: &str) -> Result<Option<(Date, String)>, String> {
    static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
        let date = r"([0-9]{1,4}|[a-z]+)([-/. ]) ?([0-9]{1,2}|[a-z]+)[-/., ] ?([0-9]{1,4})";
        let time = r"(?:[t ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?(z|[+-][0-9]{2}:[0-9]{2})?)?";
        Regex::new(&format!(r"\A{date}{time}\z")).expect("it is valid")
    });
    let lower = text.to_lowercase();
    let Some(found) = MOMENT.captures(&lower) else { return Ok(None) };
    let part = |index| found.get(index).map_or("", |part| part.as_str());
    let date = |year: &str, month: &str, day: &str| {
        let by_name = || MONTHS.iter().zip(1..).find(|(names, _)| names.split(' ').any(|name| name == month));
        Date::new(year.parse().ok()?, month.parse().ok().or_else(|| Some(by_name()?.1))?, day.parse().ok()?).ok()
    };
    let (first, second, last) = (part(1), part(3), part(4));
    let date = if first.len() == 4 && first.parse::<u16>().is_ok() {
        date(first, second, last)
    } else if last.len() != 4 {
        return Err(format!("{text} has no full year; write it like 1-3-2026"));
    } else {
        // Dutch puts the day first. Slashes are also how an American spreadsheet puts the month first.
        let month_first = date(last, first, second).filter(|_| part(2) == "/" || first.parse::<u8>().is_err());
        match (date(last, second, first), month_first) {
            (Some(one), Some(other)) if one != other => {
                return Err(format!(
                    "{text} may be {one} or {other}, and nothing settles the order of day and month; write the one that you mean like that"
                ));
            }
            (one, other) => one.or(other),
        }
    };
    let time = format!("{:0>2}:{:0>2}:{:0>2}{}", part(5), part(6), part(7), part(8).to_uppercase());
    Ok(date.map(|date| (date, time)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_have_one_reading_or_are_refused() {
        let day = |text| read_moment(text).map(|found| found.map(|(date, time)| format!("{date} {time}")));
        for text in
            ["1-3-2026", "01.03.2026", "2026/3/1", "1-mrt-2026", "March 1, 2026", "1 maart 2026", "1-3-2026 0:00"]
        {
            assert_eq!(day(text), Ok(Some("2026-03-01 00:00:00".into())), "{text}");
        }
        assert_eq!(day("3/13/2026 9:30"), Ok(Some("2026-03-13 09:30:00".into())));
        assert_eq!(day("3-13-2026"), Ok(None));
        assert!(day("1/3/2026").unwrap_err().contains("2026-03-01 or 2026-01-03"));
        assert!(day("1-3-26").unwrap_err().contains("full year"));
    }

    #[test]
    fn numbers_have_one_reading_or_are_refused() {
        for (text, comma, plain) in [
            ("1,5", true, "1.5"),
            ("1,234", true, "1.234"),
            ("1.234,5", true, "1234.5"),
            ("1,234.5", false, "1234.5"),
            ("0.125", true, "0.125"),
        ] {
            assert_eq!(respell_number(text, comma), Ok(Some(plain.into())));
        }
        assert!(respell_number("12.345", true).is_err() && respell_number("12,345", false).is_err());
    }
}
