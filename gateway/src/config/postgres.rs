//! A `postgres://` URL, with libpq's names for its settings.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::credentials::client_config;
use super::secret::Secret;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub struct PostgresAddress {
    config: Config,
    ca: Option<PathBuf>,
    password: Option<Secret>,
}

impl PostgresAddress {
    /// `resolve` places a relative path. The error never quotes the URL, which may hold a password.
    pub fn parse(url: &str, password: Option<Secret>, resolve: impl Fn(&Path) -> PathBuf) -> Result<Self, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err("give the path of a SQLite file, or a URL like \"postgres://user@host/database\"".into());
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut ca, mut others) = (None, None, Vec::new());
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            match setting.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", "system")) => {}
                Some(("sslrootcert", file)) => {
                    ca = Some(resolve(Path::new(&*percent_decode_str(file).decode_utf8_lossy())))
                }
                _ => others.push(setting),
            }
        }
        let mut config: Config = format!("{base}?{}", others.join("&")).parse().map_err(|error| {
            format!("{}; write it like \"postgres://user@host:5432/database\"", postgres_cause(&error))
        })?;
        let is_local =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(match mode {
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") if is_local && ca.is_none() => SslMode::Disable,
            None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => return Err("this sslmode is unknown; use verify-full or disable".into()),
        });
        Ok(Self { config, ca, password })
    }

    pub fn holds_password(&self) -> bool {
        self.config.get_password().is_some()
    }

    /// One for each host.
    pub fn connections(&self) -> Result<(Vec<Config>, MakeRustlsConnect), String> {
        let (all, mut shared) = (&self.config, Config::new());
        let password = self.password.as_ref().map(Secret::reveal).transpose()?;
        password.as_ref().map(|text| text.as_bytes()).or(all.get_password()).map(|password| shared.password(password));
        all.get_user().map(|user| shared.user(user));
        all.get_dbname().map(|name| shared.dbname(name));
        all.get_options().map(|options| shared.options(options));
        let (hosts, addresses, ports) = (all.get_hosts(), all.get_hostaddrs(), all.get_ports());
        let count = hosts.len().max(addresses.len()).max(1);
        shared
            .application_name(all.get_application_name().unwrap_or("edsn-gateway"))
            .ssl_mode(all.get_ssl_mode())
            .ssl_negotiation(all.get_ssl_negotiation())
            .channel_binding(all.get_channel_binding())
            .target_session_attrs(if count > 1 {
                TargetSessionAttrs::ReadWrite
            } else {
                all.get_target_session_attrs()
            })
            .connect_timeout(all.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT))
            // Without these, a server that has vanished is noticed after hours.
            .tcp_user_timeout(CONNECT_TIMEOUT * 2)
            .keepalives_idle(CONNECT_TIMEOUT * 2);
        let one = |index: usize| {
            let mut config = shared.clone();
            hosts.get(index).map(|host| match host {
                Host::Tcp(name) => config.host(name),
                #[cfg(unix)]
                Host::Unix(folder) => config.host_path(folder),
            });
            addresses.get(index).map(|address| config.hostaddr(*address));
            ports.get(index).or(ports.first()).map(|port| config.port(*port));
            config
        };
        let tls = client_config(self.ca.as_deref(), None).map_err(|error| error.to_string())?;
        Ok(((0..count).map(one).collect(), MakeRustlsConnect::new(tls)))
    }
}

impl fmt::Display for PostgresAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let ports = self.config.get_ports();
        let hosts = self.config.get_hosts().iter().enumerate().map(|(index, host)| {
            let port = ports.get(index).or(ports.first()).unwrap_or(&5432);
            match host {
                Host::Tcp(name) => format!("{name}:{port}"),
                #[cfg(unix)]
                Host::Unix(folder) => folder.display().to_string(),
            }
        });
        let database = self.config.get_dbname().unwrap_or_default();
        write!(formatter, "postgres://{}/{database}", hosts.collect::<Vec<_>>().join(","))
    }
}

/// Without the server's details, which may quote a row.
pub fn postgres_cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> PostgresAddress {
        PostgresAddress::parse(url, None, Path::to_owned).unwrap()
    }

    #[test]
    fn only_this_machine_is_reached_without_tls_unless_the_url_says_so() {
        for (url, mode) in [
            ("postgres://me@localhost/edsn", SslMode::Disable),
            ("postgres://me@127.0.0.1/edsn?sslmode=verify-full", SslMode::Require),
            ("postgres://me@127.0.0.1/edsn?sslrootcert=ca.pem", SslMode::Require),
            ("postgres://me@db.example/edsn?sslmode=prefer", SslMode::Require),
            ("postgresql://me@localhost,db.example/edsn", SslMode::Require),
            ("postgres://me@db.example/edsn?sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(parse(url).config.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn it_is_shown_without_its_password() {
        assert_eq!(parse("postgres://me:secret@a:1,b/edsn?password=secret").to_string(), "postgres://a:1,b:5432/edsn");
    }
}
