//! Tokens, and the console's logins.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;

use super::audit::Actor;
use crate::cached::outlast_caches;
use crate::error::{Error, Result};
use crate::model::{Name, Role, Session, Token, digest, time};
use crate::queue::Writer;
use crate::store::Store;

pub const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);

/// Who is calling. Without a token, it is someone on this machine while there are no tokens.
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
pub async fn add_token(writer: &Writer, actor: &Actor, name: &Name, roles: Vec<Role>) -> Result<String> {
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
        outlast_caches().await;
        Ok(())
    };
    actor.does(writer, "tokens add", name, work, |()| format!("it may {listed}")).await.map(|()| secret)
}

pub async fn revoke_token(writer: &Writer, actor: &Actor, name: &Name) -> Result<()> {
    let work = async {
        let was_there = writer.remove::<Token>(name).await?;
        outlast_caches().await;
        was_there.then_some(()).ok_or_else(|| Error::not_found("token", name))
    };
    actor.does(writer, "tokens revoke", name, work, |()| format!("{name} revoked")).await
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
