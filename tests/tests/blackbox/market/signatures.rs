//! P4's signatures, against programs that are not ours and against forgeries.

use edsn_schemas::signature::Algorithm;
use edsn_schemas::soap;
use edsn_simulator::Simulator;

use crate::support::documents::{reply, reply_element, sample};
use crate::support::{Mock, OTHER_PARTY, Program, Task, Tls, Workspace};

const QUERY: &str = "P4CollectedDataBatchRequest";
const SEND: &str = "send query.xml --receiver 8719999000039 --json";

fn signing() -> Tls {
    let tls = Tls::signing(Simulator::builder());
    tls.workspace.write("query.xml", sample(QUERY).replace("order-1", "é &amp; &lt;\"&#13;"));
    tls
}

fn answered_with(workspace: &Workspace, reply: String) -> Task {
    let mock = Mock::answering([Mock::xml(200, reply)]);
    // Each request is a process of its own, or one in error would hold back the next.
    workspace.write("query.xml", sample(QUERY).replace("order-1", &fastrand::u64(..).to_string()));
    workspace.configure(&format!("hub.url = '{}'", mock.url())).run("hub moved").exits(0);
    workspace.run(SEND).task()
}

#[test]
#[ignore = "needs xmlsec1"]
fn xmlsec1_verifies_the_signatures_of_gateway_and_simulator() {
    let Tls { hub, workspace, .. } = &signing();
    for algorithm in ["rsa-sha1", "rsa-sha256"] {
        workspace.configure(&format!("services.P4.signature.algorithm = '{algorithm}'")).run(SEND).exits(0);
        let entry = hub.requests().pop().unwrap();
        for (document, certificate) in [(&entry.request, "party.pem"), (entry.reply.as_ref().unwrap(), "p4.pem")] {
            let document = str::from_utf8(document).unwrap();
            assert!(document.contains(&format!("#{algorithm}\"")), "{document}");
            let arguments = format!("--verify --id-attr:Id Body --pubkey-cert-pem {certificate} -");
            let verify =
                |document: &str| Program::new("xmlsec1", &workspace.path(""), &arguments).stdin(document).run();
            verify(document).exits(0);
            verify(&document.replace("EAN.UCC", "EAN.UCD")).exits(1);
        }
    }
}

#[test]
#[ignore = "needs Python with zeep and xmlsec"]
fn the_signatures_of_zeep_are_verified() {
    let Tls { workspace, .. } = &signing();
    let indented = reply(QUERY).replace("><", ">\n  <").replace("<P4Content", "<!-- a comment --><P4Content");
    for (signer, digest, state) in [("p4", "sha1", "ready"), ("p4", "sha256", "ready"), ("party", "sha256", "error")] {
        let zeep = Program::new("python3", &workspace.path(""), "")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/zeep_signer.py"));
        let signed =
            zeep.arg(format!("{signer}.key")).arg(format!("{signer}.pem")).arg(digest).stdin(&indented).run().exits(0);
        answered_with(workspace, signed.stdout).is(state);
    }
}

#[test]
fn a_reply_that_is_unsigned_altered_or_signed_over_something_else_is_not_accepted() {
    let tls = signing();
    let (hub, message) = (tls.authority.issue_signer().unwrap(), reply_element(QUERY, "order-1"));
    // During a change of certificates, both are pinned.
    tls.workspace.write("p4.pem", tls.workspace.read("p4.pem") + hub.certificate_pem());
    let sign =
        |identity: edsn_simulator::Identity| identity.signer().unwrap().envelope(&message, Algorithm::RsaSha1).unwrap();
    let signed = sign(hub);
    let body = &signed[signed.find("<soap:Body").unwrap()..signed.find("</soap:Envelope>").unwrap()];
    let forged = body.replace("EAN.UCC", "EAN.UCD");
    let wrapped = |forged: &str| {
        signed.replace(body, forged).replace("</soap:Header>", &format!("<Kept>{body}</Kept></soap:Header>"))
    };
    for (reply, cause) in [
        (soap::envelope(&message), "not signed"),
        (signed.replace(body, &forged), "was changed"),
        (wrapped(&forged), "was changed"),
        (wrapped(&forged.replace("\"body\"", "\"other\"")), "does not cover"),
        (signed.replace(body, &format!("{}<soap:Body/>", body)), "exactly one Body"),
        (signed.replace("<ds:DigestValue>", "<ds:DigestValue> "), "expected certificate"),
        (sign(tls.issue(OTHER_PARTY)), "expected certificate"),
    ] {
        let task = answered_with(&tls.workspace, reply).is("error");
        assert!(
            task.text("error").contains(cause) && task["reply"].is_null() && task["in_doubt"] == true,
            "{cause}: {task}"
        );
    }
    answered_with(&tls.workspace, signed).is("ready");
}

#[test]
fn the_simulator_refuses_an_unsigned_request_and_check_names_what_signing_lacks() {
    let Tls { workspace, .. } = &signing();
    let configuration = workspace.read("gateway.toml");
    workspace.write("gateway.toml", configuration.replace("services.P4", "services.TMR"));
    let task = workspace.run(SEND).exits(1).task().is("error");
    assert_eq!((task["fault"]["code"].as_u64(), task.text("error").contains("not signed")), (Some(3), true));

    workspace.write("gateway.toml", configuration).configure("services.P4.signature.hub_certificate = 'ca.pem'");
    workspace.run("check").exits(2).says("ca.pem: signatures need a certificate with an RSA key");
}
