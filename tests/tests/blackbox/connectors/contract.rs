//! The rules for every input and route that names a target, against a real counterpart of each kind.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use super::ftp::pyftpdlib;
use super::office::Office;
use super::openssh::OpenSsh;
use super::{PASSWORD, serve, wait_for_problem, without_hub};
use crate::support::postgres::free_port;
use crate::support::{Process, Served, Workspace, wait_until};

const TEXT: &str = "é'; drop table results; -- \"<&>\" {{ 1 }}";
const WRONG: &str = "wrong-secret";

pub trait Counterpart {
    fn start() -> Self;
    fn stop(&mut self);
    fn resume(&mut self);
    /// The keys of its target. The variable `PASSWORD` holds the secret.
    fn target(&self) -> String;
    /// The keys of a route that delivers `input.text` under `input.name`.
    fn route(&self) -> String;
    /// By name. It fails if one has taken effect twice, or in part.
    fn received(&self) -> BTreeMap<String, String>;
}

pub trait Offering: Counterpart {
    /// The keys of an input that has an `input.name` for each offer.
    fn input(&self) -> String;
    fn offer(&self, names: &[String]);
    /// How many offers have not been given up yet.
    fn waiting(&self) -> usize;
}

#[test]
#[ignore = "needs Python with pyftpdlib"]
fn ftp() {
    examine_route::<Pyftpdlib>();
    examine_input::<Pyftpdlib>();
}

#[test]
#[ignore = "needs OpenSSH, and nss_wrapper at TEST_NSS_WRAPPER"]
fn sftp() {
    examine_route::<OpenSsh>();
    examine_input::<OpenSsh>();
}

#[test]
#[ignore = "needs Python with Authlib, Flask and standardwebhooks"]
fn http() {
    examine_route::<Office>();
}

pub fn examine_route<C: Counterpart>() {
    let mut counterpart = C::start();
    let workspace = workspace(&counterpart, &format!("[[routes]]\ntarget = 'office'\n{}", counterpart.route()));
    let order = |name: &str| json!({ "name": name, "text": TEXT }).to_string();

    // Wrong credentials fail the job, and a retry delivers it.
    workspace.gateway("check").env("PASSWORD", WRONG).run().exits(2).says("target office").never_says(WRONG);
    let served = serve(&workspace, WRONG);
    let refused = served.post("/v1/profiles/orders/jobs?wait=1m", order("refused")).is(200).job().is("error");
    workspace.run("status").says("of orders has failed").says("check").never_says(WRONG);
    assert!(!served.process.log().contains(WRONG));
    drop(served);
    workspace.gateway("check").env("PASSWORD", PASSWORD).run().exits(0).says("ok: target office");
    workspace.run(&format!("jobs retry {}", refused.id())).exits(0);
    let served = serve(&workspace, PASSWORD);
    served.wait_for_jobs("success", 1);

    // A test job stays away from the real system.
    served.post("/v1/profiles/orders/jobs?wait=1m&test=true", order("test")).is(200).job().has_routes("skipped");

    // Neither side's death loses or doubles anything.
    served.post_all("/v1/profiles/orders/jobs", names(0..15).iter().map(|name| order(name)));
    counterpart.stop();
    served.post_all("/v1/profiles/orders/jobs", names(15..30).iter().map(|name| order(name)));
    served.process.wait_for_log("will try again");
    counterpart.resume();
    served.wait_for_jobs("success", 10);
    served.process.kill();
    let served = serve(&workspace, PASSWORD);
    served.wait_for_jobs("success", 32);
    let expected = names(0..30).into_iter().chain(["refused".into()]).map(|name| (name, TEXT.to_owned()));
    assert_eq!(counterpart.received(), expected.collect());
    assert!(!served.process.log().contains(PASSWORD));
}

pub fn examine_input<C: Offering>() {
    let mut counterpart = C::start();
    let output = "[dictionary]\nname = { type = 'string', output = true }\n[[mapping]]\nset = { name = 'input.name' }";
    let input = format!("[input]\ntarget = 'office'\ncron = '* * * * * *'\n{}\n{output}", counterpart.input());
    let workspace = workspace(&counterpart, &input);
    workspace.write_profile("clock", "input = { type = 'schedule', cron = '* * * * * *' }");
    let wait_for_ticks = |served: &Served| {
        let ticks = || served.count("jobs/count?profile=clock");
        let before = ticks();
        wait_until("two ticks", || ticks() >= before + 2);
    };
    counterpart.offer(&names(0..20));

    // Nothing is taken with wrong credentials, by a simulation, or during a suspension.
    let served = serve(&workspace, WRONG);
    let problem = wait_for_problem(&served, "check");
    workspace.run("status").says(&problem).never_says(WRONG);
    workspace.run("profiles suspend orders").exits(0);
    drop(served);
    let simulated = Served::start(workspace.gateway("serve --simulate").env("PASSWORD", PASSWORD));
    let served = serve(&workspace, PASSWORD);
    wait_for_ticks(&simulated);
    assert_eq!((counterpart.waiting(), served.count("jobs/count?profile=orders")), (20, 0));
    drop(simulated);

    // Each offer makes one job, with two nodes, a kill, and a counterpart that goes away.
    let second = serve(&workspace, PASSWORD);
    workspace.run("profiles unsuspend orders").exits(0);
    wait_until("the first job", || second.count("jobs/count?profile=orders") > 0);
    served.process.kill();
    counterpart.stop();
    wait_for_problem(&second, "");
    counterpart.resume();
    counterpart.offer(&names(20..25));
    wait_until("all to be given up", || counterpart.waiting() == 0);
    wait_until("the jobs", || second.count("jobs/count?profile=orders&state=success") >= 25);
    let jobs = workspace.jobs("--profile orders");
    let mut taken: Vec<_> = jobs.iter().map(|job| job["dictionary"]["name"].as_str().unwrap()).collect();
    taken.sort();
    assert_eq!(taken, names(0..25));
}

fn workspace(counterpart: &impl Counterpart, profile: &str) -> Workspace {
    let workspace = without_hub();
    workspace
        .configure(&format!("lease = '2s'\n[targets.office]\n{}", counterpart.target()))
        .write_profile("orders", profile);
    workspace
}

fn names(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("n{number:02}")).collect()
}

/// Its user's folder has `in` and `out`.
trait FileServer: Sized {
    const TYPE: &str;
    const HOME: &str;
    fn started() -> Self;
    fn switch(&mut self, is_on: bool);
    fn keys(&self) -> String;
    fn folder(&self) -> &Workspace;
}

struct Pyftpdlib(Workspace, u16, Option<Process>);

impl FileServer for Pyftpdlib {
    const TYPE: &str = "ftp";
    const HOME: &str = "remote";

    fn started() -> Self {
        let mut server = Self(Workspace::empty(), free_port(), None);
        server.switch(true);
        server
    }

    fn switch(&mut self, is_on: bool) {
        self.2 = is_on.then(|| pyftpdlib(&self.0, self.1));
    }

    fn keys(&self) -> String {
        format!("url = 'ftp://office@127.0.0.1:{}'\npassword_env = 'PASSWORD'", self.1)
    }

    fn folder(&self) -> &Workspace {
        &self.0
    }
}

impl FileServer for OpenSsh {
    const TYPE: &str = "sftp";
    const HOME: &str = "home";

    fn started() -> Self {
        OpenSsh::start()
    }

    fn switch(&mut self, is_on: bool) {
        if is_on { OpenSsh::resume(self) } else { OpenSsh::stop(self) }
    }

    fn keys(&self) -> String {
        OpenSsh::keys(self)
    }

    fn folder(&self) -> &Workspace {
        &self.folder
    }
}

impl<S: FileServer> Counterpart for S {
    fn start() -> Self {
        Self::started()
    }

    fn stop(&mut self) {
        self.switch(false);
    }

    fn resume(&mut self) {
        self.switch(true);
    }

    fn target(&self) -> String {
        self.keys()
    }

    fn route(&self) -> String {
        format!("type = '{}'\npath = 'out/new/{{{{ input.name }}}}'\ncontent = 'input.text'", S::TYPE)
    }

    fn received(&self) -> BTreeMap<String, String> {
        let read = |name: String| (name.clone(), self.folder().read(&format!("{}/out/new/{name}", S::HOME)));
        self.folder().names(&format!("{}/out/new", S::HOME)).into_iter().map(read).collect()
    }
}

impl<S: FileServer> Offering for S {
    fn input(&self) -> String {
        format!("type = '{}'\npath = 'in'\nsettle = '50ms'", S::TYPE)
    }

    fn offer(&self, names: &[String]) {
        for name in names {
            let (folder, path) = (self.folder(), format!("{}/in/{name}.json", S::HOME));
            folder.write(&format!("{path}.tmp"), json!({ "name": name }).to_string());
            fs::rename(folder.path(&format!("{path}.tmp")), folder.path(&path)).unwrap();
        }
    }

    fn waiting(&self) -> usize {
        self.folder().names(&format!("{}/in", S::HOME)).len()
    }
}

impl Counterpart for Office {
    fn start() -> Self {
        Office::start("3600")
    }

    fn stop(&mut self) {
        Office::stop(self);
    }

    fn resume(&mut self) {
        Office::resume(self);
    }

    fn target(&self) -> String {
        self.keys()
    }

    fn route(&self) -> String {
        "type = 'http'\npath = '{{ input.name }}'\ncontent = 'input.text | tojson'".into()
    }

    /// A repeat is harmless if it has the same key.
    fn received(&self) -> BTreeMap<String, String> {
        let texts = self.noted("body").into_iter().map(|body| serde_json::from_str(&body).unwrap());
        let by_key: BTreeMap<_, _> =
            self.noted("key").into_iter().zip(self.noted("path").into_iter().zip(texts)).collect();
        let by_name: BTreeMap<_, _> = by_key.values().cloned().collect();
        assert_eq!(by_name.len(), by_key.len(), "a call came again with another key");
        by_name
    }
}
