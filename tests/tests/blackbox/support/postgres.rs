//! PostgreSQL: a server of the test's own, or a schema on the one that all tests share.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use edsn_simulator::Authority;
use tempfile::TempDir;

use super::{Process, Program, wait_until};

/// A server that a test may stop. `initdb`, `postgres` and `psql` must be on the PATH.
pub struct Postgres {
    server: Option<Process>,
    port: u16,
    pub folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        Self::made_by("initdb", "--no-sync -A trust -U postgres -E UTF8 -D data")
    }

    /// From now on a commit waits for it.
    pub fn synchronous_replica(&self) -> Self {
        let copy = format!("--no-sync --checkpoint fast --write-recovery-conf -D data -d {}", self.url());
        let replica = Self::made_by("pg_basebackup", &copy);
        sql(&self.url(), "ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()");
        wait_until("the replica", || sql(&self.url(), "SELECT sync_state FROM pg_stat_replication").trim() == "sync");
        replica
    }

    pub fn promote(self) -> Self {
        assert_eq!(sql(&self.url(), "SELECT pg_promote()").trim(), "t");
        self
    }

    /// For whichever of the two takes writes.
    pub fn url_with(&self, other: &Self) -> String {
        format!("postgres://postgres@127.0.0.1:{},127.0.0.1:{}/postgres", self.port, other.port)
    }

    fn made_by(program: &str, arguments: &str) -> Self {
        let folder = TempDir::new().unwrap();
        Program::give_to_server(folder.path());
        Program::new(program, folder.path(), arguments).unprivileged().run().exits(0);
        let mut postgres = Self { server: None, port: free_port(), folder };
        postgres.resume("");
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub fn require_tls_and_password(&mut self, authority: &Authority) {
        self.crash();
        let server = authority.issue_server(&["127.0.0.1"]).unwrap();
        let access = "hostssl all all 127.0.0.1/32 scram-sha-256";
        for (name, text) in
            [("server.crt", server.certificate_pem()), ("server.key", server.key_pem()), ("pg_hba.conf", access)]
        {
            let file = self.folder.path().join("data").join(name);
            fs::write(&file, text).unwrap();
            fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
            Program::give_to_server(&file);
        }
        self.resume("-c ssl=on");
    }

    /// Without a checkpoint, so that it has to recover.
    pub fn crash(&mut self) {
        self.server.take().unwrap().stop_with(rustix::process::Signal::QUIT);
    }

    /// `settings` are such as `-c ssl=on`.
    pub fn resume(&mut self, settings: &str) {
        let arguments = format!("-D data -h 127.0.0.1 -p {} -c unix_socket_directories= {settings}", self.port);
        self.server = Some(Program::new("postgres", self.folder.path(), &arguments).unprivileged().spawn());
        let probe = || Program::new("pg_isready", Path::new("."), &format!("-d {}", self.url())).run();
        wait_until("PostgreSQL to start", || probe().status == Some(0));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if self.server.is_some() && !std::thread::panicking() {
            self.crash();
        }
    }
}

#[track_caller]
pub fn sql(url: &str, statement: &str) -> String {
    let psql = Program::new("psql", Path::new("."), &format!("-XAtq -v ON_ERROR_STOP=1 -d {url}"));
    psql.stdin(statement).run_long().exits(0).stdout
}

/// The URL of an empty schema on the shared server.
pub fn new_schema() -> String {
    let url = std::env::var("TEST_POSTGRES").expect("set TEST_POSTGRES to the URL of a scratch database");
    let schema = format!("test_{}", fastrand::u64(..));
    sql(&url, &format!("CREATE SCHEMA {schema}"));
    format!("{url}?options=-csearch_path%3D{schema}")
}

/// It lies below the range from which the kernel gives ports to other tests.
pub fn free_port() -> u16 {
    std::iter::repeat_with(|| fastrand::u16(10_000..30_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}
