use minijinja::Value;

use super::escape::Escape;
use super::names::Names;
use super::{Expression, Template, json};
use crate::model::Format;
use crate::profiles::tree;

const INPUT: &str = r##"{"amount": 12.50, "count": "3", "code": "007", "name": "Jansen & Zn", "dutch": "1.234,5",
    "unclear": "1,234", "empty": "", "none": null, "price": {"@currency": "EUR", "#text": "12.50"}, "twice": ["5", "6"],
    "rows": [{"a": "9.5"}, {"a": "100"}, {"a": "10.25"}]}"##;

fn scope(input: &str, format: Format) -> Value {
    Value::from_pairs([("input", tree::read(input.as_bytes(), format, Default::default()).unwrap())])
}

fn render(escape: Escape, source: &str) -> Result<String, String> {
    Template::compile("t", source, escape, &Names::default()).unwrap().render(&scope(INPUT, Format::Json))
}

fn print(expression: &str) -> Result<String, String> {
    render(Escape::Text, &format!("{{{{ {expression} }}}}"))
}

#[test]
fn text_that_is_a_number_calculates_and_compares_exactly() {
    for (expression, expected) in [
        ("input.amount", "12.50"),
        ("input.amount > 100", "false"),
        ("100 >= input.amount", "true"),
        ("input.amount * 2", "25.00"),
        ("input.amount * 1.21", "15.1250"),
        ("input.amount + input.count", "15.50"),
        ("input.amount - 12.5", "0.00"),
        ("'owes' if input.amount - 12.5 else 'paid'", "paid"),
        ("input.amount / 4", "3.125"),
        ("input.amount // 4", "3"),
        ("-input.amount % 4", "3.50"),
        ("input.amount ** 2", "156.2500"),
        ("input.dutch + 1", "1235.5"),
        ("input.unclear | decimal(',') * 2", "2.468"),
        ("input.empty | decimal(default=0) + 1", "1"),
        ("input.amount == 12.5", "true"),
        ("input.amount * 2 == '25'", "true"),
        ("input.amount in [1, 12.5]", "true"),
        ("input.amount not in [1, 2]", "true"),
        ("9 < input.amount < 100", "true"),
        ("9 < input.amount < 10", "false"),
        ("input.count < input.amount", "true"),
        ("input.count is odd", "true"),
        ("range(input.count + 0) | list", "[0,1,2]"),
        ("input.rows | sum(attribute='a')", "119.75"),
        ("input.rows | map(attribute='a') | max", "100"),
        ("input.rows | sort(attribute='a') | map(attribute='a') | join(' ')", "9.5 10.25 100"),
        ("input.rows | selectattr('a', '>', 10) | list | length", "2"),
        ("(input.amount * 0.214) | round(2)", "2.68"),
        ("'%.2f %03d' | format(input.amount * 0.214, input.count)", "2.68 003"),
        ("(input.amount * 2) | replace('.', ',')", "25,00"),
        ("(input.amount * 2) | int", "25"),
        ("(input.amount * 2) ~ ' EUR'", "25.00 EUR"),
        ("input.price > 100", "false"),
        ("input.price == 12.5", "true"),
        ("input.price * 2", "25.00"),
        ("input.count | decimal * 0.1", "0.3"),
        ("input.dutch | float", "1234.5"),
        ("[input.amount] == [12.5]", "true"),
        ("input.rows | groupby('a') | map('first') | join(' ')", "9.5 10.25 100"),
        ("{'a': '10', 'b': '9'} | dictsort(by='value') | first | first", "b"),
    ] {
        assert_eq!(print(expression).as_deref(), Ok(expected), "{expression}");
    }
}

#[test]
fn other_text_and_numbers_behave_as_in_jinja() {
    for (expression, expected) in [
        ("input.code == '7'", "false"),
        ("input.name == 7", "false"),
        ("input.code ~ input.count", "0073"),
        ("input.name + '!'", "Jansen & Zn!"),
        ("'order-' + input.code + input.count", "order-0073"),
        ("input.none ~ 'x'", "x"),
        ("'0' * (5 - input.code | length) ~ input.code", "00007"),
        ("input.count * '-'", "---"),
        ("'2027-01-09' < '2027-01-10' ~ input.empty", "true"),
        ("(input.rows | length) / 2 - 1", "0.5"),
        ("-(input.rows | length)", "-3"),
        ("[input.code] + [1]", "[\"007\",1]"),
        ("['b', input.name, 'A'] | sort | first", "A"),
        ("'Zn' in input.name", "true"),
    ] {
        assert_eq!(print(expression).as_deref(), Ok(expected), "{expression}");
    }
}

#[test]
fn what_cannot_be_exact_fails_and_names_a_filter() {
    for expression in [
        "input.name > 100",
        "input.name * 2",
        "input.empty + 1",
        "input.none < 1",
        "input.twice > 100",
        "input.twice * 2",
        "input.empty + input.count",
        "input.count + input.name",
        "input.unclear > 2",
        "[1, input.name] | max",
        "input.amount ** 0.5",
        "input.amount ** 100",
    ] {
        assert!(print(expression).unwrap_err().contains("`| "), "{expression}");
    }
    assert!(print("input.amount / 0").unwrap_err().contains("zero"));
}

#[test]
fn a_sheets_separator_says_what_a_comma_means() {
    let double = |sheet| {
        let expression = Expression::compile("input[0].a * 2", &Names::default()).unwrap();
        expression.evaluate(&scope(sheet, Format::Csv)).map(|value| value.to_string())
    };
    assert_eq!(double("a;b\n1,234;x").as_deref(), Ok("2.468"));
    assert_eq!(double("a,b\n1.234,x").as_deref(), Ok("2.468"));
    assert!(double("a;b\n1.234;x").unwrap_err().contains("thousands"));
}

#[test]
fn a_calculated_decimal_is_a_json_number_and_survives_being_stored() {
    let source = r#"[{{ input.amount * 2 }}, "{{ input.amount * 2 }}", {{ [input.amount * 2] | tojson }}]"#;
    assert_eq!(render(Escape::Json, source).unwrap(), r#"[25.00, "25.00", [25.00]]"#);

    let expression = Expression::compile("{'a/b': [input.amount, input.amount * 2]}", &Names::default()).unwrap();
    let (value, mut decimals) = (expression.evaluate(&scope(INPUT, Format::Json)).unwrap(), json::Decimals::new());
    let stored = json::stored("x", &value, &mut decimals).unwrap();
    assert_eq!(json::text(&json::restored("x", &stored, &decimals)).unwrap(), r#"{"a/b":["12.50",25.00]}"#);
}

#[test]
fn what_does_not_exist_is_an_error_inside_other_values_too() {
    for expression in [
        "input.absent | tojson",
        "[input.absent]",
        "{'a': input.absent} | tojson",
        "input.absent + 1",
        "[input.absent] | join",
        "input.rows | map(attribute='b') | sum",
        "input.rows | sort(attribute='b')",
    ] {
        assert!(print(expression).unwrap_err().contains("undefined"), "{expression}");
    }
}

#[test]
fn captured_text_is_escaped_once() {
    for capture in
        ["{% set s %}{{ input.name }}{% endset %}", "{% macro m() %}{{ input.name }}{% endmacro %}{% set s = m() %}"]
    {
        for (escape, usage, expected) in [
            (Escape::Xml, "{{ s }}", "Jansen &amp; Zn"),
            (Escape::Xml, "{{ s | title }}", "Jansen &amp; Zn"),
            (Escape::Xml, "{{ s | upper }}", "JANSEN &amp; ZN"),
            (Escape::Xml, "{{ s | replace('&', 'en') }}", "Jansen en Zn"),
            (Escape::Xml, "{{ s ~ '<' }}", "Jansen &amp; Zn&lt;"),
            (Escape::Xml, "{{ '%s' | format(s) }}", "Jansen &amp; Zn"),
            (Escape::Xml, "{{ s[:8] }}", "Jansen &amp;"),
            (Escape::Xml, "{{ s | length }} {{ s == input.name }}", "11 true"),
            (Escape::Json, "{{ s | upper }}", "\"JANSEN & ZN\""),
            (Escape::Csv, "{{ s | title }},{{ s | length }}", "Jansen & Zn,11"),
            (Escape::Url, "{{ s | title }}", "Jansen%20%26%20Zn"),
        ] {
            assert_eq!(render(escape, &format!("{capture}{usage}")).as_deref(), Ok(expected), "{usage}");
        }
    }
    let tagged = "{% set s %} <b>{{ input.name }}</b> {% endset %}{{ s | trim | upper }}";
    assert_eq!(render(Escape::Xml, tagged).unwrap(), "<B>JANSEN &amp; ZN</B>");
}

#[test]
fn a_template_can_neither_nest_nor_keep_without_limit() {
    let looped = |body: &str| {
        render(
            Escape::Text,
            &format!("{{% set ns = namespace(x=[]) %}}{{% for i in range(60000) %}}{body}{{% endfor %}}"),
        )
    };
    for nesting in ["[ns.x]", "{'a': ns.x}", "[ns.x + []]", "namespace(a=ns.x)", "ns"] {
        let refusal = looped(&format!("{{% set ns.x = {nesting} %}}")).unwrap_err();
        assert!(refusal.contains("nests deeper") || refusal.contains("cannot be kept"), "{nesting}: {refusal}");
    }
    assert_eq!(looped("{% set ns.x = ns.x | reverse %}").as_deref(), Ok(""));
    assert_eq!(looped("{% if i < 3000 %}{% set ns.x = ns.x + [input.rows] %}{% endif %}").as_deref(), Ok(""));

    let line = "x".repeat(400);
    for source in [
        format!("{{% set s %}}{{% for i in range(60000) %}}{line}{{% endfor %}}{{% endset %}}"),
        "{% set s = 'x' * 600000000 %}".into(),
        "{% set s = 'x' * 9000000 %}{% set t = 'y' * 9000000 %}".into(),
        "{% set s = 'x' * 9000 %}{{ s | replace('x', s) | length }}".into(),
        "{% set s = 'x' * 9000 %}{{ range(9000) | map('string') | map('replace', '1', s) | list | length }}".into(),
        "{% set s = 'x' * 9000 %}{{ (([s] * 9000) ~ '') | length }}".into(),
        "{% set s = 'x' * 9000 %}{{ ([s] * 9000) | pprint | length }}".into(),
        "{% macro m(s) %}{{ m(s ~ s ~ s ~ s) }}{% endmacro %}{{ m('x') }}".into(),
    ] {
        assert!(render(Escape::Text, &source).unwrap_err().contains("limit of 16 MiB"), "{source:.80}");
    }
}
