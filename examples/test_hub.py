"""Tests of a client, each with a hub of its own. They need the wheel, pytest and zeep."""

import uuid
from datetime import UTC, datetime
from typing import Any

import pytest
import zeep
from edsn_simulator import Hub
from zeep.exceptions import Fault

EAN, SUPPLIER = "871999900000000011", "8719999000015"


def switch_supplier(url: str, message_id: str) -> Any:
    """Your own client goes here."""
    client = zeep.Client(f"{url}/?wsdl=ChangeOfSupplier")
    header = {
        "CreationTimestamp": datetime.now(UTC).replace(microsecond=0),
        "MessageID": message_id,
        "Destination": {"Receiver": {"ReceiverID": "8712423010208"}},
        "Source": {"SenderID": SUPPLIER},
    }
    parties = {"BalanceSupplier_Company": {"ID": SUPPLIER}, "BalanceResponsibleParty_Company": {"ID": "8719999000046"}}
    point = {
        "EANID": EAN,
        "GridOperator_Company": {"ID": "8719999000039"},
        "MPCommercialCharacteristics": parties,
        "Portaal_Mutation": {"ExternalReference": "order-1", "MutationDate": "2027-03-01"},
    }
    return client.service.ChangeOfSupplier(header, {"Portaal_MeteringPoint": point})


def test_a_lost_reply_is_replayed(edsn_hub: Hub) -> None:
    edsn_hub.script("fault:6")
    message_id = str(uuid.uuid4())

    with pytest.raises(Fault):
        switch_supplier(edsn_hub.url, message_id)
    switch_supplier(edsn_hub.url, message_id)

    assert [entry["effect"] for entry in edsn_hub.ledger(ean=EAN)] == ["took_effect", "replayed"]


def test_the_switch_carries_its_date(edsn_hub: Hub) -> None:
    switch_supplier(edsn_hub.url, str(uuid.uuid4()))

    (entry,) = edsn_hub.ledger({"ExternalReference": "order-1"}, count=1)
    point = entry["request"]["ChangeOfSupplierRequestEnvelope"]["Portaal_Content"]["Portaal_MeteringPoint"]
    assert point["Portaal_Mutation"]["MutationDate"] == "2027-03-01"
