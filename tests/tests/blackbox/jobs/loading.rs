//! `check` refuses a wrong profile with file, line and remedy.

use super::bench::Bench;

/// Six lines, so that what follows is a key of the second route, on line 7.
const ROUTE: &str = "[[routes]]\nname = 'first'\ntype = 'fail'\n[[routes]]\ntype = 'file'\npath = 'out'\n";

#[test]
fn a_wrong_profile_is_refused_at_its_last_line() {
    let cases = [
        ("ROUTE content = 'inptu.a'", "unknown variable inptu; did you mean input?"),
        ("ROUTE content = '{{ input }}'", "write an expression without {{ }}"),
        ("ROUTE content = 'job.tset'", "use one of: id, restarted, source, test"),
        ("ROUTE content = 'routes.second.state'", "second is no earlier route; use one of: 1, first"),
        ("ROUTE content = 'routes[2].state'", "2 is no earlier route"),
        ("ROUTE content = 'routes[\"second\"]'", "second is no earlier route"),
        ("ROUTE content = 'routes[1].status_code'", "no field of a route; use one of: state"),
        ("ROUTE content = 'input | shout'", "there is no filter shout; use"),
        ("ROUTE content = 'input is not blank'", "there is no test blank; use"),
        ("ROUTE content = 'suspend_profile()'", "unknown variable suspend_profile"),
        ("ROUTE on_success = '1,2'", "\"2\" names no earlier route; use one of: 1 (first)"),
        ("ROUTE on_success = 0", "names no earlier route"),
        ("ROUTE on_success = '*'", "names no earlier route"),
        ("ROUTE on_error = 'frist'", "names no earlier route"),
        ("ROUTE on_error = [1, 1]", "add a route for each"),
        ("ROUTE on_error = '{{ target }}'", "set it in an earlier mapping step"),
        ("ROUTE on_sucess = 1", "did you mean on_success?"),
        ("ROUTE name = 'first'", "choose another name"),
        ("ROUTE run = 'never'", "test-only"),
        ("ROUTE when = { variable = 'input', equals = 'regex:a)(' }", "the regex is not valid"),
        ("ROUTE when = { variable = 'country', equals = 'NL' }", "unknown variable country"),
        ("ROUTE when = { variable = 'input' }", "needs either `equals` or `equals_variable`"),
        ("ROUTE template = 'absent.xml'", "put it beside the profile"),
        ("[[routes]]\ntype = 'message'\nprofile = 'absent'", "add absent.toml"),
        ("[[routes]]\ntype = 'edsn'\nparty = 'nobody'", "nobody"),
        ("[[routes]]\ntype = 'http'\nurl = 'http://127.0.0.1{{ input }}/'", "the host must be written out"),
        ("[[routes]]\ntype = 'http'\nurl = '{{ input }}'", "the host must be written out"),
        ("[[mapping]]\nset = { a = 'b', b = 1 }", "unknown variable b"),
        ("[[mapping]]\nset.input = 1", "choose another"),
        ("[[mapping]]\nset.none = 1", "choose another"),
        ("[[mapping]]\nfail.mapping.a = 1", "declare it under [dictionary] with output = true"),
        ("dictionary.a = { type = 'any', input = true }\n[[routes]]\ntype = 'fail'\nmapping.a = 1", "output = true"),
        ("[dictionary]\na = { type = 'date', default = 'today' }", "write it like 2026-03-01"),
        ("[routes]", "start each entry with [[routes]]"),
    ];
    let bench = Bench::new();
    for (index, (profile, _)) in cases.iter().enumerate() {
        bench.write_profile(&format!("p{index}"), profile.replace("ROUTE ", ROUTE));
    }
    let output = bench.run("check").exits(2);
    for (index, (profile, remedy)) in cases.iter().enumerate() {
        let place = format!("p{index}.toml:{}: ", profile.replace("ROUTE ", ROUTE).lines().count());
        let said = output.stderr.lines().any(|line| line.contains(&place) && line.contains(remedy));
        assert!(said, "expected {place}{remedy} from {output}");
    }
}

#[test]
fn a_wrong_template_is_refused_with_its_own_file_and_line() {
    let bench = Bench::new();
    bench.write_profile("main", format!("{ROUTE}template = 'a.xml'"));
    for (mistake, cause) in [
        ("{{ name }}", "unknown variable name"),
        ("{{ input | name }}", "there is no filter name"),
        ("{{ input }", "syntax error"),
        ("{% extends 'b.xml' %}", "a template cannot extend another"),
    ] {
        bench.write("profiles/a.xml", format!("<name>{{{{ input.name }}}}\r\n{mistake}</name>"));
        bench.run("check").exits(2).says(&format!("a.xml:2: {cause}"));
    }
    bench.write(
        "profiles/a.xml",
        "{% for n in [1] if n is not none %}{{ routes[n].state }}{{ input.routes[9] }}{% endfor %}",
    );
    bench.run("check").exits(0).says("profile main: http input, 2 routes");
}
