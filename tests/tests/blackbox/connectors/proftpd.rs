//! The `ftp` route and input against ProFTPD, which is stricter and stranger than most.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::ftp::{login, pyftpdlib};
use super::{PASSWORD, installed, serve, wait_for_problem, without_hub, write_certificates};
use crate::support::postgres::free_port;
use crate::support::{Process, Program, Workspace, wait_until};

const WATCHING: &str = "cron = '* * * * * *'\nsettle = '50ms'";

/// It serves `home` in its folder to the user `office`.
struct ProFtpd {
    _server: Process,
    folder: Workspace,
    port: u16,
}

impl ProFtpd {
    fn start(settings: &str) -> Self {
        let (folder, port, root) = (Workspace::empty(), free_port(), installed("TEST_PROFTPD"));
        write_certificates(&folder);
        // The user that it runs as may not be able to reach the checkout.
        for (name, file) in [("proftpd", "usr/sbin/proftpd"), ("mod_tls.so", "usr/lib/proftpd/mod_tls.so")] {
            fs::copy(format!("{root}/{file}"), folder.path(name)).unwrap();
        }
        fs::create_dir(folder.path("home")).unwrap();
        ["", "home"].iter().for_each(|path| Program::give_to_server(&folder.path(path)));
        let (base, owner) = (folder.path("").display().to_string(), fs::metadata(folder.path("")).unwrap());
        let hash = Program::new("openssl", &folder.path(""), "passwd -6").arg(PASSWORD).run().exits(0).stdout;
        folder.write("users", format!("office:{}:{}:{}::{base}home:/bin/sh\n", hash.trim(), owner.uid(), owner.gid()));
        fs::set_permissions(folder.path("users"), fs::Permissions::from_mode(0o600)).unwrap();
        Program::give_to_server(&folder.path("users"));
        let [user, group] =
            ["-un", "-gn"].map(|option| Program::new("id", &folder.path(""), option).unprivileged().run().stdout);
        let configuration = format!(
            "DefaultAddress 127.0.0.1\nSocketBindTight on\nPort {port}\nUseIPv6 off\nUseReverseDNS off\nWtmpLog off\n\
             User {user}\nGroup {group}\nControlsEngine off\nCapabilitiesEngine off\n\
             PidFile {base}pid\nScoreboardFile {base}scoreboard\nDelayTable none\nAuthOrder mod_auth_file.c\n\
             AuthUserFile {base}users\nRequireValidShell off\nAllowOverwrite on\nModulePath {base}\nLoadModule mod_tls.c\n\
             TLSEngine on\nTLSECCertificateFile {base}server.pem\nTLSECCertificateKeyFile {base}server.key\n{settings}\n"
        );
        folder.write("proftpd.conf", configuration);
        let arguments = format!("--nodaemon --config {base}proftpd.conf");
        let _server = Program::new(folder.path("proftpd"), &folder.path(""), &arguments)
            .unprivileged()
            .spawn()
            .listening_on(port);
        Self { _server, folder, port }
    }

    /// Starts an upload. Returns the control connection and the one for the data.
    fn store(&self, name: &str) -> (BufReader<TcpStream>, TcpStream) {
        let mut control = BufReader::new(TcpStream::connect(("127.0.0.1", self.port)).unwrap());
        let mut ask = |command: &str, code: &str| {
            write!(control.get_mut(), "{command}\r\n").unwrap();
            (&mut control).lines().map(Result::unwrap).find(|line| line.starts_with(code)).unwrap()
        };
        ask("USER office", "331");
        ask(&format!("PASS {PASSWORD}"), "230");
        ask("TYPE I", "200");
        let port: u16 = ask("EPSV", "229").split('|').nth(3).unwrap().parse().unwrap();
        let data = TcpStream::connect(("127.0.0.1", port)).unwrap();
        ask(&format!("STOR {name}"), "150");
        (control, data)
    }
}

#[test]
#[ignore = "needs ProFTPD at TEST_PROFTPD"]
fn an_upload_that_pauses_is_kept_whole_by_a_failed_job() {
    let (workspace, server) = (without_hub(), ProFtpd::start(""));
    let served =
        serve(workspace.write_profile("orders", format!("[input]\n{}{WATCHING}", login(server.port))), PASSWORD);
    let (start, rest) = ("number,name\n1,a\n2,b\n3,c\n4,d\n", "5,e\n6,f\n7,g\n8,h\n9,i\n10,j\n");
    let (_control, mut data) = server.store("a.csv");
    data.write_all(start.as_bytes()).unwrap();
    served.wait_for_jobs("success", 1);
    wait_until("the file to be taken", || server.folder.names("home").is_empty());

    data.write_all(rest.as_bytes()).unwrap();
    drop(data);
    let failed = workspace.wait_for_job(|job| job["state"] == "error");
    assert_eq!(workspace.run(&format!("jobs show --input {}", failed.id())).stdout, [start, rest].concat());
}

#[test]
#[ignore = "needs ProFTPD at TEST_PROFTPD, and Python with pyftpdlib"]
fn a_name_in_latin_1_is_taken_or_reported() {
    let (latin1, server) = (OsStr::from_bytes(b"Belgi\xeb.xml"), ProFtpd::start(""));
    fs::write(server.folder.path("home").join(latin1), "<a/>").unwrap();
    server.folder.write("home/voilà", "{}").write("home/a.xml.filepart", "<a").write("home/Thumbs.db", "?");
    let workspace = without_hub();
    let served =
        serve(workspace.write_profile("orders", format!("[input]\n{}{WATCHING}", login(server.port))), PASSWORD);
    served.wait_for_jobs("success", 2);
    wait_until("the files to be taken", || server.folder.names("home") == ["Thumbs.db", "a.xml.filepart"]);

    // This server cannot be asked for such a name at all.
    let (workspace, port) = (without_hub(), free_port());
    let _server = pyftpdlib(&workspace, port);
    fs::write(workspace.path("remote").join(latin1), "<a/>").unwrap();
    let served = serve(workspace.write_profile("orders", format!("[input]\n{}{WATCHING}", login(port))), PASSWORD);
    wait_for_problem(&served, "Belgi");
    workspace.run("status").says("Belgi");
}

#[test]
#[ignore = "needs ProFTPD at TEST_PROFTPD"]
fn a_server_with_too_many_clients_is_tried_again() {
    let (workspace, server) = (without_hub(), ProFtpd::start("MaxClientsPerUser 2"));
    let _other_client = server.store("other");
    let route = format!("[[routes]]\n{}path = 'out/{{{{ job.id }}}}'", login(server.port));
    let served = serve(workspace.write_profile("orders", route), PASSWORD);
    served.post_all("/v1/profiles/orders/jobs", (0..20).map(|number| format!("[{number}]")));
    served.wait_for_jobs("success", 20);
    served.process.wait_for_log("too many clients");
    assert_eq!(server.folder.names("home/out").len(), 20);
}

#[test]
#[ignore = "needs ProFTPD at TEST_PROFTPD"]
fn ftps_over_tls_1_3_works_for_transfer_after_transfer() {
    let (workspace, server) = (without_hub(), ProFtpd::start("TLSProtocol TLSv1.3\nTLSRequired on"));
    let keys = login(server.port).replace("ftp://", "ftps://") + "ca = 'ca.pem'\n";
    let route = format!("[[routes]]\n{keys}path = '{{{{ job.id }}}}'\nconnections = 1\nretry_for = '0s'");
    workspace.write("ca.pem", server.folder.read("ca.pem")).write_profile("out", route);
    let served = serve(&workspace, PASSWORD);
    for number in 0..12 {
        served.post("/v1/profiles/out/jobs?wait=1m", format!("[{number}]")).is(200).job().is("success");
    }
    workspace.write_profile("orders", format!("[input]\n{keys}{WATCHING}")).run("profiles reload").exits(0);
    served.wait_for_jobs("success", 24);
    assert!(!served.process.log().contains("its input fails"));
}

#[test]
#[ignore = "needs ProFTPD at TEST_PROFTPD"]
fn of_many_jobs_on_two_nodes_with_one_path_only_one_succeeds() {
    let (workspace, server) = (without_hub(), ProFtpd::start(""));
    workspace.write_profile("orders", format!("[[routes]]\n{}path = '{{{{ input[0] }}}}'", login(server.port)));
    let nodes = [serve(&workspace, PASSWORD), serve(&workspace, PASSWORD)];
    nodes[0].post_all("/v1/profiles/orders/jobs", (0..80).map(|number| format!("[{}, {number}]", number / 8)));
    nodes[0].wait_for_jobs("error", 70);
    nodes[0].wait_for_jobs("success", 10);
    assert_eq!(server.folder.names("home").len(), 10);
}
