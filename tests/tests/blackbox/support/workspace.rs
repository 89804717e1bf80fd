//! A user's folder: `gateway.toml`, some requests, and the commands run in it.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use toml::{Table, Value};

use super::{Output, PARTY, Process, Program, Task, binaries, documents, poll};

pub struct Workspace(TempDir);

impl Workspace {
    /// A folder with `move-in.xml`, `tmr.xml` and a configuration for this hub.
    ///
    /// Retries are quick. The time-out is long, so that a slow machine cannot cause an extra
    /// attempt; a test that needs one to expire sets `hub.timeout`.
    ///
    /// With `TEST_STORE=postgres` its store is a schema at `TEST_POSTGRES`.
    pub fn new(hub_url: impl AsRef<str>) -> Self {
        let workspace = Self::on_sqlite(hub_url);
        #[cfg(unix)]
        if std::env::var_os("TEST_STORE").is_some_and(|store| store == "postgres") {
            workspace.store_at(&super::postgres::new_schema());
        }
        workspace
    }

    pub fn on_sqlite(hub_url: impl AsRef<str>) -> Self {
        let workspace = Self::empty();
        let url = hub_url.as_ref();
        let configuration = format!(
            "store = 'gateway.db'\nlease = '10s'\n\
             [party]\nid = '{PARTY}'\nrole = 'DDQ_O'\n\
             [hub]\nurl = '{url}'\ntimeout = '5m'\nretry = {{ first = '20ms', max = '50ms' }}\n"
        );
        workspace.write("gateway.toml", configuration);
        workspace.write("move-in.xml", documents::MOVE_IN).write("tmr.xml", documents::sample("TMR"));
        workspace
    }

    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Merges TOML into the configuration, such as `hub.timeout = '2s'`.
    pub fn configure(&self, settings: &str) -> &Self {
        let mut configuration: Table = self.read("gateway.toml").parse().unwrap();
        merge(&mut configuration, settings.parse().unwrap());
        self.write("gateway.toml", configuration.to_string())
    }

    pub fn store_at(&self, store: &str) -> &Self {
        self.configure(&format!("store = '{store}'"))
    }

    /// Runs SQL on its store, behind the gateway's back.
    #[cfg(unix)]
    pub fn sql(&self, statements: &str) {
        let configuration: Table = self.read("gateway.toml").parse().unwrap();
        match configuration["store"].as_str().unwrap() {
            url if url.starts_with("postgres") => _ = super::postgres::sql(url, statements),
            file => rusqlite::Connection::open(self.path(file)).unwrap().execute_batch(statements).unwrap(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file and the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// What a folder holds, by name, except where taken files are set aside.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().display().to_string()).collect();
        names.retain(|name| name != ".taken");
        names.sort();
        names
    }

    /// Fills a folder with move-ins, whose references are `FOLDER-0` and so on.
    pub fn write_move_ins(&self, folder: &str, count: usize) -> &Self {
        for index in 0..count {
            self.write(&format!("{folder}/{index:03}.xml"), documents::move_in(&format!("{folder}-{index}")));
        }
        self
    }

    /// Copies the bundled WSDLs and XSDs into a folder, passing each through `edit`.
    pub fn write_schemas(&self, folder: &str, edit: impl Fn(String) -> String) -> &Self {
        for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../schemas/bundled")).unwrap() {
            let file = file.unwrap();
            let name = format!("{folder}/{}", file.file_name().display());
            self.write(&name, edit(fs::read_to_string(file.path()).unwrap()));
        }
        self
    }

    /// Runs the gateway to its end.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        self.gateway(arguments).run()
    }

    /// Starts the gateway in the background.
    pub fn spawn(&self, arguments: &str) -> Process {
        self.gateway(arguments).spawn()
    }

    pub fn gateway(&self, arguments: &str) -> Program {
        Program::new(binaries::path("edsn-gateway"), self.0.path(), arguments)
    }

    /// The gateway with another clock, such as `+13h`. Tests that call this are `#[ignore]`d.
    pub fn gateway_at(&self, offset: &str, arguments: &str) -> Program {
        let library = std::env::var("TEST_FAKETIME").expect("set TEST_FAKETIME to libfaketimeMT.so.1");
        let gateway = self.gateway(arguments).env("LD_PRELOAD", &library);
        gateway.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("FAKETIME", offset)
    }

    /// The gateway, started by a shell that has first run `prelude`, such as `ulimit -d 1000`.
    #[cfg(unix)]
    pub fn gateway_after(&self, prelude: &str, arguments: &str) -> Program {
        let script = format!("{prelude}; exec \"$0\" {arguments}");
        Program::new("sh", self.0.path(), "-c").arg(script).arg(binaries::path("edsn-gateway"))
    }

    pub fn simulator(&self, arguments: &str) -> Program {
        Program::new(binaries::path("edsn-simulator"), self.0.path(), arguments)
    }

    /// The stored tasks that match the filter of `tasks list`, oldest first.
    #[track_caller]
    pub fn tasks(&self, filter: &str) -> Vec<Task> {
        self.run(&format!("tasks list --json --limit 1000 {filter}")).exits(0).tasks()
    }

    /// The only stored task.
    #[track_caller]
    pub fn task(&self) -> Task {
        self.run("tasks list --json").exits(0).task()
    }

    /// Waits for a stored task that meets `condition`.
    #[track_caller]
    pub fn wait_for_task(&self, condition: impl Fn(&Task) -> bool) -> Task {
        let found = poll(|| self.run("tasks list --json").tasks().into_iter().find(&condition));
        let Some(task) = found else { panic!("no task came to meet the condition: {}", self.run("tasks list --json")) };
        task
    }
}

fn merge(base: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(Value::Table(base)), Value::Table(changes)) => merge(base, changes),
            (_, change) => _ = base.insert(key, change),
        }
    }
}
