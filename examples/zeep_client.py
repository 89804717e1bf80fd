"""An EDSN client on zeep that follows EDSN's rules, and a model for your own conformance adapter.

    edsn-simulator conformance --required -- python3 examples/zeep_client.py

It keeps nothing on disk, so it does not pass all the hardening cases.
"""

import json
import os
import sys
import time
import uuid
from datetime import UTC, datetime
from enum import Enum, auto
from pathlib import Path
from typing import Any

import requests
import zeep
from lxml import etree
from zeep.exceptions import Fault, TransportError
from zeep.helpers import serialize_object
from zeep.plugins import HistoryPlugin
from zeep.transports import Transport


class Next(Enum):
    NEW_ID = auto()
    SAME_ID = auto()
    STOP = auto()


FAULTS = {1: Next.NEW_ID, 3: Next.NEW_ID, 5: Next.NEW_ID, 6: Next.SAME_ID}
P4_FAULTS = {37: Next.NEW_ID}
NOT_IDEMPOTENT = {"TMR", "P4"}
HUB = {"Authority": "EAN.UCC", "ContactTypeIdentifier": "EDSN", "ReceiverID": "8712423010208"}
SENDER = {
    "Authority": "EAN.UCC",
    "ContactTypeIdentifier": os.environ["EDSN_ROLE"],
    "SenderID": os.environ["EDSN_SENDER"],
}

history: Any = HistoryPlugin()
# By process, which is known here by its EAN and ExternalReference.
correlation_ids: dict[tuple[str | None, str | None], str] = {}


def connect(path: str) -> Any:
    session = requests.Session()
    session.trust_env = False
    if "EDSN_CA" in os.environ:
        session.verify = os.environ["EDSN_CA"]
        session.cert = (os.environ["EDSN_CERT"], os.environ["EDSN_KEY"])
    transport = Transport(session=session, operation_timeout=int(os.environ["EDSN_TIMEOUT_MS"]) / 1000)
    return zeep.Client(f"{os.environ['EDSN_URL']}{path}?wsdl", transport=transport, plugins=[history])


def new_header(correlation_id: str | None) -> dict[str, object]:
    return {
        "CorrelationID": correlation_id,
        "CreationTimestamp": datetime.now(UTC).replace(microsecond=0),
        "MessageID": str(uuid.uuid4()),
        "Destination": {"Receiver": HUB},
        "Source": SENDER,
    }


def fault_code(fault: Any) -> int:
    code = fault.detail.findtext(".//{*}ErrorCode") if fault.detail is not None else None
    return int(float(code or 0))


def send(request: dict[str, str]) -> str:
    """Returns the outcome: accepted, rejected or error, and the hub's code."""
    client = connect(request["path"])
    document = etree.parse(str(Path(os.environ["EDSN_REQUESTS"], request["file"]))).getroot()
    process = (document.findtext(".//{*}EANID"), document.findtext(".//{*}ExternalReference"))
    shapes = dict(client.get_element(document.tag).type.elements)
    content = {
        (name := etree.QName(part).localname): serialize_object(shapes[name].parse(part, client.wsdl.types)) or {}
        for part in document
    }
    header = new_header(correlation_ids.get(process))
    while True:
        try:
            reply = client.service[request["operation"]](EDSNBusinessDocumentHeader=header, **content)
            break
        except Fault as fault:
            step = (P4_FAULTS if request["service"] == "P4" else FAULTS).get(fault_code(fault), Next.STOP)
            if step is Next.STOP:
                return f"error {fault_code(fault)}"
        # requests does not say whether a failed connection had carried the request, so the ID is kept.
        except (requests.RequestException, TransportError):
            step = Next.SAME_ID
        if step is Next.NEW_ID or request["service"] in NOT_IDEMPOTENT:
            header = new_header(correlation_ids.get(process))
        time.sleep(int(os.environ["EDSN_RETRY_MS"]) / 1000)

    if correlation_id := reply.EDSNBusinessDocumentHeader.CorrelationID:
        correlation_ids[process] = correlation_id
    rejection = history.last_received["envelope"].findtext(".//{*}RejectionCode")
    return f"rejected {rejection}" if rejection else "accepted"


def report(file: str, outcome: str) -> bool:
    with Path(os.environ.get("EDSN_OUTCOMES", os.devnull)).open("a") as outcomes:
        print(file, outcome, file=outcomes)
    return outcome == "accepted"


if __name__ == "__main__":
    accepted = [report(request["file"], send(request)) for request in json.loads(os.environ["EDSN_MANIFEST"])]
    sys.exit(0 if all(accepted) else 1)
