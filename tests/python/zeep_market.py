"""Two suppliers on zeep and EDSN's own WSDLs. Prints what they see as JSON, for the test to judge.

Arguments: the hub's URL, the folder of WSDLs, the folder of certificates, the new and the old supplier.
"""

import json
import sys
import uuid
from datetime import UTC, date, datetime
from pathlib import Path

import requests
import zeep
from zeep.exceptions import Fault
from zeep.helpers import serialize_object
from zeep.transports import Transport

URL, SCHEMAS, TLS, NEW, OLD = sys.argv[1:]


def call(party, service, operation, content):
    session = requests.Session()
    session.trust_env = False
    session.verify = f"{TLS}/ca.pem"
    session.cert = (f"{TLS}/{party}.pem", f"{TLS}/{party}.key")
    wsdl = next(Path(SCHEMAS, service).glob("*.wsdl"))
    client = zeep.Client(str(wsdl), transport=Transport(session=session, operation_timeout=30))
    (binding,) = client.wsdl.bindings
    # The address in the WSDL is EDSN's own, and must not be called.
    hub = client.create_service(binding, f"{URL}/b2b/synchroon/Responder{service}RespondingActivity")
    header = {
        "CreationTimestamp": datetime.now(UTC).replace(microsecond=0),
        "MessageID": str(uuid.uuid4()),
        "Destination": {"Receiver": {"ReceiverID": "8712423010208"}},
        "Source": {"SenderID": party},
    }
    return serialize_object(hub[operation](EDSNBusinessDocumentHeader=header, Portaal_Content=content))


def switch(ean):
    point = {
        "EANID": ean,
        "GridOperator_Company": {"ID": "8719999000039"},
        "MPCommercialCharacteristics": {
            "BalanceSupplier_Company": {"ID": NEW},
            "BalanceResponsibleParty_Company": {"ID": "8719999000046"},
        },
        "Portaal_Mutation": {"ExternalReference": "switch-1", "MutationDate": date(2027, 3, 1)},
    }
    return call(NEW, "ChangeOfSupplier", "ChangeOfSupplier", {"Portaal_MeteringPoint": point})


def poll(party, operation):
    content = call(party, "LossGainRejectUpdate", operation, {})["Portaal_Content"]
    return content["Portaal_MeteringPoint"] if content else []


seen = {
    "switch": switch("871999900000000011"),
    "unlisted": switch("871999900000000028"),
    "gains": [poll(party, "GainResult") for party in (OLD, NEW, NEW)],
    "losses": [poll(party, "LossResult") for party in (NEW, OLD, OLD)],
}
try:
    switch("123")
except Fault as fault:
    seen["fault"] = {name: fault.detail.findtext(f".//{{*}}{name}") for name in ("ErrorCode", "ErrorDetails")}
print(json.dumps(seen, default=str))
