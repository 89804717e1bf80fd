//! A dropped file makes one job, in its turn, and is deleted an hour later.

use std::fs;

use super::inputs::watching;
use super::operator::{Operator, without_hub};
use crate::support::{Served, heavy_turn, wait_until};

#[test]
#[cfg(target_os = "linux")]
fn files_that_could_not_be_removed_make_no_second_job_once_the_rights_are_mended() {
    use std::os::unix::fs::PermissionsExt;

    let workspace = watching("settle = '20ms'");
    let allow = |path: &str, mode| fs::set_permissions(workspace.path(path), fs::Permissions::from_mode(mode)).unwrap();
    let files: Vec<_> = (0..20).map(|number| format!("in/{number:02}.json")).collect();
    files.iter().for_each(|file| _ = workspace.write(file, "{}"));
    allow("in", 0o555);
    let as_user = r#"[ "$(id -u)" != 0 ] || exec setpriv --inh-caps=-all --bounding-set=-dac_override "$0" serve"#;
    let served = Served::start(workspace.gateway_after(as_user, "serve"));
    served.wait_for_jobs("success", 20);
    wait_until("the report", || workspace.run("status").stdout.contains("00.json"));
    served.process.kill();

    allow("in", 0o755);
    files.iter().for_each(|file| allow(file, 0o664));
    let _served = workspace.serve();
    wait_until("an empty folder", || workspace.names("in").is_empty());
    assert_eq!(workspace.jobs("").len(), 20);
}

#[test]
fn the_same_file_dropped_again_is_a_new_job() {
    let workspace = watching("settle = '20ms'");
    let (served, sheet) = (workspace.serve(), "number,name\n1,a\n");
    for count in 1..=3 {
        let copy = fs::File::options().append(true).open(workspace.write("in/a.tmp", sheet).path("in/a.tmp")).unwrap();
        copy.set_modified(std::time::UNIX_EPOCH).unwrap();
        drop(copy);
        fs::rename(workspace.path("in/a.tmp"), workspace.path("in/a.csv")).unwrap();
        served.wait_for_jobs("success", count);
        wait_until("the move", || workspace.names("in/.taken").len() == count);
    }
}

#[test]
#[cfg(unix)]
fn move_to_may_not_be_the_watched_folder_by_any_name() {
    let workspace = without_hub();
    std::os::unix::fs::symlink(workspace.write("in/.keep", "").path("in"), workspace.path("link")).unwrap();
    let (folder, ftp) = ("type = 'folder'", "type = 'ftp'\nurl = 'ftp://127.0.0.1:1'\ncron = '0 6 * * *'");
    let spellings = [(folder, &["in", "./in/", "new/../in", "link"][..]), (ftp, &["in", "../in", "/in", "./"])];
    for (input, move_to) in spellings.iter().flat_map(|(input, all)| all.iter().map(move |one| (input, one))) {
        workspace.write_profile("drop", format!("[input]\n{input}\npath = 'in'\nmove_to = '{move_to}'"));
        workspace.run("check").exits(2).says("the watched folder itself");
    }
}

#[test]
#[cfg(unix)]
fn a_link_is_reported_and_a_name_in_any_encoding_is_taken() {
    use std::os::unix::ffi::OsStrExt;

    let workspace = watching("settle = '20ms'");
    std::os::unix::fs::symlink(workspace.write("in/.a", "{}").path("in/.a"), workspace.path("in/link.json")).unwrap();
    for name in [&b"Belgi\xeb.json"[..], b"Belgi\xe9.json", ("é".repeat(110) + ".json").as_bytes()] {
        fs::write(workspace.path("in").join(std::ffi::OsStr::from_bytes(name)), "{}").unwrap();
    }
    workspace.serve().wait_for_jobs("success", 3);
    let _served = workspace.serve();
    wait_until("the report", || workspace.profile("drop")["input_problem"].to_string().contains("link.json is a link"));
}

#[test]
fn files_that_are_written_quickly_become_jobs_in_their_order_on_two_nodes() {
    const COUNT: usize = 2000;
    let (_turn, workspace) = (heavy_turn(), without_hub());
    workspace.write_profile("drop", "order_by = '1'\ninput = { type = 'folder', path = 'in', settle = '200ms' }");
    let nodes = [workspace.serve(), workspace.serve()];
    let files: Vec<_> = (0..COUNT).map(|number| format!("{number:04}.json")).collect();
    for file in &files {
        workspace.write(&format!("in/{file}"), "{}");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    (1..=4).for_each(|part| nodes[0].wait_for_jobs("success", part * COUNT / 4));
    let mut jobs = workspace.jobs("");
    jobs.sort_by_key(|job| job["started_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    assert!(jobs.iter().map(|job| job["source"].as_str().unwrap()).eq(&files));
}

#[test]
#[ignore = "needs Python"]
fn a_taken_file_is_deleted_after_a_quiet_hour() {
    let workspace = crate::support::Workspace::on_sqlite("http://127.0.0.1:1");
    workspace.write_profile("drop", "input = { type = 'folder', path = 'in', settle = '20ms' }");
    let _served = workspace.write("in/new.json", "{}").write("in/old.json", "[]").serve();
    wait_until("the move", || workspace.names("in/.taken").len() == 2);

    let old = workspace.jobs("").pop().unwrap();
    let age = format!(
        "UPDATE taken_files SET data = json_set(data, '$.quiet_since', '2020-01-01T00:00:00Z') \
         WHERE json_extract(data, '$.job') = '{}'",
        old.id()
    );
    let script = "import sqlite3, sys; sqlite3.connect('gateway.db', isolation_level=None).execute(sys.argv[1])";
    wait_until("the deletion", || {
        crate::support::Program::new("python3", &workspace.path(""), "-c").arg(script).arg(&age).run().exits(0);
        workspace.names("in/.taken").len() == 1
    });
    assert!(workspace.names("in/.taken")[0].ends_with("new.json"));
}
