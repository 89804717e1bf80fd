//! BullMQ, graphile-worker and WireMock, installed from npm.

use std::any::Any;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::Client;

use crate::figures::seconds;
use crate::load;
use crate::nginx::Nginx;
use crate::support::postgres::{Postgres, free_port};
use crate::support::{Answer, Process, Program, Workspace, wait_until};

const JOBS_PER_CALL: usize = 5000;

/// A job queue with a SOAP client behind it.
pub struct Peer {
    url: String,
    client: Client,
    _process: Process,
    _database: Box<dyn Any>,
}

pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
        std::fs::create_dir_all(&folder).unwrap();
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers")).unwrap().flatten() {
            std::fs::copy(file.path(), folder.join(file.file_name())).unwrap();
        }
        Program::new("npm", &folder, "install --no-audit --no-fund").run_long().exits(0);
        folder
    });
    &FOLDER
}

pub fn client() -> Client {
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    Client::builder().no_proxy().build().unwrap()
}

impl Peer {
    pub fn graphile_worker(hub: &Nginx) -> Self {
        let database = Postgres::start();
        Self::start(&format!("graphile.js {}", database.url()), hub, database)
    }

    pub fn bullmq(hub: &Nginx) -> Self {
        let (folder, port) = (Workspace::empty(), free_port());
        let settings = format!("bind 127.0.0.1\nport {port}\nsave \"\"\nappendonly yes\nappendfsync always\n");
        let redis = Program::new("redis-server", &folder.write("redis.conf", settings).path(""), "redis.conf").spawn();
        wait_until("Redis to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self::start(&format!("bullmq.js {port}"), hub, (redis, folder))
    }

    pub fn end_to_end(&self) -> f64 {
        self.post("start", "");
        let mut acknowledged = 0;
        let time = seconds(|| {
            acknowledged = load::post(&self.url, &load::message());
            self.wait_for_replies(acknowledged);
        });
        acknowledged as f64 / time
    }

    pub fn drain(&self, backlog: usize) -> f64 {
        let calls = backlog.div_ceil(JOBS_PER_CALL);
        (0..calls).for_each(|_| self.post(&format!("many/{JOBS_PER_CALL}"), &load::message()));
        let time = seconds(|| {
            self.post("start", "");
            self.wait_for_replies(calls * JOBS_PER_CALL);
        });
        (calls * JOBS_PER_CALL) as f64 / time
    }

    fn start(script: &str, hub: &Nginx, database: impl Any) -> Self {
        let process = Program::new("node", folder(), script).arg(&hub.url).spawn();
        Self { url: process.first_line(), client: client(), _process: process, _database: Box::new(database) }
    }

    fn post(&self, route: &str, body: &str) {
        Answer::to(self.client.post(format!("{}/{route}", self.url)).body(body.to_owned())).is(202);
    }

    fn wait_for_replies(&self, wanted: usize) {
        while Answer::to(self.client.get(format!("{}/replies", self.url))).is(200).text.parse::<usize>().unwrap()
            < wanted
        {
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
