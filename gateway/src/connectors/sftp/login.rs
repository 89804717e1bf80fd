//! Connects to an SSH server, verifies it, and logs in with a key, a password or both.

use std::path::{Path, PathBuf};

use russh::MethodKind;
use russh::client::{self, Handle, KeyboardInteractiveAuthResponse as Dialogue};
use russh::keys::{self, PrivateKey, PrivateKeyWithHashAlg};

use super::host_keys::{HostKeys, Refusal, Verifier};
use crate::connectors::endpoint::Endpoint;
use crate::model::Problem;
use crate::profiles::{Failure, Loader, Section};

pub type Connection = Handle<Verifier>;

pub struct SshServer {
    endpoint: Endpoint,
    key: Option<PathBuf>,
    host_keys: HostKeys,
}

impl SshServer {
    pub fn parse(section: &mut Section, loader: &mut Loader) -> Result<Self, Problem> {
        let endpoint = Endpoint::parse(section, loader, &[("sftp", 22)])?;
        let key = section.get::<PathBuf>("key")?.map(|file| loader.path(file));
        if endpoint.url.username().is_empty() {
            return Err(section.problem("the url names no user; write it like \"sftp://user@host\""));
        }
        if key.is_none() && !endpoint.has_password() {
            return Err(section.problem("there is nothing to log in with; add `key`, password_env or password_file"));
        }
        Ok(Self { endpoint, key, host_keys: HostKeys::parse(section, loader)? })
    }

    pub async fn log_in(&self) -> Result<Connection, Failure> {
        let endpoint = &self.endpoint;
        let (user, password) = endpoint.login().map_err(Failure::Final)?.unwrap_or_default();
        let (file, passphrase) = (self.key.clone(), password.clone());
        // Deciphering a key is slow on purpose.
        let key = tokio::task::spawn_blocking(move || file.map(|file| read_key(&file, &passphrase)).transpose());
        let key = key.await.map_err(Failure::passing)?.map_err(Failure::Final)?;
        // A key's passphrase is not the server's to know.
        let password = Some(password).filter(|text| !text.is_empty() && !key.as_ref().is_some_and(|key| key.1));
        let mut connection = self.connect().await?;
        let login = authenticate(&mut connection, &user, key.map(|key| key.0), password);
        let is_in = endpoint.step(async { login.await.map_err(std::io::Error::other) }).await;
        match is_in.map_err(Failure::passing)? {
            true => Ok(connection),
            // The library gives the same answer for a server that goes away during the login.
            false if connection.is_closed() => Err(Failure::passing(endpoint.trouble("it hung up during the login"))),
            false => Err(Failure::Final(endpoint.trouble(
                "cannot log in: the server refuses these credentials; check the user in the url, and the password or `key`",
            ))),
        }
    }

    async fn connect(&self) -> Result<Connection, Failure> {
        let endpoint = &self.endpoint;
        let verifier = self.host_keys.verifier(endpoint).map_err(Failure::Final)?;
        let (mut config, knows_others) = (client::Config::default(), !verifier.is_empty());
        config.preferred.key.to_mut().sort_by_key(|kind| !verifier.knows_kind(kind));
        let socket = endpoint.connect().await.map_err(Failure::passing)?;
        let greeting = endpoint.step(async { Ok(client::connect_stream(config.into(), socket, verifier).await) });
        greeting.await.map_err(Failure::passing)?.map_err(|refusal| match refusal {
            Refusal::Stranger(key) => {
                Failure::Final(format!("{}: {}", endpoint.name(), self.host_keys.advice(endpoint, &key, knows_others)))
            }
            Refusal::Protocol(russh::Error::NoCommonAlgo { kind, .. }) => Failure::Final(
                endpoint.trouble(format_args!("it offers no safe {kind:?} algorithm; ask its owner to update it")),
            ),
            Refusal::Protocol(error) => Failure::passing(endpoint.trouble(format_args!("cannot connect: {error}"))),
        })
    }
}

impl AsRef<Endpoint> for SshServer {
    fn as_ref(&self) -> &Endpoint {
        &self.endpoint
    }
}

async fn authenticate(
    connection: &mut Connection,
    user: &str,
    key: Option<PrivateKey>,
    password: Option<String>,
) -> Result<bool, russh::Error> {
    if let Some(key) = key {
        let hash = if key.algorithm().is_rsa() { connection.best_supported_rsa_hash().await?.flatten() } else { None };
        if connection.authenticate_publickey(user, PrivateKeyWithHashAlg::new(key.into(), hash)).await?.success() {
            return Ok(true);
        }
    }
    let Some(password) = password else { return Ok(false) };
    let client::AuthResult::Failure { remaining_methods, .. } =
        connection.authenticate_password(user, &password).await?
    else {
        return Ok(true);
    };
    // Some servers take a password only as the answer to a prompt. On others, a second try would hasten a lock-out.
    if remaining_methods.contains(&MethodKind::Password)
        || !remaining_methods.contains(&MethodKind::KeyboardInteractive)
    {
        return Ok(false);
    }
    let mut dialogue = connection.authenticate_keyboard_interactive_start(user, None).await?;
    for _ in 0..3 {
        let Dialogue::InfoRequest { prompts, .. } = dialogue else { break };
        dialogue = connection.authenticate_keyboard_interactive_respond(vec![password.clone(); prompts.len()]).await?;
    }
    Ok(matches!(dialogue, Dialogue::Success))
}

/// Also says whether the passphrase was needed.
fn read_key(file: &Path, passphrase: &str) -> Result<(PrivateKey, bool), String> {
    let wrong = |cause: &dyn std::fmt::Display| format!("{}: {cause}", file.display());
    let bytes = std::fs::read(file).map_err(|error| wrong(&format_args!("{error}; check the path in `key`")))?;
    let text = edsn_schemas::decode_text(&bytes).map_err(|error| wrong(&error))?;
    let deciphered = |_| keys::decode_secret_key(&text, Some(passphrase)).map(|key| (key, true));
    keys::decode_secret_key(&text, None).map(|key| (key, false)).or_else(deciphered).map_err(|_| {
        wrong(
            &"it is no private key, or its passphrase is wrong; `key` names the file without .pub, and \
                password_env or password_file holds its passphrase",
        )
    })
}
