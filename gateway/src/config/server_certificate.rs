//! Says what is wrong with a server's certificate, and how to mend it.

use std::error::Error;

use rustls::CertificateError;

/// Completes "its certificate ...". `setting` is the one that names the trusted authority.
pub fn certificate_flaw(error: &(dyn Error + 'static), setting: &str) -> Option<String> {
    let rustls::Error::InvalidCertificate(problem) = tls_error(error)? else { return None };
    let unusual = if let CertificateError::Other(other) = problem { other.0.downcast_ref() } else { None };
    let flaw = match (problem, unusual) {
        (CertificateError::UnknownIssuer | CertificateError::BadSignature, _) => {
            return Some(format!(
                "is not signed by a trusted CA (unknown issuer); set `{setting}` to the CA that signed it"
            ));
        }
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => {
            "is marked as an authority (CA:TRUE), which a server's may not be"
        }
        (_, Some(webpki::Error::UnsupportedCertVersion)) => "is X.509 version 1, and so has no subjectAltName",
        (CertificateError::NotValidForNameContext { presented, .. }, _) if presented.is_empty() => {
            "has no subjectAltName, and a common name (CN) does not count"
        }
        _ => return Some(format!("is not accepted: {problem}; correct the host's name, or have it issued anew")),
    };
    Some(format!(
        "{flaw}; have it issued anew with subjectAltName=DNS:HOST and basicConstraints=CA:FALSE, which \
         `openssl req -x509` takes as -addext and `openssl x509 -req` in an -extfile"
    ))
}

pub fn tls_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    causes(error).find_map(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref())
}

pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}
