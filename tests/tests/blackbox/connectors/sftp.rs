//! What is particular to SFTP.

use super::openssh::OpenSsh;
use super::{PASSWORD, serve, wait_for_problem, without_hub};
use crate::support::{Program, Workspace};

const INPUT: &str = "[input]\ntype = 'sftp'\ntarget = 'office'\npath = 'in'\ncron = '* * * * * *'\nsettle = '50ms'\n";

fn with_target(keys: &str) -> Workspace {
    let workspace = without_hub();
    workspace.configure(&format!("[targets.office]\n{keys}"));
    workspace
}

#[test]
#[ignore = "needs OpenSSH, and nss_wrapper at TEST_NSS_WRAPPER"]
fn an_unknown_host_is_refused_until_the_printed_line_is_added() {
    let server = OpenSsh::start();
    server.folder.write("home/in/a.json", "{}");
    let workspace = with_target(&format!("{}password_env = 'PASSWORD'\nknown_hosts = 'hosts'", server.url()));
    let served = serve(workspace.write_profile("orders", INPUT), PASSWORD);

    let problem = wait_for_problem(&served, "host key is not known");
    workspace.run("status").says(&problem);
    assert_eq!(server.folder.names("home/in"), ["a.json"]);

    workspace.write("hosts", format!("{}\r\n", problem.split_once("hosts: ").unwrap().1));
    served.wait_for_jobs("success", 1);
}

#[test]
#[ignore = "needs OpenSSH, and nss_wrapper at TEST_NSS_WRAPPER"]
fn a_host_is_known_by_any_of_its_keys_and_by_no_other() {
    let server = OpenSsh::start();
    let check = |host_key: &str| {
        let keys = format!("{}password_env = 'PASSWORD'\n{host_key}", server.url());
        with_target(&keys).gateway("check").env("PASSWORD", PASSWORD).run()
    };
    let pin = |file: &str| format!("host_key = '{}'", server.folder.read(file).trim());
    let fingerprint = Program::new("ssh-keygen", &server.folder.path(""), "-l -f host.pub").run().stdout;

    let refusal = check("").exits(2).says(fingerprint.split(' ').nth(1).unwrap()).stderr;
    check(refusal.split_once("its url: ").unwrap().1.lines().next().unwrap()).exits(0);
    check(&pin("host-ecdsa.pub")).exits(0);
    check(&format!("host_key = '{}'", fingerprint.trim())).exits(0);
    check(&pin("id.pub")).exits(2).says("host key has changed");
}

#[test]
#[ignore = "needs OpenSSH, and nss_wrapper at TEST_NSS_WRAPPER"]
fn keys_of_each_kind_log_in_also_with_a_passphrase() {
    let server = OpenSsh::start();
    for (kind, passphrase) in [("ed25519 -a 1", PASSWORD), ("ecdsa", ""), ("rsa -b 2048 -m PEM", "")] {
        let workspace = with_target(&format!("{}key = 'id'", server.keys()));
        Program::new("ssh-keygen", &workspace.path(""), &format!("-q -t {kind} -f id -N"))
            .arg(passphrase)
            .run()
            .exits(0);
        let check = |password| workspace.gateway("check").env("PASSWORD", password).run();
        check("wrong").exits(2).says(if passphrase.is_empty() {
            "refuses these credentials"
        } else {
            "passphrase is wrong"
        });

        server.folder.write("id.pub", workspace.read("id.pub"));
        check(passphrase).exits(0);
    }
}

#[test]
#[ignore = "needs OpenSSH, and nss_wrapper at TEST_NSS_WRAPPER"]
fn a_file_is_replaced_or_added_to_only_on_request() {
    let server = OpenSsh::start();
    let route =
        |name: &str, keys: &str| format!("[[routes]]\ntype = 'sftp'\ntarget = 'office'\npath = '{name}'\n{keys}\n");
    let profile = route("kept", "") + &route("replaced", "overwrite = true") + &route("a/added", "append = true");
    let workspace =
        with_target(&server.keys().replacen("'\n", &format!("{}'\n", server.folder.path("home/out").display()), 1));
    let served = serve(workspace.write_profile("orders", profile), PASSWORD);
    let [first, second] = ["é", "2"].map(|text| format!("\"{}\"", text.repeat(100_000)));

    served.post("/v1/profiles/orders/jobs?wait=1m", &first).job().has_routes("success success success");
    served
        .post("/v1/profiles/orders/jobs?wait=1m", &second)
        .says("exists already")
        .job()
        .has_routes("error success success");

    assert_eq!(server.folder.names("home/out"), ["a", "kept", "replaced"]);
    let files = ["kept", "replaced", "a/added"].map(|name| server.folder.read(&format!("home/out/{name}")));
    assert!(files == [first.clone(), second.clone(), format!("{first}\n{second}\n")]);
}
