//! A server that a connector logs in to.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::config::{Period, Secret};
use crate::model::Problem;
use crate::profiles::{Loader, Section};

pub struct Endpoint {
    pub url: Url,
    pub is_secure: bool,
    pub port: u16,
    pub ca: Option<PathBuf>,
    /// For each step of a conversation.
    pub timeout: Duration,
    password: Option<Secret>,
}

impl Endpoint {
    /// `schemes` are the plain one and the one with TLS, each with its usual port.
    pub fn parse(section: &mut Section, loader: &mut Loader, schemes: [(&str, u16); 2]) -> Result<Self, Problem> {
        let given = section.require::<String>("url")?;
        let [(plain, _), (secure, _)] = schemes;
        let advice = || given.problem(format!("write it like \"{secure}://user@host\", or {plain}:// without TLS"));
        let url = Url::parse(&given.value).ok().filter(Url::has_host).ok_or_else(advice)?;
        let (_, usual_port) = schemes.into_iter().find(|(scheme, _)| *scheme == url.scheme()).ok_or_else(advice)?;
        if url.password().is_some() {
            return Err(given.problem("a URL may not hold a password; use password_env or password_file"));
        }
        let (is_secure, ca) = (url.scheme() == secure, section.take::<PathBuf>("ca")?);
        if let Some(ca) = ca.as_ref().filter(|_| !is_secure) {
            return Err(ca.problem(format!("{plain}:// has no TLS, so nothing would be verified; use {secure}://")));
        }
        Ok(Self {
            port: url.port().unwrap_or(usual_port),
            url,
            is_secure,
            ca: ca.map(|ca| loader.path(ca.value)),
            timeout: section.get::<Period>("timeout")?.map_or(Duration::from_secs(30), Into::into),
            password: loader.secret(section.get("password_env")?, section.get("password_file")?),
        })
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// The user and the password, if the URL names a user.
    pub fn login(&self) -> Result<Option<(String, String)>, String> {
        let user = percent_decode_str(self.url.username()).decode_utf8_lossy().into_owned();
        let password = self.password.as_ref().map(Secret::reveal).transpose()?;
        Ok((!user.is_empty()).then(|| (user, password.unwrap_or_default())))
    }

    /// Names the server. The password is taken out, in case the server has repeated it.
    pub fn trouble(&self, cause: impl Display) -> String {
        let password = self.password.as_ref().and_then(|secret| secret.reveal().ok()).filter(|text| !text.is_empty());
        let cause = password.iter().fold(cause.to_string(), |cause, password| cause.replace(password, "***"));
        let server = &self.url[Position::BeforeHost..Position::AfterPort];
        format!("{}://{server}: {:.300}", self.url.scheme(), cause.replace(char::is_control, " "))
    }
}
