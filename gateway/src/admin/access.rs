//! Tokens, and the console's logins.

use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;

use super::audit::Actor;
use crate::cached::outlast_caches;
use crate::config::{Config, Location};
use crate::error::{Error, Result};
use crate::gateway::{Gateway, find};
use crate::model::{Access, Name, Role, Session, Token, digest, time};
use crate::queue::Writer;
use crate::store::Store;

pub const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);

/// Who is calling. Without a token, it is someone on this machine while access is open.
#[derive(Clone, Debug)]
pub struct Caller(pub Option<Token>);

impl Caller {
    pub fn may(&self, role: Role) -> bool {
        self.0.as_ref().is_none_or(|token| token.roles.contains(&role) || token.roles.contains(&Role::Operate))
    }

    /// `front` is where the action comes in.
    pub fn acting(&self, front: &str, why: Option<String>) -> Actor {
        Actor::new(format!("{} ({front})", self.0.as_ref().map_or("anonymous", |token| token.name.as_str())), why)
    }
}

/// Returns the secret, which is not stored.
pub async fn add_token(
    Gateway { writer, config, .. }: &Gateway,
    actor: &Actor,
    name: &Name,
    roles: Vec<Role>,
) -> Result<String> {
    let (secret, listed) =
        (format!("edsn_{}", random()?), roles.iter().map(Role::to_string).collect::<Vec<_>>().join(", "));
    let work = async {
        let token =
            Token { name: name.clone(), roles, digest: digest(secret.as_bytes()), created_at: Timestamp::now() };
        let taken = format!("there is a token {name}; revoke it, or choose another name");
        let add = move |stored: &mut Option<Token>, _| match stored.replace(token.clone()) {
            Some(_) => Err(Error::NotAllowed(taken.clone())),
            None => Ok(()),
        };
        writer.change(name, add).await?;
        change_access(writer, config, |access| access.is_closed = true).await?;
        outlast_caches().await;
        Ok(())
    };
    actor.does(writer, "tokens add", name, work, |()| format!("it may {listed}")).await.map(|()| secret)
}

pub async fn revoke_token(Gateway { writer, config, .. }: &Gateway, actor: &Actor, name: &Name) -> Result<()> {
    let work = async {
        let Token { digest, .. } = find::<Token>(writer.store(), name).await?;
        change_access(writer, config, move |access| _ = access.revoked.insert(digest.clone())).await?;
        writer.remove::<Token>(name).await?;
        outlast_caches().await;
        Ok(())
    };
    actor.does(writer, "tokens revoke", name, work, |()| format!("{name} revoked")).await
}

/// Lets anyone on this machine call again.
pub async fn open_access(Gateway { writer, config, .. }: &Gateway, actor: &Actor) -> Result<()> {
    let work = async {
        if let Some(token) = writer.store().all::<Token>().await?.pop() {
            return Err(Error::NotAllowed(format!("the token {} exists; revoke every token first", token.name)));
        }
        change_access(writer, config, |access| access.is_closed = false).await?;
        outlast_caches().await;
        Ok(())
    };
    actor.does(writer, "tokens open", "", work, |()| "access is open on loopback".to_owned()).await
}

/// For a store that may have gone back in time: it takes over what the file beside it remembers.
pub async fn keep_access_closed(writer: &Writer, config: &Config) -> Result<()> {
    let Access { is_closed, revoked } = remembered(config);
    for token in writer.store().all::<Token>().await?.iter().filter(|token| revoked.contains(&token.digest)) {
        writer.remove::<Token>(&token.name).await?;
    }
    change_access(writer, config, move |access| access.is_closed |= is_closed).await
}

async fn change_access(
    writer: &Writer,
    config: &Config,
    change: impl Fn(&mut Access) + Send + Sync + 'static,
) -> Result<()> {
    let (file, known) = (access_file(config), remembered(config));
    let revoked = known.revoked.clone();
    let access = writer.change(Access::ID, move |stored: &mut Option<Access>, _| {
        let access = stored.get_or_insert_default();
        access.revoked.extend(revoked.clone());
        change(access);
        Ok(access.clone())
    });
    let access = access.await?;
    if access != known
        && let Err(error) = std::fs::write(&file, serde_json::json!(access).to_string())
    {
        tracing::warn!(
            "{} cannot be written ({error}), so a restore here gives the tokens of its backup",
            file.display()
        );
    }
    Ok(())
}

fn remembered(config: &Config) -> Access {
    std::fs::read(access_file(config)).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

fn access_file(config: &Config) -> PathBuf {
    match &config.store {
        Location::File(store) if config.simulation.is_some() => store.with_extension("access"),
        // A backup may be restored under another name.
        Location::File(store) => store.with_file_name("gateway.access"),
        Location::Postgres(_) => config.path("gateway.access".as_ref()),
    }
}

/// Returns the secret of a new session, if the token may read.
pub async fn log_in(writer: &Writer, token: &str) -> Result<Option<String>> {
    let token_digest = digest(token.trim().as_bytes());
    let token = writer.store().all::<Token>().await?.into_iter().find(|token| token.digest == token_digest);
    if !token.is_some_and(|token| Caller(Some(token)).may(Role::Read)) {
        return Ok(None);
    }
    let (secret, expires_at) = (random()?, time::after(Timestamp::now(), SESSION_LIFETIME));
    writer.put(Session { digest: digest(secret.as_bytes()), token_digest, expires_at }).await?;
    Ok(Some(secret))
}

pub async fn log_out(writer: &Writer, session: &str) -> Result<()> {
    writer.remove::<Session>(digest(session.as_bytes())).await.map(drop)
}

/// The digest of the token that a session stands for.
pub async fn token_of_session(store: &Store, session: &str) -> Result<Option<String>> {
    let session = store.get::<Session>(digest(session.as_bytes())).await?;
    Ok(session.filter(|session| session.expires_at > Timestamp::now()).map(|session| session.token_digest))
}

fn random() -> Result<String> {
    let mut bytes = [0; 32];
    let filled = rustls::crypto::aws_lc_rs::default_provider().secure_random.fill(&mut bytes);
    filled.map_err(|_| Error::io("draw a secret")(std::io::ErrorKind::Other.into()))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
