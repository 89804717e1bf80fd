//! Tables, and templates that include or import others.

use super::bench::{Bench, assert_holds};
use super::operator::Operator;

const GRID: &str = "Zip,Number,Operator\n1234AB,1,A\n1234AB,02,B\n5678CD,1,\"C, é\"\n";
const PROFILE: &str =
    "tables.grid = 'grid.csv'\nroutes = [{ type = 'file', path = 'out', overwrite = true, template = 'main.xml' }]";

fn render(bench: &Bench, template: &str) -> Result<String, String> {
    bench.write("profiles/main.xml", template);
    let job = bench.start(PROFILE, r#"{"zip": "5678CD", "amounts": ["0.1", "0.2"], "name": "<b>"}"#);
    job["error"].as_str().map_or_else(|| Ok(bench.read("out")), |error| Err(error.into()))
}

fn with_grid() -> Bench {
    let bench = Bench::new();
    bench.write("profiles/grid.csv", GRID);
    bench
}

#[test]
fn a_lookup_gives_its_one_row_or_else_its_default_or_an_error() {
    let bench = with_grid();
    let find = |arguments| render(&bench, &format!("{{{{ (tables.grid | lookup({arguments})).operator }}}}"));
    for (arguments, found) in [
        ("zip='1234AB', number=2", "B"),
        ("{'Zip': '1234AB'}, number='1'", "A"),
        ("zip='0', default={'operator': 'none'}", "none"),
        ("zip='1234AB', default={'operator': 'several'}", "several"),
    ] {
        assert_eq!(find(arguments), Ok(found.into()));
    }
    for (arguments, cause) in [
        ("zip='0'", "no row has zip = 0"),
        ("zip='1234AB'", "2 rows have zip = 1234AB"),
        ("postcode='0', default={}", "there is no column postcode; use one of: Zip, Number, Operator"),
        ("zip=input.zpi, default={}", "`input.zpi` is undefined"),
    ] {
        assert_holds(&find(arguments).unwrap_err().into(), cause);
    }
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let (bench, dutch) = (Bench::new(), "Netbeheer;;\r\n\r\nZIP;Number;Operator\r\n5678CD;1;C, é\r\n;;\r\n");
    let utf16 = Vec::from_iter(format!("\u{feff}{dutch}").encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [GRID.into(), format!("\u{feff}{dutch}").into(), utf16] {
        bench.write("profiles/grid.csv", saved);
        assert_eq!(render(&bench, "{{ (tables.grid | lookup(zip=input.zip)).operator }}"), Ok("C, é".into()));
    }
    bench
        .write("profiles/grid.csv", Vec::from_iter(dutch.chars().map(|one| one as u8)))
        .run("check")
        .exits(2)
        .says("grid.csv:4");
    bench.start(
        &PROFILE.replace("'grid.csv'", "{ file = 'grid.csv', encoding = 'windows-1252' }"),
        r#"{"zip": "5678CD"}"#,
    );
    assert_eq!(bench.read("out"), "C, é");
}

#[test]
fn included_and_imported_files_calculate_and_escape_as_their_template_does() {
    let bench = with_grid();
    bench.write("profiles/end.txt", ";");
    bench.write(
        "profiles/macros.j2",
        "{% set mark = '!' %}{% macro tag(text) %}<n>{{ text }}{{ mark }}</n>{% endmacro %}",
    );
    let template = "{% import 'macros.j2' as m %}{% from 'macros.j2' import tag %}{{ m.tag(input.name) }}{{ tag(1 is defined) }}\
                    {% for amount in input.amounts %}{% include 'parts/line.txt' %}{% endfor %}";
    bench.write(
        "profiles/parts/line.txt",
        "{% if amount is string %}{{ amount + '0.2' }}{% endif %}{% include 'end.txt' %}",
    );
    assert_eq!(render(&bench, template), Ok("<n>&lt;b&gt;!</n><n>true!</n>0.3;0.4;".into()));

    bench.write("profiles/end.txt", "\n{{ input.nme }}");
    let error = render(&bench, template).unwrap_err();
    assert_holds(
        &error.into(),
        "end.txt, line 2, `{{ input.nme }}`: `input.nme` is undefined: `input` has zip, amounts, name; did you mean name?",
    );
}

#[test]
fn a_wrong_include_is_refused_with_its_place() {
    let bench = with_grid();
    bench
        .write_profile("main", PROFILE)
        .write("profiles/loop.txt", "\n{% include 'main.xml' %}")
        .write("profiles/typo.txt", "\n\n{{ inptu }}");
    (0..15).for_each(|level| {
        _ = bench.write(&format!("profiles/{level}"), format!("{{% include '{}' %}}", level + 1).repeat(10))
    });
    for (template, refusal) in [
        ("\n{% include 'absent' %}", "main.xml:2: cannot read"),
        ("{% include 'loop.txt' %}", "loop.txt:2: main.xml would include itself"),
        ("{% include 'typo.txt' %}", "typo.txt:3: unknown variable inptu"),
        ("{% include input.name %}", "name the file in quotes"),
        ("{% include '3' %}", "too large"),
    ] {
        bench.write("profiles/15", "x").write("profiles/main.xml", template).run("check").exits(2).says(refusal);
    }
}

#[test]
fn a_running_job_keeps_its_tables_and_includes_and_a_new_job_gets_the_changed_ones() {
    let bench = with_grid();
    let profile = PROFILE.replace("routes = [", "routes = [{ type = 'edsn' }, ");
    bench.write("profiles/main.xml", "{{ tables.grid[0].operator }}{% include 'end' %}").write("profiles/end", "1");
    bench.write_profile("main", profile).run("services pause MoveIn").exits(0);
    let job = bench.after_run(&bench.enqueue("main move-in.xml")).is("running");

    bench.write("profiles/grid.csv", GRID.replace(",A", ",Z")).write("profiles/end", "2").run("services resume MoveIn");

    bench.after_run(&job).is("success");
    assert_eq!(bench.read("out"), "A1");
    Operator::start(&*bench, "main move-in.xml").is("success");
    assert_eq!(bench.read("out"), "Z2");
}
