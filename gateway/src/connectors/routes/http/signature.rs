//! Signatures by the Standard Webhooks scheme.

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;

use crate::config::{Secret, SignKeys};
use crate::model::Problem;
use crate::profiles::{At, Loader};

pub struct Signing(Secret);

impl Signing {
    pub fn parse(given: At<SignKeys>, loader: &mut Loader) -> Result<Self, Problem> {
        let secret = loader.secret(given.value.secret_env.clone(), given.value.secret_file.clone());
        secret.map(Self).ok_or_else(|| given.problem("it needs secret_env or secret_file"))
    }

    /// `id` is the same for each try, and the time is that of this one. While a secret is being replaced there are two.
    pub fn headers(&self, id: &str, body: &[u8]) -> Result<[(&'static str, String); 3], String> {
        let (secrets, time) = (self.0.reveal()?, Timestamp::now().as_second());
        let sign = |secret: &str| {
            let key = BASE64_STANDARD_NO_PAD.decode(secret.trim_start_matches("whsec_").trim_end_matches('=')).ok()?;
            let mac = Hmac::<Sha256>::new_from_slice(&key).ok().filter(|_| !key.is_empty())?;
            let mac = mac.chain_update(format!("{id}.{time}.")).chain_update(body);
            Some(format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())))
        };
        let signatures = secrets.split_whitespace().map(sign).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
        let signatures = signatures.ok_or(
            "the secret under `sign` is not whsec_ followed by base64; copy the receiver's, or make one with \
             `openssl rand -base64 32`",
        )?;
        Ok([
            ("webhook-id", id.into()),
            ("webhook-timestamp", time.to_string()),
            ("webhook-signature", signatures.join(" ")),
        ])
    }
}
