//! An alert after our request proves that it was not delivered only as TLS 1.3's verdict on our certificate.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use edsn_simulator::Authority;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::version::{TLS12, TLS13};
use rustls::{ConnectionTrafficSecrets, ServerConfig, ServerConnection, Stream, SupportedProtocolVersion};

use crate::support::Workspace;

const BAD_CERTIFICATE: u8 = 42;
const HANDSHAKE_FAILURE: u8 = 40;
const ALERT: u8 = 21;

#[test]
fn any_other_alert_keeps_the_message_id() {
    for (version, tickets, answer, alert, outcome) in [
        (&TLS12, 0, "", BAD_CERTIFICATE, "timeout"),
        (&TLS12, 0, "", HANDSHAKE_FAILURE, "timeout"),
        (&TLS13, 0, "", HANDSHAKE_FAILURE, "timeout"),
        (&TLS13, 2, "", BAD_CERTIFICATE, "timeout"),
        (&TLS13, 0, "HTTP/1.1 200", BAD_CERTIFICATE, "timeout"),
        (&TLS13, 0, "", BAD_CERTIFICATE, "connection-failure"),
    ] {
        let workspace = workspace_for(version, tickets, answer, alert);

        let _sending = workspace.spawn("send move-in.xml");

        let task = workspace.wait_for_task(|task| task.outcomes().len() >= 2);
        assert_eq!(task.outcomes()[0], outcome, "{version:?} {tickets} {answer} {alert}: {task}");
        assert_eq!(task.message_ids()[0] == task.message_ids()[1], outcome == "timeout");
        assert!(task.of_attempts("detail")[0].contains("TLS alert") || !answer.is_empty(), "{task}");
    }
}

/// Its hub reads each request whole, starts an answer, and sends a fatal alert.
fn workspace_for(
    version: &'static SupportedProtocolVersion,
    tickets: usize,
    answer: &'static str,
    alert: u8,
) -> Workspace {
    let (authority, listener) = (Authority::generate().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let workspace = Workspace::new(format!("https://{}", listener.local_addr().unwrap()));
    workspace.write("ca.pem", authority.identity().certificate_pem()).configure("hub.ca = 'ca.pem'");
    let identity = authority.issue_server(&["127.0.0.1"]).unwrap();
    let chain = vec![CertificateDer::from_pem_slice(identity.certificate_pem().as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(identity.key_pem().as_bytes()).unwrap();
    let config = ServerConfig::builder_with_provider(default_provider().into()).with_protocol_versions(&[version]);
    let mut config = config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
    (config.enable_secret_extraction, config.send_tls13_tickets) = (true, tickets);
    let config = Arc::new(config);
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let (mut session, mut request) = (ServerConnection::new(config.clone()).unwrap(), Vec::new());
            let (mut stream, mut byte) = (Stream::new(&mut session, &mut socket), [0]);
            while !request.ends_with(b":Envelope>") && stream.read_exact(&mut byte).is_ok() {
                request.extend(byte);
            }
            if stream.write_all(answer.as_bytes()).and_then(|()| stream.flush()).is_ok() {
                _ = socket.write_all(&alert_record(session, version, alert));
            }
        }
    });
    workspace
}

/// rustls sends no alert on demand. This follows RFC 5288 and section 5.2 of RFC 8446.
fn alert_record(session: ServerConnection, version: &SupportedProtocolVersion, alert: u8) -> Vec<u8> {
    let Ok((number, ConnectionTrafficSecrets::Aes256Gcm { key, iv })) =
        session.dangerous_extract_secrets().map(|both| both.tx)
    else {
        return Vec::new();
    };
    let nonce = rustls::crypto::cipher::Nonce::new(&iv, number).0;
    let (head, mut text, covered) = match *version == TLS13 {
        true => (vec![23, 3, 3, 0, 19], vec![2, alert, ALERT], vec![23, 3, 3, 0, 19]),
        false => (
            [&[ALERT, 3, 3, 0, 26], &nonce[4..]].concat(),
            vec![2, alert],
            [&number.to_be_bytes()[..], &[ALERT, 3, 3, 0, 2]].concat(),
        ),
    };
    let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key.as_ref()).unwrap());
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(covered), &mut text).unwrap();
    [head, text].concat()
}

#[test]
fn the_simulators_alert_after_processing_keeps_the_message_id() {
    let tls = crate::support::Tls::start("alert-after");
    let task = tls.workspace.run("send move-in.xml --json").exits(0).says("BadRecordMac").task().is("ready");
    assert_eq!((task.outcomes(), tls.hub.id_pattern()), (vec!["timeout", "reply"], "AA".into()));
}
