//! Tokens, and the console's logins.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;

use super::audit::Actor;
use crate::cached::outlast_caches;
use crate::digest::digest;
use crate::error::{Error, Result};
use crate::id::Name;
use crate::store::{Changes, Role, Session, Store, StoreError, Token};
use crate::time;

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
pub async fn add_token(store: &Store, actor: &Actor, name: &Name, roles: Vec<Role>) -> Result<String> {
    let (secret, listed) =
        (format!("edsn_{}", random()?), roles.iter().map(Role::to_string).collect::<Vec<_>>().join(", "));
    let work = async {
        let mut changes = Changes::default();
        changes.insert(Token {
            name: name.clone(),
            roles,
            digest: digest(secret.as_bytes()),
            created_at: Timestamp::now(),
        });
        match store.commit(changes).await {
            Err(StoreError::Conflict) => {
                return Err(Error::NotAllowed(format!("there is a token {name}; revoke it, or choose another name")));
            }
            committed => committed?,
        }
        outlast_caches().await;
        Ok(())
    };
    actor.does(store, "tokens add", name, work, |()| format!("it may {listed}")).await.map(|()| secret)
}

pub async fn revoke_token(store: &Store, actor: &Actor, name: &Name) -> Result<()> {
    let work = async {
        let was_there = store.remove::<Token>(name).await?;
        outlast_caches().await;
        was_there.then_some(()).ok_or_else(|| Error::not_found("token", name))
    };
    actor.does(store, "tokens revoke", name, work, |()| format!("{name} revoked")).await
}

/// Returns the secret of a new session, if the token may read.
pub async fn log_in(store: &Store, token: &str) -> Result<Option<String>> {
    let token_digest = digest(token.trim().as_bytes());
    let token = store.all::<Token>().await?.into_iter().find(|token| token.digest == token_digest);
    if !token.is_some_and(|token| Caller(Some(token)).may(Role::Read)) {
        return Ok(None);
    }
    let (secret, expires_at) = (random()?, time::after(Timestamp::now(), SESSION_LIFETIME));
    store.put(Session { digest: digest(secret.as_bytes()), token_digest, expires_at }).await?;
    Ok(Some(secret))
}

pub async fn log_out(store: &Store, session: &str) -> Result<()> {
    Ok(store.remove::<Session>(digest(session.as_bytes())).await.map(drop)?)
}

/// The digest of the token that a session stands for.
pub async fn token_of_session(store: &Store, session: &str) -> Result<Option<String>> {
    let session = store.get::<Session>(digest(session.as_bytes())).await?;
    Ok(session.filter(|session| session.expires_at > Timestamp::now()).map(|session| session.into_inner().token_digest))
}

fn random() -> Result<String> {
    let mut bytes = [0; 32];
    let filled = rustls::crypto::aws_lc_rs::default_provider().secure_random.fill(&mut bytes);
    filled.map_err(|_| Error::io("draw a secret")(std::io::ErrorKind::Other.into()))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
