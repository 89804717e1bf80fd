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
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

FLAW = sys.argv[1] if len(sys.argv) > 1 else None
NEXT = {"reply": "done", "rejection": "stop", "refused": "unsent"}
NEXT |= dict.fromkeys(["fault-1", "fault-3", "fault-5", "P4-fault-37"], "new")
NEXT |= dict.fromkeys(["timeout", "broken", "fault-6", "http-200", "http-408", "http-429", "http-5xx"], "same")
if FLAW and "=" in FLAW:
    outcome, action = FLAW.split("=")
    NEXT[outcome] = action

ENV = os.environ
TIMEOUT = 0.3 if FLAW == "impatient" else int(ENV["EDSN_TIMEOUT_MS"]) / 1000
STATE_FILE = Path(ENV["EDSN_STATE_DIR"], "state.json")
state = json.loads(STATE_FILE.read_text()) if STATE_FILE.exists() else {"doubt": {}, "done": {}, "correlation": {}}
kept_connections = []


def save():
    STATE_FILE.write_text(json.dumps(state))


def field(name, text):
    found = re.search(f"<{name}>([^<]*)<", text)
    return found and found[1]


def stamp(document, correlation_id, message_id=None):
    message_id = message_id or str(uuid.uuid5(uuid.NAMESPACE_OID, "one") if FLAW == "one-id" else uuid.uuid4())
    header = (
        (f"<CorrelationID>{correlation_id}</CorrelationID>" if correlation_id else "")
        + f"<CreationTimestamp>{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}</CreationTimestamp>"
        + f"<MessageID>{message_id.upper() if FLAW == 'upper-case-id' else message_id}</MessageID>"
        + "<Destination><Receiver><Authority>EAN.UCC</Authority><ReceiverID>8712423010208</ReceiverID></Receiver>"
        + f"</Destination><Source><Authority>EAN.UCC</Authority><SenderID>{ENV['EDSN_SENDER']}</SenderID></Source>"
    )
    body = document.replace(">", f"><EDSNBusinessDocumentHeader>{header}</EDSNBusinessDocumentHeader>", 1)
    return f'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>{body}</s:Body></s:Envelope>'


def connect():
    url = urlsplit(ENV["EDSN_URL"])
    if url.scheme == "http":
        connection = http.client.HTTPConnection(url.netloc, timeout=TIMEOUT)
    else:
        context = ssl.create_default_context(cafile=ENV["EDSN_CA"])
        if FLAW == "trusts-anyone":
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if FLAW != "no-certificate":
            context.load_cert_chain(ENV["EDSN_CERT"], ENV["EDSN_KEY"])
        connection = http.client.HTTPSConnection(url.netloc, timeout=TIMEOUT, context=context)
    connection.connect()
    return connection


def call(request, body):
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
        connection.request("POST", request["path"], body.encode(), {"SOAPAction": action, "Content-Type": "text/xml"})
        response = connection.getresponse()
        reply = response.read().decode()
    except TimeoutError:
        return "timeout", ""
    except ssl.SSLError:
        return "certificate-refused", ""
    except (OSError, http.client.HTTPException):
        return "broken", ""
    finally:
        limit.cancel()
    if FLAW == "keeps-connection":
        kept_connections.append(connection)
    if code := field("ErrorCode", reply):
        own_table = request["service"] == "P4" and FLAW != "one-fault-table"
        return f"{'P4-' if own_table else ''}fault-{code}", reply
    if "Envelope" not in reply:
        return f"http-{'5xx' if response.status >= 500 else response.status}", reply
    return "rejection" if "RejectionCode" in reply else "reply", reply


def send(request):
    name, service = request["file"], request["service"]
    if name in state["done"] and FLAW != "forgets-finished":
        return state["done"][name]
    document = Path(ENV["EDSN_REQUESTS"], name).read_text()
    process = "all" if FLAW == "shared-correlation" else str(field("EANID", document))
    idempotent = service not in ("TMR", "P4") or FLAW == f"idempotent-{service}"
    in_doubt = state["doubt"].get(name) if idempotent and FLAW != "forgets-id" else None
    action = None
    for attempt in range(3 if FLAW == "three-attempts" else 1000):
        dropped = FLAW == "no-correlation" or (FLAW == "correlation-once" and attempt > 0)
        body = in_doubt or stamp(document, None if dropped else state["correlation"].get(process))
        if in_doubt and FLAW == "restamps":
            body = stamp(document, None, field("MessageID", in_doubt))
        state["doubt"][name] = body
        save()
        outcome, reply = call(request, body)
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
    return action == "done"


manifest = json.loads(ENV["EDSN_MANIFEST"])
if FLAW == "all-at-once":
    for one in manifest:
        threading.Thread(target=send, args=[one]).start()
else:
    results = map(send, manifest)
    sys.exit(0 if all(results if FLAW == "stops-all" else list(results)) else 1)
