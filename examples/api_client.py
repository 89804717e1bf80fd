"""Hands the conformance suite's requests to a running gateway through its API, and reports how they ended.

    edsn-simulator conformance --listen 127.0.0.1:8700 -- python3 examples/api_client.py 127.0.0.1:8600

With --hand-over after the address it does not wait for them, which suits the suite's --wire-only.
"""

import json
import os
import sys
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

OUTCOMES = {"ready": "accepted", "rejected": "rejected"}


def call(method: str, path: str, body: bytes | None = None, key: str | None = None) -> Any:
    connection = HTTPConnection(sys.argv[1])
    connection.request(method, path, body, {"Idempotency-Key": key} if key else {})
    answer = connection.getresponse()
    if answer.status >= 300:
        raise RuntimeError(answer.read().decode())
    return json.load(answer)


def submit(file: str) -> Any:
    # With the key, a second run after a crash finds the tasks of the first.
    key = f"{os.environ['EDSN_RUN_ID']}-{file}"
    return call("POST", "/v1/tasks", Path(os.environ["EDSN_REQUESTS"], file).read_bytes(), key)


def report(file: str, task: Any) -> bool:
    while task["state"] == "pending":
        task = call("GET", f"/v1/tasks/{task['id']}?wait=1m")
    with Path(os.environ["EDSN_OUTCOMES"]).open("a") as outcomes:
        print(file, OUTCOMES.get(task["state"], "error"), file=outcomes)
    return bool(task["state"] == "ready")


if __name__ == "__main__":
    tasks = {request["file"]: submit(request["file"]) for request in json.loads(os.environ["EDSN_MANIFEST"])}
    accepted = [] if "--hand-over" in sys.argv else [report(file, task) for file, task in tasks.items()]
    sys.exit(0 if all(accepted) else 1)
