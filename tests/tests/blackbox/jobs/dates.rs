//! Dates in expressions and in the dictionary.

use serde_json::{Value, json};

use super::bench::{Bench, assert_holds};

/// Each as a route of one job: what it gives, or else its error.
fn results(expressions: &[&str]) -> Vec<Result<Value, Value>> {
    let route =
        |(expression, number)| format!("[[routes]]\ntype = 'file'\npath = '{number}'\ncontent = \"[{expression}]\"\n");
    let (bench, profile) = (Bench::new(), String::from_iter(expressions.iter().zip(0..).map(route)));
    let job = bench.start(
        &profile,
        r#"{"typed": "26-3-2027", "days": "3", "empty": "",
        "early": "2027-03-01T10:30:00+02:00", "late": "2027-03-01T09:00:00Z"}"#,
    );
    let result = |number: usize| match &job["routes"][number]["error"] {
        Value::Null => Ok(bench.read(&number.to_string()).parse::<Value>().unwrap()[0].clone()),
        error => Err(error.clone()),
    };
    (0..expressions.len()).map(result).collect()
}

#[test]
fn dates_are_read_moved_compared_and_written() {
    let cases = [
        ("input.typed | date('%d-%m-%Y')", json!("2027-03-26")),
        ("'03/01/2027' | date('%m/%d/%Y')", json!("2027-03-01")),
        ("'1 maart 2027' | date", json!("2027-03-01")),
        ("'2027-02-28T23:30:00Z' | date", json!("2027-03-01")),
        ("input.empty | date(default='2027-01-01')", json!("2027-01-01")),
        ("input.typed | add_days(input.days)", json!("2027-03-29")),
        ("'2028-03-01' | add_days(-1)", json!("2028-02-29")),
        ("'2027-01-31' | add_months(1)", json!("2027-02-28")),
        ("'2027-03-31' | days_since(input.typed)", json!(5)),
        ("'2027-03-25' | workday", json!("2027-03-25")),
        ("input.typed | workday", json!("2027-03-30")),
        ("'2027-04-27' | workday(also=['28-4-2027'])", json!("2027-04-29")),
        ("input.typed | workday(holidays=[])", json!("2027-03-26")),
        ("'2027-03-01' | format_date('%d-%m-%Y')", json!("01-03-2027")),
        ("'2027-07-01T10:00:00Z' | format_date('%H:%M')", json!("12:00")),
        ("today == now | date and today() == today", json!(true)),
        ("input.typed < '2027-04-01' and '9-3-2027' < input.typed", json!(true)),
        ("input.typed == '2027-03-26' and '2027-03-26' in [input.typed]", json!(true)),
        ("['1-4-2027', input.typed, '9-3-2027'] | sort", json!(["9-3-2027", "26-3-2027", "1-4-2027"])),
        ("input.early < input.late and input.late < '2027-03-01T09:00:00.5Z'", json!(true)),
        ("[input.late, input.early] | min", json!("2027-03-01T10:30:00+02:00")),
        ("'2027-02-28T23:30:00Z' > input.late | date", json!(true)),
        ("input.late > '2027-03' and input.late < '2028'", json!(true)),
        ("([{'day': input.typed}] | lookup(day='2027-03-26')).day", json!("26-3-2027")),
        ("['1-4-2027', input.typed] | max", json!("1-4-2027")),
    ];
    for ((expression, expected), found) in cases.iter().zip(results(&cases.each_ref().map(|case| case.0))) {
        assert_eq!(found.as_ref(), Ok(expected), "{expression}");
    }
}

#[test]
fn what_is_no_date_or_has_two_readings_is_an_error() {
    let cases = [
        ("'31-02-2027' | date('%d-%m-%Y')", "is no date"),
        ("'2027-02-31' | date", "is no date"),
        ("'1-3-27' | date('%d-%m-%Y')", "is no date"),
        ("'2027-03-01 x' | date('%Y-%m-%d')", "is no date"),
        ("'01/03/2027' | add_days(1)", "may be 2027-03-01 or 2027-01-03"),
        ("today < '01/03/2027'", "may be"),
        ("today < 'soon'", "only one is a date"),
        ("none < today", "only one is a date"),
        ("today + 1", "no number"),
        ("today | add_days(1.5)", "no whole number"),
        ("today | add_months(999999999)", "outside the years"),
        ("today | format_date('%')", "no format"),
        ("input.typd | workday", "did you mean typed?"),
        ("today | workday(holidays=input.free)", "undefined"),
    ];
    for ((expression, cause), found) in cases.iter().zip(results(&cases.map(|case| case.0))) {
        assert_holds(&found.expect_err(expression), cause);
    }
}

#[test]
fn the_dictionary_takes_a_date_as_a_sheet_does_and_a_variable_may_still_be_called_today() {
    let entries =
        "dictionary = { day = { type = 'date', input = true, output = true }, own = { type = 'any', output = true } }";
    let (bench, profile) = (Bench::new(), format!("{entries}\nmapping = [{{ set = {{ today = 1, own = 'today' }} }}]"));
    assert_eq!(
        bench.start_with(&profile, "{}", "--set day=1-mrt-2027").job()["dictionary"],
        json!({ "day": "2027-03-01", "own": 1 })
    );
    bench.start_with(&profile, "{}", "--set day=31-2-2027").exits(2).says("is no date");
}
