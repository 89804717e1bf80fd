//! XML, JSON and CSV as one tree, however the files were saved.

use super::bench::{Bench, routes};

const TEMPLATE: &str = "{% for line in (input.line if input.line is defined else input) | records %}{{ line.naam }}={{ line['één'] }}|{% endfor %}";

fn savings(text: &str) -> [Vec<u8>; 4] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
    [text.into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
}

fn bench() -> Bench {
    let bench = Bench::new();
    let profile = routes(&["type = 'file', path = 'out.txt', overwrite = true, template = 'lines.txt'"]);
    bench.write("profiles/lines.txt", TEMPLATE).write_profile("main", profile);
    bench
}

#[test]
fn every_format_gives_the_same_tree() {
    let bench = bench();
    for (file, text) in [
        ("a.json", "{\"line\": [\n{\"naam\": \"Zoë\", \"één\": 1.50}, {\"naam\": \"B\", \"één\": 2}]}"),
        (
            "a.xml",
            "<o:order xmlns:o='urn:o'>\n<o:line><o:naam>Zoë</o:naam><één>1.50</één></o:line>\n\
             <line xmlns='urn:p'><naam><![CDATA[B]]></naam><één>2</één></line></o:order>",
        ),
        ("a.csv", "naam,één\nZoë,1.50\nB,2\n"),
        ("A.CSV", "Orders, week 9;;\n\nÉÉN; Naam ;\n1.50;\"Zoë\";\n;;\n2;B;"),
        ("a.csv", "naam\téén\nZoë\t1.50\nB\t2\n\n"),
    ] {
        for saved in savings(text) {
            bench.write(file, saved).write("out.txt", "").run(&format!("jobs start main {file}")).exits(0);
            assert_eq!(bench.read("out.txt"), "Zoë=1.50|B=2|", "{text}");
        }
    }
}

#[test]
fn input_that_cannot_be_read_is_refused_with_its_cause() {
    let bench = bench();
    for (file, text, cause) in [
        ("a.json", "{\n\"a\": 1,}", "a.json:2: it is not well-formed JSON"),
        ("a.json", &("[".repeat(99) + &"]".repeat(99)), "limit of 64"),
        ("a.xml", "<a>\n<b></a>", "a.xml:2"),
        ("a.csv", "naam,één\nA,\"1\nB,2\n", "a.csv:2: a quote is never closed"),
        ("a.csv", "naam,één\nA,1,50\n", "a.csv:2: column 3 has a value but no name"),
        ("a.csv", "één\n1,50\n2,25\n", "a.csv:2: this row has only numbers"),
    ] {
        bench.write(file, text).run(&format!("jobs start main {file}")).exits(2).says(cause);
    }
    assert_eq!(bench.jobs(""), []);
}

#[test]
fn profiles_and_templates_are_read_however_they_were_saved() {
    let bench = Bench::new();
    let profile = routes(&["type = 'file', path = 'zoë.xml', overwrite = true, template = 'a.xml'"]);
    let template = |encoding| format!("<?xml version='1.0' encoding='{encoding}'?><a>ë{{{{ input }}}}</a>");
    let [utf8, marked, ..] = savings(&template("UTF-8"));
    let [.., little, big] = savings(&template("UTF-16"));
    for (index, (profile, template)) in savings(&profile).into_iter().zip([utf8, marked, little, big]).enumerate() {
        bench.write_profile("main", profile).write("profiles/a.xml", template).write("input", index.to_string());
        bench.run("jobs start main input").exits(0).never_says("profiles");
        assert_eq!(bench.read("zoë.xml"), format!("<?xml version='1.0' encoding='UTF-8'?><a>ë{index}</a>"));
    }
}
