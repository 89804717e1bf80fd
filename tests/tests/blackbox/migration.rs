//! A store of format 1 with work in every state becomes format 2, and goes on.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::types::Value;

use crate::support::postgres::{new_schema, sql};
use crate::support::{Hub, Served, Workspace, heavy_turn, size, wait_until};

const TASKS: [(&str, usize); 5] = [("pending", 4), ("ready", 3), ("rejected", 2), ("error", 1), ("cancelled", 1)];
const JOBS: [(&str, usize); 6] =
    [("queued", 1), ("suspended", 1), ("running", 2), ("success", 1), ("error", 1), ("removed", 1)];

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(path)
}

fn rows(query: &str) -> Vec<Vec<Value>> {
    let url = format!("file:{}?immutable=1", fixture("format-1/busy.sqlite").display());
    let store = Connection::open(url).unwrap();
    let mut select = store.prepare(query).unwrap();
    let columns = select.column_count();
    select
        .query_map([], |row| (0..columns).map(|column| row.get(column)).collect())
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

fn literal(value: &Value) -> String {
    match value {
        Value::Integer(integer) => integer.to_string(),
        Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Blob(bytes) => format!("'\\x{}'", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()),
        _ => "NULL".into(),
    }
}

fn names(query: &str) -> Vec<String> {
    rows(query).iter().map(|row| literal(&row[0]).replace('\'', "")).collect()
}

/// With `postgres`, the store is there as format 1 made it.
fn with_busy_store(hub: &Hub, postgres: Option<&str>) -> Workspace {
    let workspace = Workspace::on_sqlite(hub.url());
    for profile in ["lined", "calling"] {
        workspace.write_profile(profile, fs::read(fixture(&format!("busy-profiles/{profile}.toml"))).unwrap());
    }
    let Some(url) = postgres else {
        workspace.write("gateway.db", fs::read(fixture("format-1/busy.sqlite")).unwrap());
        return workspace;
    };
    let types =
        [(" TEXT", " text COLLATE \"C\""), (" INTEGER", " bigint"), (" BLOB", " bytea"), (" WITHOUT ROWID", "")];
    let schema = fs::read_to_string(fixture("format-1/schema.sql")).unwrap();
    let mut script = types.iter().fold(schema, |script, (sqlite, own)| script.replace(sqlite, own));
    script += "CREATE TABLE edsn_format (version integer PRIMARY KEY); INSERT INTO edsn_format VALUES (1);";
    for table in names("SELECT name FROM sqlite_schema WHERE type = 'table'") {
        for row in rows(&format!("SELECT * FROM {table}")) {
            script +=
                &format!("INSERT INTO {table} VALUES ({});\n", row.iter().map(literal).collect::<Vec<_>>().join(","));
        }
    }
    workspace.store_at(url).sql(&script);
    workspace
}

/// Each copy has other first digits in its IDs, and its own line. Only what must still be sent keeps its bodies.
fn multiply(workspace: &Workspace, copies: usize) {
    let (task, line) = (&names("SELECT id FROM tasks")[0], &names("SELECT id FROM lines")[0]);
    let (start, copy) = (&task["task".len().."task".len() + 6], "substr(CAST(n + 200000 AS TEXT), 2)");
    for table in ["tasks", "attempts", "jobs", "wakeups", "lines", "processes", "bodies"] {
        let columns = rows(&format!("SELECT name, type FROM pragma_table_info('{table}')")).into_iter().map(|column| {
            match (literal(&column[0]).replace('\'', ""), literal(&column[1]).as_str()) {
                (name, "'TEXT'") => format!("replace(replace({name}, '{start}', '_' || {copy}), '{line}', {copy})"),
                (name, _) => name,
            }
        });
        let numbers = format!(
            "WITH RECURSIVE numbers (n) AS (SELECT 90001 - {copies} UNION ALL SELECT n + 1 FROM numbers WHERE n < 89999)"
        );
        let wanted = "WHERE substr(id, 1, 37) IN (SELECT id FROM tasks WHERE state = 'pending') OR id LIKE '%input'";
        let (columns, wanted) = (columns.collect::<Vec<_>>().join(", "), if table == "bodies" { wanted } else { "" });
        workspace.sql(&format!("{numbers} INSERT INTO {table} SELECT {columns} FROM {table}, numbers {wanted};"));
    }
}

#[track_caller]
fn assert_whole(served: &Served, copies: usize) {
    let counted =
        |all: &str, (state, _): (&'static str, usize)| (state, served.count(&format!("{all}/count?state={state}")));
    assert_eq!(TASKS.map(|state| counted("tasks", state)), TASKS.map(|(state, count)| (state, count * copies)));
    assert_eq!(JOBS.map(|state| counted("jobs", state)), JOBS.map(|(state, count)| (state, count * copies)));
}

fn goes_on(postgres: Option<&str>) {
    let hub = Hub::start("");
    let workspace = with_busy_store(&hub, postgres);
    workspace.sql("INSERT INTO nodes VALUES ('node', 9000000000000000, 1)");
    workspace.run("tasks list").exits(2).says("stop every gateway");
    workspace.sql("DELETE FROM nodes");
    workspace.run("services pause").exits(0);
    let served = workspace.serve();
    assert_whole(&served, 1);

    for order in
        ["services resume", "services resume MoveIn", "profiles unsuspend calling", "tasks retry --state error --yes"]
    {
        workspace.run(order).exits(0);
    }

    served.wait_for_tasks("ready", 10);
    served.wait_for_jobs("success", 4);
    let sent = hub.references();
    let place = |reference| sent.iter().position(|one| one == reference).unwrap();
    assert!(sent.len() == 7 && place("error") < place("in-line") && place("in-flight") < place("behind"), "{sent:?}");
    let earlier = rows("SELECT bytes FROM bodies WHERE id LIKE '%-sent'").concat();
    let resent = |reference| earlier.contains(&Value::Blob(hub.requests()[place(reference)].request.to_vec()));
    assert!(resent("doubted") && resent("in-flight") && !resent("error"));
}

fn survives_a_kill(postgres: Option<&str>) {
    let copies = size(1500, 11_200);
    let (_turn, hub) = (heavy_turn(), Hub::start(""));
    let workspace = with_busy_store(&hub, postgres);
    multiply(&workspace, copies);
    let migrating = workspace.spawn("services pause");
    wait_until("the migration", || match postgres {
        Some(url) => {
            !sql(url, "SELECT 1 FROM pg_locks WHERE relation = 'tasks'::regclass AND mode = 'AccessExclusiveLock'")
                .is_empty()
        }
        None => fs::metadata(workspace.path("gateway.db-wal")).is_ok_and(|log| log.len() > 1 << 20),
    });
    migrating.kill();
    // Only format 1 has these.
    workspace.sql("SELECT position, version FROM tasks LIMIT 0; SELECT 1 FROM wakeups LIMIT 0;");

    workspace.gateway("services pause").run_long().exits(0);
    let served = workspace.serve();
    assert_whole(&served, copies);
    ["services resume", "services resume MoveIn"].into_iter().for_each(|order| _ = workspace.run(order).exits(0));
    served.wait_for_tasks("ready", 3 * copies + 200);
}

#[test]
fn work_in_every_state_goes_on_and_a_resend_has_the_same_bytes() {
    goes_on(None);
}

#[test]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn work_in_every_state_goes_on_on_postgres() {
    goes_on(Some(&new_schema()));
}

#[test]
#[ignore = "migrates a large store"]
fn a_large_store_is_whole_after_a_kill_during_its_migration() {
    survives_a_kill(None);
}

#[test]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
fn a_large_database_is_whole_after_a_kill_during_its_migration() {
    survives_a_kill(Some(&new_schema()));
}

#[test]
fn a_backup_of_format_1_restores() {
    let hub = Hub::start("");
    let workspace = with_busy_store(&hub, None);
    // A backup is the store under another mark, with the lease of the gateway that was running.
    workspace.sql("INSERT INTO nodes VALUES ('node', 9000000000000000, 1); PRAGMA application_id = 0x45445362");
    fs::rename(workspace.path("gateway.db"), workspace.path("backup.db")).unwrap();

    workspace.run("restore backup.db").exits(0).says("5 unfinished tasks");

    assert_whole(&workspace.serve(), 1);
}
