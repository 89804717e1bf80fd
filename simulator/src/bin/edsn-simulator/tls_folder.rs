//! The folder of `--tls`. What is missing is created, and nothing is overwritten.

use std::fs;
use std::io::Write;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use edsn_schemas::{PartyId, decode_text};
use edsn_simulator::{Authority, CertificateError, Identity};

const PKCS12_PASSWORD: &str = "simulator";

pub struct TlsFolder {
    path: PathBuf,
    authority: Authority,
}

/// What the hub asks of its clients.
pub struct Demands {
    pub tls: bool,
    pub certificate: bool,
    pub signature: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", file.display())]
pub struct FolderError {
    file: PathBuf,
    cause: String,
}

impl TlsFolder {
    pub fn open(path: &Path) -> Result<Self, FolderError> {
        fs::create_dir_all(path).map_err(at(path))?;
        let certificate = path.join("ca.pem");
        if !certificate.exists() && path.join("server.pem").exists() {
            return Err(at(&certificate)("it is missing, and the other certificates need it; use an empty folder"));
        }
        let identity = provide(path, "ca", || Ok(Authority::generate()?.identity().clone()))?;
        Ok(Self { path: path.to_owned(), authority: Authority::from_identity(identity).map_err(at(&certificate))? })
    }

    pub fn authority_pem(&self) -> &str {
        self.authority.identity().certificate_pem()
    }

    pub fn server(&self, address: IpAddr, hosts: &[String]) -> Result<Identity, FolderError> {
        let address = address.to_string();
        let mut names = vec!["localhost", "127.0.0.1", "::1"];
        for name in hosts.iter().chain([&address]) {
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
        provide(&self.path, "server", || self.authority.issue_server(&names))
    }

    pub fn signer(&self) -> Result<Identity, FolderError> {
        provide(&self.path, "p4", || self.authority.issue_signer())
    }

    pub fn provide_party(&self, party: &PartyId) -> Result<(), FolderError> {
        let identity = provide(&self.path, party.as_str(), || self.authority.issue_party(party))?;
        let file = self.path.join(format!("{party}.p12"));
        if file.exists() {
            return Ok(());
        }
        create(&file, &identity.to_pkcs12(PKCS12_PASSWORD).map_err(at(&file))?, Access::Owner)
    }

    pub fn advice(&self, party: &PartyId, demands: Demands) -> String {
        let file = |name: &str| self.path.join(name).display().to_string();
        let own = |ending| file(&format!("{party}.{ending}"));
        let lines = [
            (demands.tls, format!("Clients must trust {}", file("ca.pem"))),
            (demands.certificate, "They must present the sender's certificate".into()),
            (
                demands.signature,
                format!(
                    "P4's requests must be signed with the sender's certificate. Its replies are signed with {}",
                    file("p4.pem")
                ),
            ),
            (
                demands.certificate || demands.signature,
                format!(
                    "For party {party}:\n  PEM      {} with the key {}\n  PKCS#12  {} with the password \"{PKCS12_PASSWORD}\"",
                    own("pem"),
                    own("key"),
                    own("p12")
                ),
            ),
        ];
        Vec::from_iter(lines.into_iter().filter_map(|(applies, line)| applies.then_some(line))).join("\n")
    }
}

enum Access {
    Everyone = 0o644,
    Owner = 0o600,
}

/// Reads `NAME.pem` and `NAME.key`, after issuing them if neither is there.
fn provide(
    folder: &Path,
    name: &str,
    issue: impl FnOnce() -> Result<Identity, CertificateError>,
) -> Result<Identity, FolderError> {
    let (certificate, key) = (folder.join(format!("{name}.pem")), folder.join(format!("{name}.key")));
    if !certificate.exists() && !key.exists() {
        let identity = issue().map_err(at(&certificate))?;
        create(&key, identity.key_pem().as_bytes(), Access::Owner)?;
        create(&certificate, identity.certificate_pem().as_bytes(), Access::Everyone)?;
    }
    let with_remedy = |mut error: FolderError| {
        error.cause += &format!("; remove {name}.pem and {name}.key to have them made again");
        error
    };
    let load = || Identity::from_pem(read(&certificate)?, read(&key)?).map_err(at(&certificate));
    load().map_err(with_remedy)
}

fn read(file: &Path) -> Result<String, FolderError> {
    Ok(decode_text(&fs::read(file).map_err(at(file))?).map_err(at(file))?.into_owned())
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn create(file: &Path, content: &[u8], access: Access) -> Result<(), FolderError> {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, access as u32);
    options.write(true).create_new(true).open(file).and_then(|mut file| file.write_all(content)).map_err(at(file))
}

fn at<Cause: ToString>(file: &Path) -> impl Fn(Cause) -> FolderError {
    move |cause| FolderError { file: file.to_owned(), cause: cause.to_string() }
}
