//! Files whose writer pauses for longer than `settle`.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::ops::RangeInclusive;

use super::bench::assert_holds;
use super::inputs::watching;
use super::operator::Operator;
use crate::support::{Workspace, wait_until};

const HEADER: &str = "number,name\n";

fn rows(numbers: RangeInclusive<usize>) -> String {
    numbers.map(|number| format!("{number},row {number}\n")).collect()
}

fn append(workspace: &Workspace, file: &str, text: &str) {
    let mut file = OpenOptions::new().append(true).create(true).open(workspace.path(file)).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

#[track_caller]
fn assert_a_failed_job_keeps(workspace: &Workspace, whole: &str) {
    let job = workspace.wait_for_job(|job| job["error"].to_string().contains("went on growing")).is("error");
    assert_holds(&job["error"], workspace.jobs("")[0].id());
    assert_eq!(workspace.run(&format!("jobs show --input {}", job.id())).stdout, whole);
    assert_eq!(workspace.jobs("").len(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_is_open_for_writing_waits_and_holds_up_no_other() {
    let workspace = watching("settle = '20ms'");
    let mut writer = File::create(workspace.write("in/.keep", "").path("in/a.csv")).unwrap();
    writer.write_all((HEADER.to_owned() + &rows(1..=4)).as_bytes()).unwrap();
    let _served = workspace.write("in/b.json", "{}").serve();
    wait_until("the report", || workspace.profile("drop")["input_problem"].to_string().contains("open for writing"));
    workspace.wait_for_job(|job| job["source"] == "b.json");

    writer.write_all(rows(5..=10).as_bytes()).unwrap();
    drop(writer);
    workspace.wait_for_job(|job| job["source"] == "a.csv" && job["state"] == "success");
    assert_eq!(workspace.read("out/a.csv"), HEADER.to_owned() + &rows(1..=10));
    assert_eq!(workspace.jobs("").len(), 2);
}

#[test]
fn a_file_that_grows_after_it_was_taken_is_kept_whole_also_across_a_crash() {
    for (settings, folder) in [("", "in/.taken"), ("move_to = 'done'", "done")] {
        let workspace = watching(&format!("settle = '20ms'\n{settings}"));
        let served = workspace.write("in/a.csv", HEADER.to_owned() + &rows(1..=4)).serve();
        wait_until("the move", || workspace.names(folder).len() == 1);
        served.process.kill();

        // As a writer on another machine does, whose open file cannot be seen.
        append(&workspace, &format!("{folder}/{}", workspace.names(folder)[0]), &rows(5..=10));
        let _served = workspace.serve();
        assert_a_failed_job_keeps(&workspace, &(HEADER.to_owned() + &rows(1..=10)));
    }
}

#[test]
fn a_writer_that_reopens_its_file_for_each_part_loses_no_row() {
    let sheet = HEADER.to_owned() + &rows(1..=10);
    for (name, whole, pause) in [("a.csv", &*sheet, 44), ("a.csv", &*sheet, 40), ("a.xml", "<a><b/></a>", 5)] {
        let (workspace, file) = (watching("settle = '20ms'"), format!("in/{name}"));
        let _served = workspace.write(&file, &whole[..pause]).serve();
        wait_until("the move", || workspace.names("in").is_empty());
        append(&workspace, &file, &whole[pause..]);
        assert_a_failed_job_keeps(&workspace, whole);
    }
}
