//! `send`, `run`, `validate`, `init` and `check`, and their exit statuses.

use std::fs;

use crate::support::documents::{self, EAN, MOVE_IN};
use crate::support::{Hub, Workspace};

#[test]
fn the_first_command_of_the_readme_needs_no_set_up() {
    let workspace = Workspace::empty();
    let send = |options| {
        workspace.write("move-in.xml", MOVE_IN).gateway(options).arg("--simulate=timeout-after, fault:6, ok").run()
    };
    send("send move-in.xml").exits(0).says("End of session").says("MessageID").says(EAN);
    let task = send("send move-in.xml --json").exits(0).task().is("ready");
    assert_eq!(task.outcomes(), ["timeout", "fault", "reply"]);
    assert_eq!(task.message_ids(), [task.message_ids()[0]; 3]);
    assert_eq!(fs::read_dir(workspace.path("")).unwrap().count(), 1, "it left files behind");
}

#[test]
fn a_simulation_touches_neither_the_real_hub_nor_the_real_store() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.run("send tmr.xml --wait 0s").exits(3);
    workspace.run("send move-in.xml --simulate").exits(0);
    assert_eq!(workspace.task().is("pending")["service"], "TMR");
    assert_eq!(hub.id_pattern(), "");
}

#[test]
fn a_bad_script_is_refused_with_the_valid_steps() {
    let refused = Workspace::empty().write("move-in.xml", MOVE_IN).run("send move-in.xml --simulate=ok,tiemout");
    refused.exits(2).says("tiemout").says("timeout-after");
}

#[test]
fn send_delivers_its_own_tasks_and_run_delivers_all() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write_move_ins("in", 2).run("send in --wait 0s").exits(3);
    assert_eq!(hub.id_pattern(), "");
    workspace.run("send move-in.xml").exits(0);
    assert_eq!(hub.id_pattern(), "A");
    workspace.run("run").exits(0);
    workspace.run("run").exits(0);
    assert_eq!(hub.id_pattern(), "ABC");
}

#[test]
fn run_exits_1_when_a_task_fails_and_3_when_one_is_left() {
    let hub = Hub::start("reject:201, down:1h");
    let workspace = Workspace::new(hub.url());
    for (wait, status) in [("1m", 1), ("300ms", 3)] {
        workspace.run("send move-in.xml --wait 0s").exits(3);
        workspace.run(&format!("run --wait {wait}")).exits(status);
    }
}

#[test]
fn a_batch_prints_each_task_and_exits_1_when_one_is_rejected() {
    let hub = Hub::start("ok, reject:201, ok");
    let tasks = Workspace::new(hub.url()).write_move_ins("in", 3).run("send in --json").exits(1).tasks();
    assert_eq!(tasks.iter().filter(|task| task["state"] == "ready").count(), 2);
    for name in ["000.xml", "001.xml", "002.xml"] {
        assert!(tasks.iter().any(|task| task.text("source").ends_with(name)), "{name}");
    }
}

#[test]
fn a_task_has_the_promised_keys() {
    let hub = Hub::start("");
    let task = Workspace::new(hub.url()).gateway("send - --json").stdin(MOVE_IN).run().exits(0).task();
    let keys = "id service operation state possible_duplicate possible_loss process correlation_id attempts fault \
                rejections reply reply_xml batch party source cause error held in_doubt warnings";
    for key in keys.split_whitespace() {
        assert!(task.get(key).is_some(), "no {key} in {task}");
    }
    assert!(task["service"] == "MoveIn" && task["operation"] == "MoveIn" && task["cause"].is_null(), "{task}");
}

#[test]
fn results_go_to_stdout_and_message_content_stays_out_of_the_log() {
    let hub = Hub::start("fault:3");
    let output = Workspace::new(hub.url()).run("send move-in.xml").exits(0).says(&hub.message_ids()[0]);
    assert!(output.stdout.contains(EAN) && !output.stderr.contains("Voorbeeld"), "{output}");
}

#[test]
fn what_cannot_be_sent_is_refused_before_anything_is_stored() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write("bad.xml", documents::invalid_move_in()).write("cut.xml", &MOVE_IN[..400]).write("empty.xml", "");
    workspace.write("unknown.xml", "<Unheard/>").write("binary.xml", [0xff, 0, 0x80]).write("bad.json", "{\"a\":");
    fs::create_dir(workspace.path("nothing")).unwrap();
    for file in ["bad.xml", "cut.xml", "empty.xml", "unknown.xml", "binary.xml", "bad.json", "missing.xml", "nothing"] {
        workspace.run(&format!("send {file}")).exits(2).says(file).never_says("panicked");
    }
    for option in ["--wait soon", "--not-after never", "--receiver 12", "--operation Unheard", "--service Unheard"] {
        workspace.run(&format!("send move-in.xml {option}")).exits(2);
    }
    assert_eq!((workspace.tasks("").len(), hub.id_pattern().as_str()), (0, ""));
}

#[test]
fn a_wrong_check_digit_is_a_warning() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write("typo.xml", MOVE_IN.replace(EAN, "871999900000000012"));
    workspace.run("send typo.xml").exits(0).says("check digit");
    assert_eq!(hub.effects(), 1);
}

#[test]
fn validate_names_file_line_and_element_and_needs_no_configuration() {
    let workspace = Workspace::empty();
    workspace.write("good.xml", MOVE_IN).write("bad.xml", documents::invalid_move_in());
    workspace.run("validate good.xml").exits(0);
    workspace.run("validate good.xml bad.xml").exits(2).says("bad.xml:6").says("EANID").says("18");
}

#[test]
fn init_writes_a_configuration_that_works_once_it_has_a_hub() {
    let hub = Hub::start("");
    let workspace = Workspace::empty();
    workspace.write("move-in.xml", MOVE_IN).run("init").exits(0).says("gateway.toml");
    assert!(workspace.read("gateway.toml").contains('#'));
    workspace.configure(&format!("hub.url = '{}'", hub.url()));
    workspace.run("check").exits(0);
    assert_eq!(hub.id_pattern(), "");
    workspace.run("send move-in.xml").exits(0);
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn init_does_not_overwrite() {
    let workspace = Workspace::empty();
    workspace.write("gateway.toml", "# mine").run("init").exits(2).says("gateway.toml");
    assert_eq!(workspace.read("gateway.toml"), "# mine");
}

#[test]
fn check_names_a_broken_schema() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    workspace.write_schemas("edsn", |text| text).configure("schemas = 'edsn'").run("check").exits(0);
    workspace.write("edsn/MoveInRequest.xsd", "<schema").run("check").exits(2).says("MoveInRequest.xsd");
}
