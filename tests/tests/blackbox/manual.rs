//! The commands and the TOML examples in the README and `docs/`.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use edsn_schemas::Catalogue;
use edsn_simulator::{Authority, Simulator};

use crate::support::documents::{self, EAN, MOVE_IN};
use crate::support::postgres::{free_port, new_schema};
use crate::support::{Hub, PARTY, Program, Workspace, binaries, heavy_turn, official_schemas};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn pages() -> Vec<String> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|file| file.unwrap().path());
    let pages = docs.filter(|file| file.extension().is_some_and(|end| end == "md"));
    pages.chain([Path::new(ROOT).join("README.md")]).map(|file| fs::read_to_string(file).unwrap()).collect()
}

fn copy(workspace: &Workspace, folder: &str) {
    let files = fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|file| file.unwrap());
    for file in files.filter(|file| !file.file_name().to_string_lossy().contains(".db")) {
        let name = format!("{folder}/{}", file.file_name().display());
        if file.path().is_dir() {
            copy(workspace, &name)
        } else {
            _ = workspace.write(&name, fs::read(file.path()).unwrap())
        }
    }
}

#[test]
#[ignore = "needs curl, Python with zeep, PostgreSQL at TEST_POSTGRES and EDSN's schemas"]
fn every_command_runs() {
    let (_turn, mut ran) = (heavy_turn(), 0);
    for page in pages() {
        let lines = page.split("```").step_by(2).flat_map(str::lines).filter_map(|line| line.strip_prefix("    "));
        let commands: Vec<_> = lines
            .filter(|line| !["cargo test", "cargo bench", "cargo install"].iter().any(|slow| line.contains(slow)))
            .collect();
        if !commands.is_empty() {
            run_in_order(&commands);
        }
        ran += commands.len();
    }
    assert!(ran >= 20, "{ran}");
}

/// In a folder with the files that the manual speaks of, and on ports of its own.
fn run_in_order(commands: &[&str]) {
    let hub = Hub::with(Simulator::builder().catalogue(Arc::new(Catalogue::load(&official_schemas()).unwrap())));
    let (workspace, port) = (Workspace::on_sqlite(hub.url()), free_port().to_string());
    workspace.configure(&format!("schemas = '{}'", official_schemas().display()));
    ["examples", "gateway/profiles"].iter().for_each(|folder| copy(&workspace, folder));
    let sample = |operation| workspace.run(&format!("sample {operation}")).exits(0).stdout;
    workspace
        .write("upload.xml", sample("FileUploadNotification"))
        .write("download.xml", sample("FileDownloadRequest"));
    workspace.write("readings.zip", "PK").write("my_client.py", workspace.read("examples/zeep_client.py"));
    workspace
        .write("list.csv", format!("EANID,ExternalReference,QueryReason,GridOperator\n{EAN},meter,DAY,8719999000039"));
    let task = workspace.write("sent.xml", documents::move_in("sent")).run("send sent.xml --json").exits(0).task().id();
    let folder = binaries::path("edsn-gateway").parent().unwrap().display();
    let shell = |command: &str| {
        let command = command
            .replace("cargo run -p ", "")
            .replace("gateway --no-default-features -- ", "gateway ")
            .replace("simulator serve", "simulator serve --listen 127.0.0.1:8700")
            .replace("target/debug/", "")
            .replace("examples/gateway_client.sh", "sh examples/gateway_client.sh")
            .replace("curl ", "curl --fail ")
            .replace(" ID", &format!(" {task}"))
            .replace(":8600", &format!(":{port}"))
            .replace(":8700", &format!(":{port}"));
        Program::new("sh", &workspace.path(""), "-c")
            .arg(format!("exec {command}"))
            .env("PATH", &format!("{folder}:{}", std::env::var("PATH").unwrap()))
            .env("EDSN_GATEWAY__LISTEN", &format!("127.0.0.1:{port}"))
    };

    let mut server = None;
    for command in commands {
        if command.contains(" serve") || command.starts_with("curl") && server.is_none() {
            let serve = if command.starts_with("curl") { "edsn-gateway serve" } else { command };
            // The next one takes its port.
            drop(server.take());
            server.insert(shell(serve).spawn()).first_line();
        }
        if command.contains(" init") {
            fs::remove_file(workspace.path("gateway.toml")).unwrap();
        } else if command.contains(" migrate") {
            workspace.store_at(&new_schema());
        }
        // The suite takes long, and has tests of its own; one case shows that the command is right.
        let command = command.replace(" conformance ", " conformance --case reply ");
        if !command.contains(" serve") {
            shell(&command).run_long().exits(0);
        }
        workspace.configure(&format!("hub.url = '{}'", hub.url()));
    }
}

#[test]
fn every_toml_example_loads() {
    let authority = Authority::generate().unwrap();
    let party = authority.issue_party(&PARTY.parse().unwrap()).unwrap();
    let pages = pages();
    let examples: Vec<_> =
        pages.iter().flat_map(|page| page.split("```").filter_map(|part| part.strip_prefix("toml"))).collect();
    assert!(examples.len() >= 12);
    for example in examples {
        let workspace = Workspace::on_sqlite("https://127.0.0.1:1");
        for name in ["server", "p4", "hub-ca", "tls/ca", "tls/p4", "tls/8719999000015"] {
            workspace
                .write(&format!("{name}.pem"), party.certificate_pem())
                .write(&format!("{name}.key"), party.key_pem());
        }
        workspace.write("party.p12", party.to_pkcs12("secret").unwrap()).write("profiles/move-in.xml", MOVE_IN);
        workspace.write_schemas("edsn/2020", |schema| schema).write("example.toml", example);
        let has = |text| example.contains(text);
        // `check` connects to targets, so they become a closed port here.
        let hosts = ["office.example", "login.example", "files.example", "db.example", "127.0.0.1:9000"];
        let closed = format!("127.0.0.1:{}", free_port());
        let example = &hosts.iter().fold(example.to_owned(), |text, host| text.replace(host, &closed));
        if !has("[party]") {
            workspace.configure("party.certificate = 'server.pem'\nparty.key = 'server.key'");
        }
        if has("[[rule]]") || has("[[connection]]") {
            let option = if has("[[rule]]") { "scenario" } else { "market" };
            workspace.simulator(&format!("serve --listen 127.0.0.1:0 --{option} example.toml")).spawn().first_line();
            continue;
        }
        if has("[input]") || has("[[routes]]") {
            let named = example.lines().filter_map(|line| line.strip_prefix("target = ")?.split('"').nth(1));
            let scheme = if has("\"sql\"") { "postgres://edsn@" } else { "http://" };
            named.for_each(|name| _ = workspace.configure(&format!("targets.{name}.url = '{scheme}{closed}'")));
            workspace.write_profile("example", example);
        } else {
            workspace.configure("schemas = 'edsn'").configure(example);
        }
        // `check` opens the store, and no test may reach the example's database. It sends nothing to a hub.
        let check = workspace.gateway("check").env("EDSN_GATEWAY__STORE", "a.db");
        let secrets = ["EDSN_P12", "EDSN_STORE", "FTP", "AMQP", "JMS"].map(|name| format!("{name}_PASSWORD"));
        let output = secrets.iter().fold(check, |check, name| check.env(name, "secret")).run();
        let is_allowed = |line: &str| has("target") && line.starts_with("error: target ") && !line.contains("targets.");
        let errors = Vec::from_iter(output.stderr.lines().filter(|line| line.starts_with("error")));
        assert!(output.status == Some(0) || (!errors.is_empty() && errors.into_iter().all(is_allowed)), "{output}");
    }
}
