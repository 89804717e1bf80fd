//! WS-Security as P4 has it: the SOAP Body is signed, under exclusive canonicalisation, with an X.509 token.

use base64::prelude::{BASE64_STANDARD, Engine};
use bergshamra_c14n::{C14nMode, C14nSink, canonicalize_doc_to};
use bergshamra_xml::{Document, NodeId, NodeSet, uppsala};
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey};
use rsa::{Pkcs1v15Sign, PrivateKey, PublicKey};
use serde::Deserialize;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::xml::decode_xml;
use crate::{Element, soap};

const DSIG: &str = "http://www.w3.org/2000/09/xmldsig#";
const EXCLUSIVE: &str = "http://www.w3.org/2001/10/xml-exc-c14n#";
const WSS: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401";
const WSSE: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd";
const WSU: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd";

/// A signature method, and the digest that goes with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Algorithm {
    #[default]
    RsaSha1,
    RsaSha256,
}

/// A certificate with its RSA key.
pub struct Signer {
    token: String,
    key: PrivateKey,
}

/// The key of a certificate that the caller trusts.
pub struct Verifier(PublicKey);

/// Why a message cannot be signed, or its signature is not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SignatureError {
    #[error("signatures need a certificate with an RSA key")]
    NotRsa,
    #[error("it is not signed")]
    Unsigned,
    #[error("its signature cannot be read: {0}")]
    Unreadable(String),
    #[error("its signature uses {0:.200}; only RSA with SHA-1 or SHA-256 and exclusive canonicalisation are accepted")]
    Unsupported(String),
    #[error("its signature does not cover its SOAP Body")]
    BodyNotSigned,
    #[error("its SOAP Body was changed after it was signed")]
    Altered,
    #[error("it was not signed with the expected certificate")]
    OtherKey,
}

impl Signer {
    /// Both are in DER; the key is PKCS#8 or PKCS#1.
    pub fn new(certificate: &[u8], key: &[u8]) -> Result<Self, SignatureError> {
        let key = PrivateKey::from_pkcs8_der(key).or_else(|_| PrivateKey::from_pkcs1_der(key));
        Ok(Self { token: BASE64_STANDARD.encode(certificate), key: key.map_err(|_| SignatureError::NotRsa)? })
    }

    /// A complete, signed document with `message` in its body.
    pub fn envelope(&self, message: &Element, algorithm: Algorithm) -> Result<String, SignatureError> {
        let digest_of = |xml: &str| {
            let document = uppsala::parse(xml).map_err(unreadable)?;
            algorithm.digest(&document, None, &[])
        };
        let (soap, (method, digest_method)) = (soap::NAMESPACE, algorithm.names());
        let mut body = format!(r#"<soap:Body xmlns:soap="{soap}" xmlns:wsu="{WSU}" wsu:Id="body">"#);
        message.write(&mut body, "", None);
        body += "</soap:Body>";

        let digest = BASE64_STANDARD.encode(digest_of(&body)?);
        let signed_info = format!(
            "<ds:SignedInfo xmlns:ds=\"{DSIG}\"><ds:CanonicalizationMethod Algorithm=\"{EXCLUSIVE}\"/>\
             <ds:SignatureMethod Algorithm=\"{method}\"/><ds:Reference URI=\"#body\">\
             <ds:Transforms><ds:Transform Algorithm=\"{EXCLUSIVE}\"/></ds:Transforms>\
             <ds:DigestMethod Algorithm=\"{digest_method}\"/><ds:DigestValue>{digest}</ds:DigestValue>\
             </ds:Reference></ds:SignedInfo>"
        );
        let value = self.key.sign(algorithm.padding(), &digest_of(&signed_info)?).map_err(unreadable)?;
        let (token, value) = (&self.token, BASE64_STANDARD.encode(value));
        let x509 = format!("ValueType=\"{WSS}-wss-x509-token-profile-1.0#X509v3\"");
        Ok(format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?><soap:Envelope xmlns:soap=\"{soap}\"><soap:Header>\
             <wsse:Security xmlns:wsse=\"{WSSE}\" soap:mustUnderstand=\"1\">\
             <wsse:BinarySecurityToken xmlns:wsu=\"{WSU}\" wsu:Id=\"token\" {x509} \
             EncodingType=\"{WSS}-wss-soap-message-security-1.0#Base64Binary\">{token}</wsse:BinarySecurityToken>\
             <ds:Signature xmlns:ds=\"{DSIG}\">{signed_info}<ds:SignatureValue>{value}</ds:SignatureValue>\
             <ds:KeyInfo><wsse:SecurityTokenReference><wsse:Reference URI=\"#token\" {x509}/>\
             </wsse:SecurityTokenReference></ds:KeyInfo></ds:Signature>\
             </wsse:Security></soap:Header>{body}</soap:Envelope>"
        ))
    }
}

impl Verifier {
    /// `certificate` is in DER.
    pub fn new(certificate: &[u8]) -> Result<Self, SignatureError> {
        let (_, parsed) = x509_parser::parse_x509_certificate(certificate).map_err(|_| SignatureError::NotRsa)?;
        PublicKey::from_public_key_der(parsed.public_key().raw).map(Self).map_err(|_| SignatureError::NotRsa)
    }

    /// Checks that this key signed the envelope's one Body. Read the envelope with [`Element::parse`] first, which
    /// applies the limits of size and nesting.
    pub fn verify(&self, envelope: &[u8], charset: Option<&str>) -> Result<Algorithm, SignatureError> {
        let text = decode_xml(envelope, charset).map_err(unreadable)?;
        let document = uppsala::Parser::new().with_forbid_dtd(true).parse(&text).map_err(unreadable)?;
        let root = Node { document: &document, id: document.document_element().ok_or(SignatureError::Unsigned)? };
        let signature = root.path(&["Header", "Security", "Signature"]).map_err(|_| SignatureError::Unsigned)?;
        let info = signature.path(&["SignedInfo"])?;

        let algorithm = Algorithm::named(info.path(&["SignatureMethod"])?, |(method, _)| method)?;
        let (digest, value) = (info.digest(algorithm, info.path(&["CanonicalizationMethod"])?)?, "SignatureValue");
        let value = base64(&signature.path(&[value])?.text())?;
        self.0.verify(algorithm.padding(), &digest, &value).map_err(|_| SignatureError::OtherKey)?;

        // The Body is found by its place, never by its ID, so a signed copy elsewhere proves nothing.
        let body = root.path(&["Body"])?;
        let id = format!("#{}", body.attribute("Id").ok_or(SignatureError::BodyNotSigned)?);
        let reference = info.children("Reference").find(|reference| reference.attribute("URI") == Some(&id));
        let reference = reference.ok_or(SignatureError::BodyNotSigned)?;
        let digest_method = Algorithm::named(reference.path(&["DigestMethod"])?, |(_, digest)| digest)?;
        let digest = body.digest(digest_method, reference.path(&["Transforms", "Transform"])?)?;
        let is_intact = digest == base64(&reference.path(&["DigestValue"])?.text())?;
        is_intact.then_some(algorithm).ok_or(SignatureError::Altered)
    }
}

/// The certificate, in DER, with which an envelope claims to be signed.
pub fn token(envelope: &Element) -> Result<Vec<u8>, SignatureError> {
    let security = envelope.at(&["Header", "Security"]).filter(|security| security.child("Signature").is_some());
    let token = security.ok_or(SignatureError::Unsigned)?.text_at(&["BinarySecurityToken"]);
    base64(token.ok_or_else(|| unreadable("it has no BinarySecurityToken"))?)
}

impl Algorithm {
    /// Those of the signature method and of the digest.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::RsaSha1 => ("http://www.w3.org/2000/09/xmldsig#rsa-sha1", "http://www.w3.org/2000/09/xmldsig#sha1"),
            Self::RsaSha256 => {
                ("http://www.w3.org/2001/04/xmldsig-more#rsa-sha256", "http://www.w3.org/2001/04/xmlenc#sha256")
            }
        }
    }

    fn named(method: Node, name: fn((&'static str, &'static str)) -> &'static str) -> Result<Self, SignatureError> {
        let given = method.attribute("Algorithm").unwrap_or_default();
        let known = [Self::RsaSha1, Self::RsaSha256].into_iter().find(|known| name(known.names()) == given);
        known.ok_or_else(|| SignatureError::Unsupported(given.to_owned()))
    }

    fn padding(self) -> Pkcs1v15Sign {
        match self {
            Self::RsaSha1 => Pkcs1v15Sign::new::<Sha1>(),
            Self::RsaSha256 => Pkcs1v15Sign::new::<Sha256>(),
        }
    }

    fn digest(self, document: &Document, part: Option<&NodeSet>, prefixes: &[&str]) -> Result<Vec<u8>, SignatureError> {
        fn with<D: Digest>(document: &Document, part: Option<&NodeSet>, prefixes: &[&str]) -> Result<Vec<u8>, String> {
            let mut sink = Hashing(D::new());
            let written = canonicalize_doc_to(document, C14nMode::Exclusive, part, prefixes, &mut sink);
            written.map(|()| sink.0.finalize().to_vec()).map_err(|error| error.to_string())
        }
        let digest = if self == Self::RsaSha1 { with::<Sha1> } else { with::<Sha256> };
        digest(document, part, prefixes).map_err(unreadable)
    }
}

struct Hashing<D>(D);

impl<D: Digest> C14nSink for Hashing<D> {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }
}

/// An element of the document that is canonicalised. All that is trusted is read from that one.
#[derive(Clone, Copy)]
struct Node<'a> {
    document: &'a Document<'a>,
    id: NodeId,
}

impl<'a> Node<'a> {
    fn children(self, name: &str) -> impl Iterator<Item = Self> {
        let is_named = move |id: &NodeId| self.document.element(*id).is_some_and(|own| own.name.local_name == name);
        self.document.children_iter(self.id).filter(is_named).map(move |id| Self { id, ..self })
    }

    /// Each step must be the only child of its name.
    fn path(self, names: &[&str]) -> Result<Self, SignatureError> {
        names.iter().try_fold(self, |parent, name| match parent.children(name).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ => Err(unreadable(format!("it must have exactly one {name}"))),
        })
    }

    fn attribute(self, local_name: &str) -> Option<&'a str> {
        self.document.get_attribute(self.id, local_name)
    }

    fn text(self) -> String {
        self.document.text_content_deep(self.id)
    }

    fn digest(self, algorithm: Algorithm, canonicalisation: Self) -> Result<Vec<u8>, SignatureError> {
        let method = canonicalisation.attribute("Algorithm").unwrap_or_default();
        if method != EXCLUSIVE {
            return Err(SignatureError::Unsupported(method.to_owned()));
        }
        let lists = canonicalisation.children("InclusiveNamespaces").filter_map(|list| list.attribute("PrefixList"));
        let prefixes: Vec<_> = lists.flat_map(str::split_whitespace).collect();
        algorithm.digest(self.document, Some(&NodeSet::tree_without_comments(self.id, self.document)), &prefixes)
    }
}

fn base64(text: &str) -> Result<Vec<u8>, SignatureError> {
    BASE64_STANDARD.decode(text.split_ascii_whitespace().collect::<String>()).map_err(unreadable)
}

fn unreadable(cause: impl ToString) -> SignatureError {
    SignatureError::Unreadable(format!("{:.200}", cause.to_string()))
}
