//! A value stays text in whatever a template makes.

use serde_json::json;

use super::bench::{Bench, assert_holds, routes};

#[test]
fn a_value_is_escaped_for_its_target() {
    let bench = Bench::new();
    for (file, template, value, expected) in [
        ("a.xml", "<a b=\"{{ input }}\"/>", "\"/><b>&", "<a b=\"&quot;/&gt;&lt;b&gt;&amp;\"/>"),
        ("a.xml", "<a>{{ input | e }}{{ input | safe }}</a>", "<b/>", "<a>&lt;b/&gt;<b/></a>"),
        ("a.xml", "<a b=\"{{ input | tojson }}\"/>", "x", "<a b=\"&quot;x&quot;\"/>"),
        ("a.XML.j2", "{{ input }}", "<", "&lt;"),
        ("a.j2", "{# An order #}\n{% set x = input %}<a>{{ x }}</a>", "<", "\n<a>&lt;</a>"),
        ("a.html", "<p>{{ input }}", "<script>", "<p>&lt;script&gt;"),
        ("a.json", "[{{ input }}, \"-{{ input }}\"]", "\",\n", r#"["\",\n", "-\",\n"]"#),
        ("a.j2", "[ { \"a\": \"{{ input }}\" } ]", "\"", r#"[ { "a": "\"" } ]"#),
        ("a.csv", "{{ input }};1\n", "a;\"b\"\n", "\"a;\"\"b\"\"\n\";1\n"),
        ("a.csv", "\"{{ input }}\",\"\"\"x\"\"\"", "a,\"b", "\"a,\"\"b\",\"\"\"x\"\"\""),
        ("a.csv", "Dear {{ input }},1", "Vries, de", "\"Dear Vries, de\",1"),
        ("a.csv", "{{ input }},\"{{ input }}\",=A1", "=1+1", "'=1+1,\"'=1+1\",=A1"),
        ("a.csv", "{{ input }};1", "-1,5", "\"-1,5\";1"),
        ("a.txt", "Dear {{ input }}", "<\"&", "Dear <\"&"),
    ] {
        bench.write(&format!("profiles/{file}"), template);
        let profile = routes(&[format!("type = 'file', path = 'out', overwrite = true, template = '{file}'")]);
        bench.start(&profile, &json!(value).to_string()).is("success");
        assert_eq!(bench.read("out"), expected, "{template}");
    }
}

#[test]
fn a_template_that_cannot_be_rendered_fails_its_route() {
    let bench = Bench::new();
    for (template, cause) in [
        ("<a>{{ input.bell }}</a>", "control character"),
        ("<a>\n{{ input.absent }}</a>", "a.xml, line 2"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "steps"),
        ("{% for a in range(99) %}{{ ('x' * 999999) | safe }}{% endfor %}", "16 MiB"),
    ] {
        bench.write("profiles/a.xml", template);
        let job = bench.start(&routes(&["type = 'file', path = 'out', template = 'a.xml'"]), r#"{"bell": "\u0007"}"#);
        assert_holds(&job.is("error")["routes"][0]["error"], cause);
        assert!(!bench.path("out").exists());
    }
}
