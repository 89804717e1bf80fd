//! A value arrives as it was meant, by every way in, or is refused.

use reqwest::Method;
use wiremock::ResponseTemplate;

use super::bench::{Bench, assert_holds, routes};
use super::operator::{Operator, calling};
use crate::support::documents::{EAN, MOVE_IN};
use crate::support::{Answer, Mock};

const TO_FILE: &str = "type = 'file', path = 'written', overwrite = true";
const SHEET: &str = include_str!("../../../../examples/move-ins.csv");
const ROUNDED: &str = "871999900123456000";

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|character| u8::try_from(character).unwrap()).collect()
}

fn succeed(bench: &Bench, arguments: &str) {
    Operator::start(&**bench, arguments).is("success");
}

fn sent(bench: &Bench) -> String {
    String::from_utf8(bench.hub.requests().last().unwrap().request.to_vec()).unwrap()
}

/// The example's move-in, with the EAN, date and name of `record`.
fn with_template(record: &str) -> Bench {
    let (bench, field) = (Bench::new(), |name| format!("{{{{ {record}.{name} }}}}"));
    let template =
        MOVE_IN.replace(EAN, &field("ean")).replace("2027-03-01", &field("date")).replace("Voorbeeld", &field("name"));
    bench.write("profiles/a.xml", template).write_profile("main", routes(&["type = 'edsn', template = 'a.xml'"]));
    bench
}

#[test]
fn an_amount_is_a_number_wherever_it_came_from() {
    let bench = Bench::new();
    bench.write("profiles/a.txt", "{{ amount }} {{ amount > 100 }} {{ amount * 2 }} {{ double == '25' }}");
    for (file, text, amount) in [
        ("a.json", r#"{"amount": 12.50}"#, "input.amount"),
        ("a.xml", "<a><amount>12.50</amount></a>", "input.amount"),
        ("a.csv", "amount,name\n12.50,a", "input[0].amount"),
        ("a.json", "{}", "given"),
    ] {
        let mapping = format!("mapping = [{{ set = {{ amount = '{amount}', double = 'amount * 2' }} }}]\n");
        let all = routes(&["GOOD", &format!("{TO_FILE}, template = 'a.txt'")]);
        bench.write_profile("main", mapping + &all + "dictionary.given = { type = 'decimal' }").write(file, text);
        succeed(&bench, &format!("main {file} --set given=12.50"));
        assert_eq!(bench.read("written"), "12.50 false 25.00 true", "{text}");
    }
}

#[test]
fn the_charset_of_the_content_type_decides() {
    let bench = Bench::new();
    let served = bench.write_profile("main", routes(&[format!("{TO_FILE}, content = 'input.name'")])).serve();
    let post = |path: &str, content_type: &str, text: &str| {
        Answer::to(served.request(Method::POST, path).header("content-type", content_type).body(latin1(text)))
    };
    for declaration in ["", "<?xml version='1.0' encoding='UTF-8'?>"] {
        let order = format!("{declaration}<a><name>Ã© Zoë</name></a>");
        post("/v1/profiles/main/jobs?wait=1m", "text/xml; charset=iso-8859-1", &order).is(200).job().is("success");
        assert_eq!(bench.read("written"), "Ã© Zoë");
    }
    post("/v1/tasks?wait=1m", "text/xml; charset=ISO-8859-1", &MOVE_IN.replace("Voorbeeld", "Zoë"))
        .is(200)
        .task()
        .is("ready");
    assert!(sent(&bench).contains("Zoë"));
    post("/v1/tasks", "text/xml; charset=nonesuch", MOVE_IN).is(415).says("nonesuch");
}

#[test]
fn a_sheet_in_windows_1252_is_read_once_its_encoding_is_named() {
    let bench = Bench::new();
    let route = routes(&[format!("{TO_FILE}, content = 'input[2].surname'")]);
    bench.write("a.csv", latin1(SHEET)).write_profile("main", &route);
    for command in ["send --operation MoveIn a.csv", "jobs start main a.csv"] {
        bench.run(command).exits(2).says("--encoding").says("`encoding`").says("charset");
        bench.run(&format!("{command} --encoding windows-1252")).exits(0);
    }
    assert!(bench.hub.requests().iter().any(|request| String::from_utf8_lossy(&request.request).contains("Modèl")));
    assert_eq!(bench.read("written"), "Modèl");

    bench.write("written", "").write_profile("main", route + "input = { type = 'http', encoding = 'windows-1252' }");
    succeed(&bench, "main a.csv");
    assert_eq!(bench.read("written"), "Modèl");
}

#[test]
fn an_answer_in_bytes_is_written_on_as_it_came() {
    let pdf: Vec<u8> = b"%PDF-1.7\n".iter().copied().chain(0..=255).collect();
    for (answer, content_type, written) in [
        (&pdf[..], "application/pdf", &pdf[..]),
        (b"<svg><g/></svg>", "image/svg+xml", b"<svg><g/></svg>"),
        (b"1.50", "application/octet-stream", b"1.50"),
        (b"caf\xe9", "text/plain; charset=iso-8859-1", "caf\u{e9}".as_bytes()),
    ] {
        let (bench, mock) = (Bench::new(), Mock::with(ResponseTemplate::new(200).set_body_raw(answer, content_type)));
        bench
            .start(&routes(&[calling(&mock), format!("{TO_FILE}, content = 'routes[1].reply'")]), "{}")
            .has_routes("success success");
        assert_eq!(std::fs::read(bench.path("written")).unwrap(), written, "{content_type}");
    }
}

#[test]
fn a_rounded_ean_is_refused_on_every_way_in() {
    let from_sheet = with_template("input[0]");
    from_sheet.write("a.csv", format!("ean,date,name\n{ROUNDED},2027-03-01,A"));
    assert_holds(&Operator::start(&*from_sheet, "main a.csv").is("error")["error"], "to zeros");

    let bench = with_template("input");
    bench.write("a.json", format!(r#"{{"ean": {ROUNDED}, "date": "2027-03-01", "name": "A"}}"#));
    assert_holds(&Operator::start(&*bench, "main a.json").is("error")["error"], "to zeros");
    bench.write("a.xml", MOVE_IN.replace(EAN, ROUNDED)).run("send a.xml").exits(2).says("to zeros");
    assert_eq!(from_sheet.hub.effects() + bench.hub.effects(), 0);
}

#[test]
fn cells_read_through_a_template_as_they_do_through_send() {
    let bench = with_template("input[0]");
    bench.write("a.csv", format!("ean;date;name\n=\"{EAN}\";1-3-2027;1-3-2027 B.V."));
    succeed(&bench, "main a.csv");
    for part in [EAN, "2027-03-01", "1-3-2027 B.V."] {
        assert!(sent(&bench).contains(&format!(">{part}<")), "{part}");
    }
}

#[test]
fn a_control_character_in_a_cell_is_refused() {
    let bench = Bench::new();
    bench
        .write("a.csv", SHEET.replace("Voorbeeld", "Voor\u{b}beeld"))
        .write_profile("main", routes(&["type = 'edsn', operation = 'MoveIn'"]));
    bench.run("send --operation MoveIn a.csv").exits(2).says("a.csv:2").says("control character");
    bench.run("jobs start main a.csv").says("control character");
    assert_eq!(bench.hub.effects(), 0);
}

#[test]
fn a_repeating_group_whose_pairs_are_unclear_is_refused() {
    let surname = r#"<xs:element name="Surname" type="Text24"/>"#;
    let group = r#"<xs:sequence minOccurs="0" maxOccurs="9"><xs:element name="Meter" type="Text24"/>
        <xs:element name="Reading" type="Text24" minOccurs="0" maxOccurs="9"/></xs:sequence>"#;
    let bench = Bench::new();
    bench
        .write_schemas("edsn", |text| text.replace(surname, &format!("{surname}{group}")))
        .configure("schemas = 'edsn'");
    let [header, row] = [0, 1].map(|line| SHEET.lines().nth(line).unwrap());
    bench.write("one.csv", format!("{header},Meter[0],Reading[0],Reading[1]\n{row},A,a1,a2"));
    bench.write("two.csv", format!("{header},Meter[0],Reading[0],Meter[1],Reading[1]\n{row},A,a1,B,b1"));
    bench.run("validate --operation MoveIn one.csv").exits(0);
    bench.run("send --operation MoveIn two.csv").exits(2).says("Meter and Reading repeat as a group");
}
