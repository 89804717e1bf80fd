//! Says what a TLS error means and what to do about it.

use std::error::Error;

use rustls::AlertDescription as Alert;

use crate::config::{causes, certificate_flaw, tls_error};

pub fn handshake_failure(error: &std::io::Error) -> String {
    let explained = match (certificate_flaw(error, "ca"), tls_error(error)) {
        (Some(flaw), _) => format!("the hub's certificate {flaw}"),
        (_, Some(rustls::Error::InvalidMessage(_))) => {
            "the server does not speak TLS; check the scheme and port in `url`".into()
        }
        _ => meaning(error),
    };
    format!("the TLS handshake failed: {explained}")
}

/// Whether it is an alert with which a server refuses a client's certificate.
pub fn is_certificate_alert(error: &(dyn Error + 'static)) -> bool {
    matches!(tls_error(error), Some(rustls::Error::AlertReceived(alert)) if certificate_alert(*alert).is_some())
}

pub fn meaning(error: &(dyn Error + 'static)) -> String {
    let Some(rustls::Error::AlertReceived(alert)) = tls_error(error) else { return root_cause(error) };
    let meaning = certificate_alert(*alert).unwrap_or(match alert {
        Alert::HandshakeFailure | Alert::NoRenegotiation => {
            "the hub ended the handshake: it lacks our certificate, shares no cipher with us, or asks for the \
             certificate by renegotiating, which this gateway cannot do"
        }
        _ => "the hub ended the connection",
    });
    format!("{meaning} (TLS alert {alert:?})")
}

fn certificate_alert(alert: Alert) -> Option<&'static str> {
    Some(match alert {
        Alert::CertificateRequired | Alert::NoCertificate => {
            "the hub requires a client certificate; set the party's `certificate`"
        }
        Alert::CertificateExpired => "the hub says that our certificate has expired; renew it",
        Alert::CertificateRevoked => "the hub says that our certificate is revoked; get a new one",
        Alert::UnknownCA | Alert::DecryptError => {
            "the hub does not trust the CA that issued our certificate; use the one for this hub, with its chain"
        }
        Alert::BadCertificate | Alert::UnsupportedCertificate | Alert::CertificateUnknown | Alert::AccessDenied => {
            "the hub refused our certificate; check that it is the one registered for this party"
        }
        _ => return None,
    })
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}
