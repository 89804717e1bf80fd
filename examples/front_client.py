"""Hands the conformance suite's requests to a running gateway through its SOAP front, and reports how they ended.

    edsn-simulator conformance --listen 127.0.0.1:8700 -- python3 examples/front_client.py 127.0.0.1:8601

It knows one of EDSN's rules: to send again after fault 6. The gateway does the rest.
"""

import json
import os
import sys
import uuid
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from xml.etree import ElementTree


def envelope(file: str) -> bytes:
    # A second run, after a crash, comes to the same MessageID.
    message_id = uuid.uuid5(uuid.UUID(os.environ["EDSN_RUN_ID"]), file)
    header = f"""<EDSNBusinessDocumentHeader>
      <CreationTimestamp>{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}</CreationTimestamp>
      <MessageID>{message_id}</MessageID>
      <Destination><Receiver>
        <Authority>EAN.UCC</Authority><ReceiverID>8712423010208</ReceiverID>
      </Receiver></Destination>
      <Source><Authority>EAN.UCC</Authority><SenderID>{os.environ["EDSN_SENDER"]}</SenderID></Source>
    </EDSNBusinessDocumentHeader>"""
    body = Path(os.environ["EDSN_REQUESTS"], file).read_text("utf-8").replace(">", f">{header}", 1)
    return (
        f'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>{body}</s:Body></s:Envelope>'.encode()
    )


def send(request: dict[str, str]) -> str:
    body = envelope(request["file"])
    headers = {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": f'"{request["soap_action"]}"'}
    while True:
        connection = HTTPConnection(sys.argv[1])
        connection.request("POST", request["path"], body, headers)
        answer = ElementTree.parse(connection.getresponse())
        if (fault := answer.findtext(".//{*}ErrorCode", "")) != "6":
            break
    if answer.find(".//{*}Fault") is not None:
        return f"error {fault}"
    rejection = answer.findtext(".//{*}RejectionCode")
    return f"rejected {rejection}" if rejection else "accepted"


if __name__ == "__main__":
    outcomes = {request["file"]: send(request) for request in json.loads(os.environ["EDSN_MANIFEST"])}
    Path(os.environ["EDSN_OUTCOMES"]).write_text("".join(f"{file} {outcome}\n" for file, outcome in outcomes.items()))
    sys.exit(0 if set(outcomes.values()) == {"accepted"} else 1)
