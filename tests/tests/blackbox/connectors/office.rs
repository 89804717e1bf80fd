//! A web server with OAuth 2 that verifies signatures, made of Authlib and the Standard Webhooks library.

use serde_json::Value;

use super::{PASSWORD, write_certificates};
use crate::support::postgres::free_port;
use crate::support::{Process, Program, Workspace};

pub const HOOK_SECRET: &str = "whsec_b25seS1mb3ItdGVzdHMtMDEyMzQ1Njc4OWFiY2RlZg==";

pub struct Office {
    pub folder: Workspace,
    process: Option<Process>,
    port: u16,
    arguments: String,
}

impl Office {
    /// `arguments` are the seconds that a token lasts, and perhaps `tls`.
    pub fn start(arguments: &str) -> Self {
        let folder = Workspace::empty();
        write_certificates(folder.write("office.log", ""));
        let mut office = Self { folder, process: None, port: free_port(), arguments: arguments.into() };
        office.resume();
        office
    }

    /// It forgets its tokens.
    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn resume(&mut self) {
        let arguments = format!("{}/python/office.py {} {}", env!("CARGO_MANIFEST_DIR"), self.port, self.arguments);
        let program = Program::new("python3", &self.folder.path(""), &arguments);
        self.process =
            Some(program.env("PASSWORD", PASSWORD).env("HOOK_SECRET", HOOK_SECRET).spawn().listening_on(self.port));
    }

    /// The keys of a target. Its OAuth secret is in `PASSWORD`.
    pub fn keys(&self) -> String {
        let (scheme, secret) =
            (if self.arguments.ends_with("tls") { "https" } else { "http" }, self.folder.path("hook-secret"));
        let url = format!("{scheme}://127.0.0.1:{}", self.port);
        self.folder.write("hook-secret", HOOK_SECRET);
        format!(
            "url = '{url}/api/'\nsign = {{ secret_file = {secret:?} }}\n\
             oauth2 = {{ token_url = '{url}/token', client_id = 'edsn', secret_env = 'PASSWORD', scope = 'orders' }}\n"
        )
    }

    /// This field of each line in its log that has it: `token`, `refused`, or an accepted call's `path`, `body` or `key`.
    pub fn noted(&self, field: &str) -> Vec<String> {
        let field_of = |line: &str| Some(line.parse::<Value>().ok()?[field].as_str()?.to_owned());
        self.folder.read("office.log").lines().filter_map(field_of).collect()
    }
}
