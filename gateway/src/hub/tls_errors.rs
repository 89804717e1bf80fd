//! Says what a TLS error means and what to do about it.

use std::error::Error;

use rustls::{AlertDescription as Alert, CertificateError};

pub fn handshake_failure(error: &std::io::Error) -> String {
    let explained = match tls_error(error) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature)) => {
            "the hub's certificate is not signed by a trusted CA (unknown issuer); set `ca` to the CA that signed it"
                .into()
        }
        Some(rustls::Error::InvalidCertificate(problem)) => format!("the hub's certificate is not accepted: {problem}"),
        Some(rustls::Error::InvalidMessage(_)) => {
            "the server does not speak TLS; check the scheme and port in `url`".into()
        }
        _ => certificate_refusal(error).unwrap_or_else(|| root_cause(error)),
    };
    format!("the TLS handshake failed: {explained}")
}

/// `Some` for the alerts that only a handshake sends, which prove that no request was processed.
pub fn certificate_refusal(error: &(dyn Error + 'static)) -> Option<String> {
    let rustls::Error::AlertReceived(alert) = tls_error(error)? else { return None };
    let meaning = match alert {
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
        Alert::HandshakeFailure | Alert::NoRenegotiation => {
            "the hub ended the handshake: it lacks our certificate, shares no cipher with us, or asks for the \
             certificate by renegotiating, which this gateway cannot do"
        }
        _ => return None,
    };
    Some(format!("{meaning} (TLS alert {alert:?})"))
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn tls_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    causes(error).find_map(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref())
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}
