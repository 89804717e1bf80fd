//! graphile-worker and WireMock, installed from npm.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::Client;

use crate::figures::seconds;
use crate::load;
use crate::nginx::Nginx;
use crate::support::postgres::{Postgres, sql};
use crate::support::{Answer, Process, Program};

pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("package.json"), include_str!("../peers/package.json")).unwrap();
        std::fs::write(folder.join("queue.js"), include_str!("../peers/queue.js")).unwrap();
        Program::new("npm", &folder, "install --no-audit --no-fund").run_long().exits(0);
        folder
    });
    &FOLDER
}

pub fn client() -> Client {
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    Client::builder().no_proxy().build().unwrap()
}

pub struct GraphileWorker {
    url: String,
    _process: Process,
    database: Postgres,
}

impl GraphileWorker {
    pub fn start(hub: &Nginx) -> Self {
        let database = Postgres::start();
        let process = Program::new("node", folder(), "queue.js").arg(database.url()).arg(&hub.url).spawn();
        Self { url: process.first_line(), _process: process, database }
    }

    pub fn end_to_end(&self) -> f64 {
        self.start_workers();
        let mut acknowledged = 0;
        let time = seconds(|| {
            acknowledged = load::post(&self.url, &load::message());
            self.wait_for_replies(acknowledged);
        });
        acknowledged as f64 / time
    }

    pub fn drain(&self, backlog: usize) -> f64 {
        let jobs = format!("SELECT ('send', json_build_object('body', $body${}$body$), ", load::message())
            + "null, null, null, null, null, null)::graphile_worker.job_spec";
        let add = format!("graphile_worker.add_jobs(ARRAY({jobs} FROM generate_series(1, {backlog})))");
        sql(&self.database.url(), &format!("SELECT count(*) FROM {add}; ANALYZE"));
        let time = seconds(|| {
            self.start_workers();
            self.wait_for_replies(backlog);
        });
        backlog as f64 / time
    }

    fn start_workers(&self) {
        Answer::to(client().post(format!("{}/start", self.url))).is(202);
    }

    fn wait_for_replies(&self, wanted: usize) {
        while sql(&self.database.url(), "SELECT count(*) FROM replies").trim().parse::<usize>().unwrap() < wanted {
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}
