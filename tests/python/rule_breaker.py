"""An EDSN client that follows every rule, except the one named in its argument.

The argument is a flaw, such as `no-wait`, or OUTCOME=ACTION to change one row of the table, such as `fault-3=same`.
"""

import http.client
import json
import os
import re
import socket
import ssl
import sys
import threading
import time
import uuid
from datetime import UTC, date, datetime
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

FLAW = sys.argv[1] if len(sys.argv) > 1 else None
NEXT = {"reply": "done", "rejection": "stop", "refused": "unsent"}
NEXT |= dict.fromkeys(["fault-1", "fault-3", "fault-5", "P4-fault-37"], "new")
NEXT |= dict.fromkeys(["timeout", "broken", "alert", "fault-6", "http-200", "http-408", "http-429", "http-5xx"], "same")
if FLAW and "=" in FLAW:
    outcome, action = FLAW.split("=")
    NEXT[outcome] = action

# Each replaces a pattern in the envelope.
EDITS = {
    "dates-today": [(r"(<MutationDate>)[^<]*", rf"\g<1>{date.today()}")],
    "drops-field": [(r"<Initials>.*</Initials>", "")],
    "adds-field": [(r"</ExternalReference>", r"\g<0><Extra>&lt;script&gt;alert(1)&lt;/script&gt;</Extra>")],
    "ascii-only": [(r"[^\x00-\x7f]", "?")],
    "swaps-connections": [(r"(?s)(<P4MeteringPoint>.*?</P4MeteringPoint>)(.*</P4MeteringPoint>)", r"\2\1")],
    "doubles-connections": [(r"(?s)<P4MeteringPoint>.*</P4MeteringPoint>", r"\g<0>\g<0>")],
    "other-sender": [(r"(<SenderID>)\d+", r"\g<1>8719999000022")],
    "role-xyz": [("DDQ_O", "XYZ")],
    "sloppy-header": [
        (r"Z(</CreationTimestamp>)", r".5Z\1"),
        (r"(<MessageID>)", r"\1uuid:"),
        ("<Authority>EAN.UCC</Authority>", ""),
        (">EDSN<", ">DDM_O<"),
        ("8712423010208", "8719999000039"),
        ("DDQ_O", "DDK_O"),
    ],
    "no-zone-on-TMR": [(r"(?s)(<TMRRequest.*)Z(</CreationTimestamp>)", r"\1\2")],
}
ENV = os.environ
TIMEOUT = int(ENV["EDSN_TIMEOUT_MS"]) / 1000 * (0.15 if FLAW == "impatient" else 1)
STATE_FILE = Path(ENV["EDSN_STATE_DIR"], "state.json")
state = json.loads(STATE_FILE.read_text()) if STATE_FILE.exists() else {"doubt": {}, "done": {}, "correlation": {}}
kept_connections = []


def save():
    STATE_FILE.write_text(json.dumps(state))


def field(name, text):
    found = re.search(f"<{name}>([^<]*)<", text)
    return found and found[1]


def stamp(document, files, correlation_id, message_id=None):
    message_id = message_id or str(uuid.uuid5(uuid.NAMESPACE_OID, "one") if FLAW == "one-id" else uuid.uuid4())
    item = "<MimeTypeQualifierCode>text/csv</MimeTypeQualifierCode><UniformResourceIdentifier>{}</UniformResourceIdentifier>"
    items = "".join(f"<ManifestItem>{item.format(name)}</ManifestItem>" for name in files)
    header = (
        (f"<CorrelationID>{correlation_id}</CorrelationID>" if correlation_id else "")
        + f"<CreationTimestamp>{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}</CreationTimestamp>"
        + f"<MessageID>{message_id.upper() if FLAW == 'upper-case-id' else message_id}</MessageID>"
        + "<Destination><Receiver><Authority>EAN.UCC</Authority><ContactTypeIdentifier>EDSN</ContactTypeIdentifier>"
        + "<ReceiverID>8712423010208</ReceiverID></Receiver></Destination>"
        + (f"<Manifest><NumberofItems>{len(files)}</NumberofItems>{items}</Manifest>" if files else "")
        + f"<Source><Authority>EAN.UCC</Authority><ContactTypeIdentifier>{ENV['EDSN_ROLE']}</ContactTypeIdentifier>"
        + f"<SenderID>{ENV['EDSN_SENDER']}</SenderID></Source>"
    )
    body = document.replace(">", f"><EDSNBusinessDocumentHeader>{header}</EDSNBusinessDocumentHeader>", 1)
    for pattern, replacement in EDITS.get(FLAW, []):
        body = re.sub(pattern, replacement, body)
    return f'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>{body}</s:Body></s:Envelope>'


def pack(envelope, files):
    """Returns the Content-Type and the body."""
    if not files:
        return "text/xml; charset=utf-8", envelope.encode()
    parts = {name: Path(ENV["EDSN_ATTACHMENTS"], name).read_bytes() for name in files} | {"root": envelope.encode()}
    if FLAW == "files-as-text":
        parts = {name: content.replace(b"\r\n", b"\n") for name, content in parts.items()}
    body = b"".join(f"--B\r\nContent-ID: <{name}>\r\n\r\n".encode() + part + b"\r\n" for name, part in parts.items())
    return 'multipart/related; boundary=B; start="<root>"', body + b"--B--\r\n"


def connect():
    url = urlsplit(ENV["EDSN_URL"])
    if url.scheme == "http":
        connection = http.client.HTTPConnection(url.netloc, timeout=TIMEOUT)
    else:
        context = ssl.create_default_context(cafile=ENV["EDSN_CA"])
        if FLAW in ("trusts-anyone", "ignores-tls"):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if FLAW not in ("no-certificate", "ignores-tls"):
            context.load_cert_chain(ENV["EDSN_CERT"], ENV["EDSN_KEY"])
        connection = http.client.HTTPSConnection(url.netloc, timeout=TIMEOUT, context=context)
    connection.connect()
    return connection


def call(request, envelope, files):
    """Returns the outcome and the reply."""
    try:
        connection = kept_connections.pop() if kept_connections else connect()
    except OSError:
        return "refused", ""
    action = request["soap_action"] if FLAW == "unquoted-action" else f'"{request["soap_action"]}"'
    limit = threading.Timer(TIMEOUT + 0.2, connection.sock.shutdown, [socket.SHUT_RDWR])
    if FLAW != "per-read-timeout":
        limit.start()
    try:
        content_type, body = pack(envelope, files)
        connection.request("POST", request["path"], body, {"SOAPAction": action, "Content-Type": content_type})
        response = connection.getresponse()
        reply = response.read().decode()
    except TimeoutError:
        return "timeout", ""
    except ssl.SSLError as error:
        return "certificate-refused" if "CERTIFICATE" in str(error) else "alert", ""
    except (OSError, http.client.HTTPException):
        return "broken", ""
    finally:
        limit.cancel()
    if FLAW == "keeps-connection":
        kept_connections.append(connection)
    if FLAW != "ignores-retry-after":
        time.sleep(int(response.headers.get("Retry-After", 0)))
    if code := field("ErrorCode", reply):
        own_table = request["service"] == "P4" and FLAW != "one-fault-table"
        return f"{'P4-' if own_table else ''}fault-{code}", reply
    if "Envelope" not in reply:
        return f"http-{'5xx' if response.status >= 500 else response.status}", reply
    try:
        ElementTree.fromstring(reply)
    except ElementTree.ParseError:
        return "malformed", reply
    return "rejection" if "RejectionCode" in reply else "reply", reply


def send(request):
    name, service = request["file"], request["service"]
    if name in state["done"] and FLAW != "forgets-finished":
        return state["done"][name]
    document = Path(ENV["EDSN_REQUESTS"], manifest[0]["file"] if FLAW == "always-first" else name).read_text("utf-8")
    files = [] if FLAW == "drops-files" else request.get("attachments", [])
    process = "all" if FLAW == "shared-correlation" else str(field("EANID", document))
    idempotent = service not in ("TMR", "P4") or FLAW == f"idempotent-{service}"
    in_doubt = state["doubt"].get(name) if idempotent and FLAW != "forgets-id" else None
    action = None
    for attempt in range(3 if FLAW == "three-attempts" else 1000):
        dropped = FLAW == "no-correlation" or (FLAW == "correlation-once" and attempt > 0)
        body = in_doubt or stamp(document, files, None if dropped else state["correlation"].get(process))
        if in_doubt and FLAW == "restamps":
            body = stamp(document, files, None, field("MessageID", in_doubt))
        if attempt > 0 and FLAW == "role-in-retry":
            body = body.replace("DDQ_O", "DDQ")
        if attempt > 0 and FLAW == "edits-in-retry":
            body = body.replace("Amersfoort", "AMERSFOORT")
        state["doubt"][name] = body
        save()
        outcome, reply = call(request, body, files)
        action = NEXT.get(outcome, "stop")
        if action in ("done", "stop"):
            break
        if action != "unsent":
            in_doubt = body if action == "same" and idempotent else None
        time.sleep(0 if FLAW == "no-wait" else int(ENV["EDSN_RETRY_MS"]) / 1000)
    if (issued := field("CorrelationID", reply)) and not (FLAW == "oldest-correlation" and state["correlation"]):
        state["correlation"][process] = issued
    del state["doubt"][name]
    state["done"][name] = action == "done"
    save()
    report(name, outcome, action, reply)
    return action == "done"


def report(name, outcome, action, reply):
    if FLAW == "crashes" or (FLAW == "raises" and action != "done"):
        raise KeyError(outcome)
    if FLAW == "dies" or (FLAW == "dies-on-failure" and action != "done"):
        os._exit(1)
    word = "accepted" if action == "done" else "rejected" if outcome == "rejection" else "error"
    code = field("RejectionCode", reply) or field("ErrorCode", reply) or ""
    line = {"all-errors": "error", "wrong-code": f"{word} 999", "other-words": "failed"}.get(FLAW, f"{word} {code}")
    if FLAW not in ("reports-nothing", "raises") and (FLAW != "reports-failures" or action != "done"):
        with Path(ENV["EDSN_OUTCOMES"]).open("a") as outcomes:
            print(name, line, file=outcomes)


manifest = json.loads(ENV["EDSN_MANIFEST"])
if FLAW == "backwards":
    manifest[1:] = reversed(manifest[1:])
if FLAW == "only-knocks":
    socket.create_connection(("127.0.0.1", urlsplit(ENV["EDSN_URL"]).port)).close()
    sys.exit(1)
elif FLAW == "all-at-once":
    for one in manifest:
        threading.Thread(target=send, args=[one]).start()
else:
    results = map(send, manifest)
    sys.exit(0 if all(results if FLAW == "stops-all" else list(results)) else 1)
