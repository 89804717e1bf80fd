"""A hub, and its controls under /_sim/."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

# A company's proxy cannot reach this machine's loopback.
_OPENER = build_opener(ProxyHandler({}))
# Longer than the longest wait that the ledger allows.
_TIMEOUT_SECONDS = 660


class SimulatorError(Exception):
    """The simulator has refused something, or has not started."""


@dataclass(frozen=True)
class Hub:
    """Point the client under test at `url`."""

    url: str

    @contextmanager
    def session(self) -> Iterator["Hub"]:
        """A hub of its own, with its own script, scenario, market, clock and ledger."""
        session = self.call("POST", "sessions")
        try:
            yield Hub(session["url"])
        finally:
            self.call("DELETE", f"sessions/{session['id']}")

    def script(self, steps: str) -> None:
        """What happens to the next requests, such as "timeout-after, fault:3*2"."""
        self.call("POST", "script", {"script": steps})

    def scenario(self, toml: str) -> None:
        self.call("POST", "scenario", toml)

    def set_clock(self, now: date | str) -> None:
        self.call("POST", "clock", {"now": now.isoformat() if isinstance(now, date) else now})

    def advance(self, time: str) -> None:
        """Moves the clock ahead by a time such as "2d"."""
        self.call("POST", "clock", {"advance": time})

    def register(self, ean: str, **facts: object) -> None:
        """Adds or changes a connection."""
        self.call("POST", "register", {"ean": ean, **facts})

    def queue(self, party: str, operation: str, item: Mapping[str, object] | str) -> None:
        self.call("POST", "queues", {"party": party, "operation": operation, "item": item})

    def ledger(self, fields: Mapping[str, str] | None = None, **filters: object) -> list[dict[str, Any]]:
        """All requests that match, with their bodies as trees. With `count`, it first waits for that many."""
        query = {name: str(value).lower() if isinstance(value, bool) else value for name, value in filters.items()}
        query = {"bodies": "tree", **query, "field": [f"{path}:{value}" for path, value in (fields or {}).items()]}
        entries: list[dict[str, Any]] = []
        while True:
            page = self.call("GET", f"ledger?{urlencode(query, doseq=True)}")
            entries += page["entries"]
            if page["next"] is None:
                return entries
            query = {name: value for name, value in query.items() if name not in ("count", "wait")}
            query["after"] = page["next"]

    def call(self, method: str, path: str, body: Mapping[str, object] | str | None = None) -> Any:
        """Any call under /_sim/."""
        data = None if body is None else (body if isinstance(body, str) else json.dumps(body)).encode()
        try:
            with _OPENER.open(
                Request(f"{self.url}/_sim/{path}", data, method=method), None, _TIMEOUT_SECONDS
            ) as answer:
                return json.load(answer)
        except HTTPError as refusal:
            raise SimulatorError(f"{method} {path}: {refusal.read().decode().strip()}") from None
