//! The `sql` input and route, against PostgreSQL.

use std::collections::BTreeMap;
use std::path::Path;

use edsn_simulator::Authority;
use serde_json::json;

use super::contract::{Counterpart, Offering, examine_input, examine_route};
use super::{PASSWORD, serve, wait_for_problem, without_hub};
use crate::support::postgres::{Postgres, new_schema, sql};
use crate::support::{Job, Process, Program, Served, size, wait_until};

const NEW: &str = "query = 'select * from orders where new order by id desc'\nkey = 'id'\n";
const DONE: &str = "done = 'update orders set new = false where id = :id'\n";

/// A back office with a table `orders`.
struct Office(String);

impl Office {
    fn with_orders(count: usize) -> Self {
        let office = Self(new_schema());
        office.run(&format!(
            "create table orders (id int primary key, note text default 'first', new bool default true);
             insert into orders select generate_series(1, {count})"
        ));
        office
    }

    #[track_caller]
    fn run(&self, statements: &str) -> String {
        sql(&self.0, statements).trim().to_owned()
    }

    fn input(&self, keys: &str) -> String {
        format!("[input]\ntype = 'sql'\nurl = '{}'\ncron = '* * * * * *'\n{keys}\n", self.0)
    }

    fn route(&self, keys: &str) -> String {
        format!("[[routes]]\ntype = 'sql'\nurl = '{}'\n{keys}\n", self.0)
    }

    #[track_caller]
    fn wait_for_new(&self, count: usize) {
        wait_until("`done`", || self.run("select count(*) from orders where new") == count.to_string());
    }

    /// Another user, who holds locks for as long as the process lives.
    fn hold(&self, statement: &str) -> Process {
        let name = format!("holder{}", fastrand::u64(..));
        let script = format!("set client_connection_check_interval = 50; begin; {statement}; select pg_sleep(600);");
        let psql = Program::new("psql", Path::new("."), &format!("-Xq -d {}", self.0)).env("PGAPPNAME", &name);
        let holder = psql.stdin(&script).spawn();
        let sleeping = format!("select wait_event from pg_stat_activity where application_name = '{name}'");
        wait_until("the lock", || self.run(&sleeping) == "PgSleep");
        holder
    }
}

/// A server of its own, which asks for a password.
struct Database(Postgres, Office);

impl Counterpart for Database {
    fn start() -> Self {
        let server = Postgres::start();
        let rules = "host all postgres 127.0.0.1/32 trust\nhost all edsn 127.0.0.1/32 scram-sha-256\n";
        std::fs::write(server.folder.path().join("data/pg_hba.conf"), rules).unwrap();
        let office = Office(server.url());
        office.run(&format!(
            "create table orders (name text primary key, new bool default true);
             create table results (call text primary key, name text unique, words text);
             create user edsn password '{PASSWORD}'; grant all on orders, results to edsn; select pg_reload_conf()"
        ));
        Self(server, office)
    }

    fn stop(&mut self) {
        self.0.crash();
    }

    fn resume(&mut self) {
        self.0.resume("");
    }

    fn target(&self) -> String {
        format!("url = '{}'\npassword_env = 'PASSWORD'", self.0.url().replace("postgres@", "edsn@"))
    }

    fn route(&self) -> String {
        "type = 'sql'\nparameters = { name = 'input.name', text = 'input.text' }\n\
         statement = 'insert into results values (:idempotency_key, :name, :text) on conflict (call) do nothing'"
            .into()
    }

    fn received(&self) -> BTreeMap<String, String> {
        serde_json::from_str(&self.1.run("select json_object_agg(name, words) from results")).unwrap()
    }
}

impl Offering for Database {
    fn input(&self) -> String {
        "type = 'sql'\nquery = 'select * from orders where new'\nkey = 'name'\n\
         done = 'update orders set new = false where name = :name'"
            .into()
    }

    fn offer(&self, names: &[String]) {
        self.1.run(&format!("insert into orders values ('{}')", names.join("'), ('")));
    }

    fn waiting(&self) -> usize {
        self.1.run("select count(*) from orders where new").parse().unwrap()
    }
}

fn jobs(served: &Served) -> usize {
    served.count("jobs/count?profile=orders")
}

fn start(served: &Served, profile: &str, input: serde_json::Value) -> Job {
    served.post(&format!("/v1/profiles/{profile}/jobs?wait=1m"), input.to_string()).is(200).job()
}

#[track_caller]
fn wait_for_health(served: &Served) {
    wait_until("its health", || served.get("/v1/profiles/orders")["input_problem"].is_null());
}

#[test]
#[ignore = "needs PostgreSQL's programs"]
fn a_server_is_verified_against_ca_before_it_gets_the_password() {
    let (mut server, authority, workspace) = (Postgres::start(), Authority::generate().unwrap(), without_hub());
    let office = Office(server.url());
    office.run(&format!("alter user postgres password '{PASSWORD}'"));
    server.require_tls_and_password(&authority);
    workspace.write("ca.pem", authority.identity().certificate_pem());
    workspace.write("other.pem", Authority::generate().unwrap().identity().certificate_pem());
    let keys = "password_env = 'PASSWORD'\nstatement = 'select 1 / count(*) from pg_stat_ssl where ssl'";
    for ca in ["ca", "other"] {
        workspace.write_profile(ca, office.route(&format!("ca = '{ca}.pem'\nretry_for = '1s'\n{keys}")));
    }
    let served = serve(&workspace, PASSWORD);

    start(&served, "ca", json!({})).is("success");
    let refused = start(&served, "other", json!({})).is("error");

    assert!(refused["routes"][0]["error"].as_str().unwrap().contains("certificate"), "{}", refused["routes"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_common_type_arrives_and_is_bound_back_unchanged() {
    let office = Office::with_orders(0);
    office.run(
        r#"create type mood as enum ('calm', 'a,b'); create domain amount as numeric check (value > 0);
        create table source (id uuid, big int8, exact numeric, price amount, ratio float8, day date, moment timestamptz,
            span interval, yes bool, words text, doc jsonb, list text[], grid numeric[], moods mood[], raw bytea,
            mood mood, net inet, nothing int);
        create table by_done (like source); create table by_route (like source);
        insert into source values (gen_random_uuid(), 871687120000000011, 123456789012345678901234567890.1234567890100,
            12.50, 0.1, '2027-03-01', '2027-03-01 09:00:00.123456+01', '1 mon 2 hours', true, $$'; drop table source; -- :id \ é$$,
            '{"a": [1, null, "b"]}', array['a"b', 'c\d', 'NULL', null, '{,}', ''], '{{1.10,2},{3,null}}', '{calm,"a,b"}',
            '\x00ff5c', 'calm', '10.0.0.1', null)"#,
    );
    let columns = "id big exact price ratio day moment span yes words doc list grid moods raw mood net nothing";
    let list = |each: &dyn Fn(&str) -> String| Vec::from_iter(columns.split(' ').map(each)).join(", ");
    let (values, parameters) = (list(&|name| format!(":{name}")), list(&|name| format!("{name} = 'input.{name}'")));
    let input = office.input(&format!(
        "query = 'select * from source where id not in (select id from by_done);'\nkey = ['id', 'day']\n\
         done = 'insert into by_done values ({values})'"
    ));
    let route = office.route(&format!(
        "name = 'copy'\nstatement = 'insert into by_route values ({values}) returning *, pg_sleep(0)'\nparameters = {{ {parameters} }}"
    ));
    let report = "[[routes]]\ntype = 'file'\npath = 'out'\ntemplate = 'out.txt'";
    let workspace = without_hub();
    workspace.write_profile("orders", input + &route + report).write(
        "profiles/out.txt",
        "{{ input.exact }} {{ input.price * 2 }} {{ input.day | add_days(1) }} {{ input.moment | date }} {{ input.raw }} \
         {{ routes.copy.reply.count }} {{ routes.copy.reply.rows[0].exact }} {{ routes.copy.reply.rows[0].moods[1] }}",
    );

    let served = serve(&workspace, PASSWORD);

    workspace.wait_for_job(|job| job["state"] == "success" || job["state"] == "error").has_routes("success success");
    wait_until("`done`", || !office.run("table by_done").is_empty());
    assert_eq!(
        [office.run("table by_done"), office.run("table by_route")],
        [(); 2].map(|()| office.run("table source"))
    );
    let exact = "123456789012345678901234567890.1234567890100";
    assert_eq!(workspace.read("out"), format!(r"{exact} 25.00 2027-03-02 2027-03-01 \x00ff5c 1 {exact} a,b"));
    assert!(!served.process.log().contains("drop table"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_row_makes_one_job_while_done_fails_and_another_when_it_is_flagged_again() {
    let (office, workspace) = (Office::with_orders(3), without_hub());
    office.run(
        "alter table orders rename new to fresh; alter table orders add constraint stuck check (fresh or id <> 2)",
    );
    let served = serve(workspace.write_profile("orders", office.input(&format!("{NEW}{DONE}"))), PASSWORD);
    assert!(wait_for_problem(&served, "`query` fails: column \"new\" does not exist").contains("correct the SQL"));

    office.run("alter table orders rename fresh to new");
    wait_for_problem(&served, "`done` fails for 1 row, first id = 2");
    office.wait_for_new(1);
    office.run("update orders set note = 'edited' where id = 2; update orders set new = true where id = 3");
    office.wait_for_new(1);
    office.run("alter table orders drop constraint stuck");
    office.wait_for_new(0);

    wait_for_health(&served);
    let sources = Vec::from_iter(workspace.jobs("").iter().map(|job| job["source"].clone()));
    assert_eq!(sources, ["id = 3", "id = 2", "id = 1", "id = 3"]);
    served.process.wait_for_log("its row changed before `done` worked");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_done_that_is_broken_or_leaves_the_row_in_the_query_doubles_nothing() {
    let (office, workspace) = (Office::with_orders(2), without_hub());
    let done = "done = 'update orders set visits = visits + 1 where id = :id'";
    let served = serve(workspace.write_profile("orders", office.input(&format!("{NEW}{done}"))), PASSWORD);
    wait_for_problem(&served, "`done` fails: column \"visits\"");
    assert_eq!(jobs(&served), 2);

    office.run("alter table orders add visits int default 0");

    wait_for_problem(&served, "the query still gives it");
    wait_until("another visit", || office.run("select min(visits) > 1 from orders") == "t");
    assert_eq!(jobs(&served), 2);

    // A row that someone else takes out of the query is new when it comes back.
    office.run("update orders set new = false where id = 1; update orders set visits = 0");
    wait_until("a whole visit", || office.run("select max(visits) > 2 from orders") == "t");
    office.run("update orders set new = true where id = 1");
    wait_until("its second job", || jobs(&served) == 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_kill_before_done_doubles_nothing_and_a_locked_row_holds_up_no_other() {
    let (office, workspace) = (Office::with_orders(5), without_hub());
    let holder = office.hold("select from orders where id = 4 for update");
    let served = serve(workspace.write_profile("orders", office.input(&format!("{NEW}{DONE}"))), PASSWORD);
    wait_until("the jobs", || jobs(&served) == 5);

    served.process.kill();
    let served = serve(&workspace, PASSWORD);

    office.wait_for_new(1);
    holder.kill();
    office.wait_for_new(0);
    assert_eq!(jobs(&served), 5);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn after_a_kill_during_the_commit_of_done_the_database_says_whether_a_row_is_new_again() {
    for (ending, expected) in [("pg_sleep(0)", 2), ("pg_terminate_backend(pid)", 1)] {
        let (office, workspace) = (Office::with_orders(1), without_hub());
        // Deferring it anew makes the commit wait for the gate.
        office.run(
            "create table gate (); create table marks (id int);
             create function pass() returns trigger language plpgsql as 'begin perform from gate; return null; end';
             create constraint trigger pass after insert on marks deferrable for each row execute function pass();
             create function mark(int) returns void language sql as
                'set constraints all deferred; insert into marks values ($1); update orders set new = false where id = $1;
                 set local lock_timeout = 0'",
        );
        let holder = office.hold("lock gate");
        let profile = office.input(&format!("{NEW}done = 'select mark(:id)'"));
        let served = serve(workspace.write_profile("orders", profile), PASSWORD);
        let waiting = "from pg_locks where relation = 'gate'::regclass and not granted";
        wait_until("the commit", || office.run(&format!("select count(*) {waiting}")) == "1");

        served.process.kill();
        office.run(&format!("select {ending} {waiting}"));
        holder.kill();
        office.run("update orders set new = true");
        let served = serve(&workspace, PASSWORD);

        office.wait_for_new(0);
        assert_eq!(jobs(&served), expected);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_nodes_make_one_job_a_row_although_one_is_killed() {
    let count = size(1200, 50_000);
    let (office, workspace) = (Office::with_orders(count), without_hub());
    workspace.write_profile("orders", office.input(&format!("{NEW}{DONE}"))).configure("lease = '1s'");
    let mut nodes = workspace.serve_on(2);

    wait_until("some jobs", || jobs(&nodes[0]) > 0);
    nodes.remove(0).process.kill();
    nodes.push(workspace.serve());

    nodes[0].wait_for_jobs("success", count);
    office.wait_for_new(0);
    assert_eq!(jobs(&nodes[0]), count);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn without_done_a_key_makes_one_job_and_nothing_is_fetched_while_suspended() {
    let (office, workspace) = (Office::with_orders(2), without_hub());
    workspace.write_profile("orders", office.input(NEW)).write_profile("witness", office.input(NEW));
    let served = serve(&workspace, PASSWORD);
    served.wait_for_jobs("success", 4);

    workspace.run("profiles suspend orders").exits(0);
    office.run("update orders set note = 'edited'; insert into orders values (3)");
    served.wait_for_jobs("success", 5);
    assert_eq!(jobs(&served), 2);

    workspace.run("profiles unsuspend orders").exits(0);
    served.wait_for_jobs("success", 6);
    assert_eq!(jobs(&served), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn rows_that_cannot_be_taken_stay_and_block_nothing() {
    let (office, workspace) = (Office::with_orders(2), without_hub());
    office.run(
        "alter table orders drop constraint orders_pkey, alter id drop not null;
         insert into orders values (null, ''), (7, 'one'), (7, 'other'), (8, repeat('x', 17 << 20))",
    );

    let served = serve(workspace.write_profile("orders", office.input(&format!("{NEW}{DONE}"))), PASSWORD);

    let problem = wait_for_problem(&served, "2 rows cannot be taken, first id = 7: the key is not unique");
    assert!(problem.contains("the key is null") && problem.contains("id = 8: it is over the limit"), "{problem}");
    assert_eq!((jobs(&served), &*office.run("select count(*) from orders where new")), (2, "4"));
    office.run("delete from orders where id is null; update orders set id = 9 where note = 'other'");
    office.run("update orders set note = '' where id = 8");
    office.wait_for_new(0);
    wait_for_health(&served);
    assert_eq!(jobs(&served), 5);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_route_retries_a_time_out_with_the_same_key_and_fails_at_once_on_a_bad_value() {
    let (office, workspace) = (Office::with_orders(0), without_hub());
    let route = office.route(
        "for_each = 'input.ids'\ntimeout = '500ms'\nparameters = { id = 'item' }\n\
         statement = 'insert into orders (id, note) values (:id, :idempotency_key)'",
    );
    let served = serve(workspace.write_profile("orders", route), PASSWORD);
    let holder = office.hold("lock orders");
    let id = served.post("/v1/profiles/orders/jobs", r#"{"ids": [1, "2"]}"#).is(202).job().id().to_owned();
    wait_until("a retry", || served.get(&format!("/v1/jobs/{id}")).text.contains("raise `timeout`"));
    holder.kill();
    served.wait_for_jobs("success", 1);
    assert_eq!(office.run(&format!("select count(distinct note) from orders where note like '{id}-1-%'")), "2");

    let job = start(&served, "orders", json!({ "ids": ["1); drop table orders; --", 3] }));

    let job = job.is("error").has_items(1, "error success").to_string();
    assert!(job.contains("parameters.id: invalid input syntax") && job.contains("correct the data"), "{job}");
    assert_eq!(office.run("select count(*) from orders"), "3");
    assert!(!served.process.log().contains("drop table"));
}

#[test]
#[ignore = "needs PostgreSQL's programs"]
fn it_keeps_the_rules_of_all_connectors() {
    examine_route::<Database>();
    examine_input::<Database>();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn check_finds_broken_sql_and_runs_none() {
    let (office, workspace) = (Office::with_orders(1), without_hub());
    workspace.configure(&format!("targets.db.url = '{}'", office.0));
    let input = format!("[input]\ntype = 'sql'\ntarget = 'db'\ncron = '* * * * *'\n{NEW}{DONE}");
    let profile = input + "[[routes]]\ntype = 'sql'\ntarget = 'db'\nstatement = 'delete from orders'";
    workspace.write_profile("orders", &profile).run("check").exits(0);

    for (right, wrong, cause) in [
        ("where new", "where old", "`query` fails: column \"old\" does not exist"),
        ("key = 'id'", "key = 'nr'", "no column nr; select it, or use one of: id, note, new"),
        ("select * from orders where new order by id desc", "delete from orders returning *", "must be a SELECT"),
        (":id", ":nr", "`done` fails: the query has no column nr"),
        ("delete from", "delete", "`statement` fails: syntax error"),
    ] {
        workspace.write_profile("orders", profile.replace(right, wrong)).run("check").exits(2).says(cause);
    }
    assert_eq!(office.run("select new from orders"), "t");
}

#[test]
fn a_mistake_in_the_profile_is_refused_at_load() {
    let office = Office("postgres://me@127.0.0.1:1/office".into());
    let with_password = Office("postgres://me:hunter2@127.0.0.1:1/office".into());
    for (profile, refusal) in [
        (with_password.route("statement = 'select 1'"), "password_env"),
        (office.route("statement = 'select :a'"), ":a has no value"),
        (office.route("statement = \"select ':a'\"\nparameters = { a = '1' }"), "the statement has no :a"),
        (office.route("statement = 'select 1; select 2'"), "more than one statement"),
        (office.input(&format!("{NEW}done = 'update orders set new = false'")), "add where id = :id"),
    ] {
        without_hub().write_profile("orders", profile).run("check").exits(2).says(refusal).never_says("hunter2");
    }
}

#[test]
fn rendering_shows_the_statement_and_its_values() {
    let route = Office("postgres://me@127.0.0.1:1/office".into())
        .route("statement = 'select :name, :sum'\nparameters = { name = 'input.name', sum = 'input.price * 2' }");
    let workspace = without_hub();
    workspace.write_profile("orders", route).write("order.json", r#"{"name": "O'Neill", "price": 1.10}"#);
    let shown = workspace.run("profiles render orders order.json").exits(0);
    shown.says("select :name, :sum").says(":name = \"O'Neill\"").says(":sum = 2.20");
}
