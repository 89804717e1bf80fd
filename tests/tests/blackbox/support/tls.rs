//! A hub that requires mutual TLS, and the files that a party needs for it.

use edsn_simulator::{Authority, Builder, Identity, Simulator};

use super::{Hub, PARTY, Workspace};

pub struct Tls {
    pub authority: Authority,
    pub hub: Hub,
    /// Trusts `ca.pem`, and presents [`PARTY`]'s `party.pem` with `party.key`.
    pub workspace: Workspace,
}

impl Tls {
    pub fn start(script: &str) -> Self {
        Self::start_as("127.0.0.1", script)
    }

    /// The hub's certificate is for this host name.
    pub fn start_as(host: &str, script: &str) -> Self {
        let authority = Authority::generate().unwrap();
        let ca = authority.identity().certificate_pem();
        let builder = Simulator::builder().tls(authority.issue_server(&[host]).unwrap(), ca);
        Self::with(authority, builder.script(script.parse().unwrap()))
    }

    /// P4 is signed in both directions. The hub's identity is in `p4.pem` and `p4.key`.
    pub fn signing(builder: Builder) -> Self {
        let authority = Authority::generate().unwrap();
        let (ca, signer) = (authority.identity().certificate_pem(), authority.issue_signer().unwrap());
        let builder = builder.tls(authority.issue_server(&["127.0.0.1"]).unwrap(), ca).signing(signer.clone(), ca);
        let tls = Self::with(authority, builder);
        tls.write_identity("p4", &signer);
        tls.workspace.configure(
            "services.P4 = { signature = { hub_certificate = 'p4.pem' }, retry = { first = '20ms', max = '50ms' } }",
        );
        tls
    }

    fn with(authority: Authority, builder: Builder) -> Self {
        let (hub, ca) = (Hub::with(builder), authority.identity().certificate_pem());
        let workspace = Workspace::new(hub.url());
        workspace.write("ca.pem", ca);
        workspace.configure("hub.ca = 'ca.pem'\nparty.certificate = 'party.pem'\nparty.key = 'party.key'");
        let tls = Self { authority, hub, workspace };
        tls.write_identity("party", &tls.issue(PARTY));
        tls
    }

    pub fn issue(&self, party: &str) -> Identity {
        self.authority.issue_party(&party.parse().unwrap()).unwrap()
    }

    /// Writes `NAME.pem` and `NAME.key`.
    pub fn write_identity(&self, name: &str, identity: &Identity) {
        self.workspace.write(&format!("{name}.key"), identity.key_pem());
        self.workspace.write(&format!("{name}.pem"), identity.certificate_pem());
    }
}
