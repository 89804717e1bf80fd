"""Signs the envelope on stdin as zeep does, and prints it.

Arguments: the key, the certificate, and sha1 or sha256.
"""

import sys

import xmlsec
from lxml import etree
from zeep.wsse.signature import BinarySignature

KEY, CERTIFICATE, DIGEST = sys.argv[1:]
METHODS = {
    "sha1": (xmlsec.Transform.RSA_SHA1, xmlsec.Transform.SHA1),
    "sha256": (xmlsec.Transform.RSA_SHA256, xmlsec.Transform.SHA256),
}

method, digest = METHODS[DIGEST]
signature = BinarySignature(KEY, CERTIFICATE, signature_method=method, digest_method=digest)
envelope, _ = signature.apply(etree.fromstring(sys.stdin.buffer.read()), {})
sys.stdout.buffer.write(etree.tostring(envelope))
