//! OpenSSH with the user `office`, who exists only for this server.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{PASSWORD, installed};
use crate::support::postgres::free_port;
use crate::support::{Process, Program, Workspace};

pub struct OpenSsh {
    /// The user's home is `home`, with the folders `in` and `out`. Its key is `id`.
    pub folder: Workspace,
    pub port: u16,
    process: Option<Process>,
}

impl OpenSsh {
    pub fn start() -> Self {
        let (folder, port) = (Workspace::empty(), free_port());
        for (name, kind) in [("host", "ed25519"), ("host-ecdsa", "ecdsa"), ("id", "ed25519")] {
            Program::new("ssh-keygen", &folder.path(""), &format!("-q -t {kind} -f {name} -N")).arg("").run().exits(0);
        }
        for name in ["", "host", "host-ecdsa", "home", "home/in", "home/out"] {
            _ = fs::create_dir(folder.path(name));
            Program::give_to_server(&folder.path(name));
        }
        let (root, owner) = (folder.path("").display().to_string(), fs::metadata(folder.path("")).unwrap());
        let hash = Program::new("openssl", &folder.path(""), "passwd -6").arg(PASSWORD).run().exits(0).stdout;
        let (user, group) = (owner.uid(), owner.gid());
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {root}host\nHostKey {root}host-ecdsa\nAuthorizedKeysFile {root}id.pub\n\
             PidFile none\nUsePAM no\nStrictModes no\nMaxStartups 100\nSubsystem sftp internal-sftp\n"
        );
        folder
            .write("passwd", format!("office:{}:{user}:{group}::{root}home:/bin/sh\n", hash.trim()))
            .write("group", format!("office:x:{group}:\n"))
            .write("sshd_config", settings);
        let mut server = Self { folder, port, process: None };
        server.resume();
        server
    }

    /// Open connections break too.
    pub fn stop(&mut self) {
        self.process.take().into_iter().for_each(Process::kill_with_children);
    }

    pub fn resume(&mut self) {
        let path = |name| self.folder.path(name).display().to_string();
        let sshd = Program::new("/usr/sbin/sshd", &self.folder.path(""), &format!("-D -e -f {}", path("sshd_config")))
            .env("LD_PRELOAD", &installed("TEST_NSS_WRAPPER"))
            .env("NSS_WRAPPER_PASSWD", &path("passwd"))
            .env("NSS_WRAPPER_GROUP", &path("group"));
        self.process = Some(sshd.unprivileged().spawn().listening_on(self.port));
    }

    pub fn url(&self) -> String {
        format!("url = 'sftp://office@127.0.0.1:{}'\n", self.port)
    }

    /// The keys of a target. Its password is in `PASSWORD`.
    pub fn keys(&self) -> String {
        format!("{}password_env = 'PASSWORD'\nhost_key = '{}'\n", self.url(), self.folder.read("host.pub").trim())
    }
}

impl Drop for OpenSsh {
    fn drop(&mut self) {
        self.stop();
    }
}
