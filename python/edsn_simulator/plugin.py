"""The pytest fixtures."""

import shlex
from collections.abc import Iterator

import pytest

from .hub import Hub
from .process import running


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("edsn_simulator_options", "options for `edsn-simulator serve`, such as --schemas edsn")
    parser.addoption("--edsn-simulator", metavar="URL", help="use this running simulator instead of starting one")


@pytest.fixture(scope="session")
def edsn_simulator(pytestconfig: pytest.Config) -> Iterator[Hub]:
    """One simulator for all tests."""
    if url := pytestconfig.getoption("--edsn-simulator"):
        yield Hub(url.rstrip("/"))
    else:
        with running(*shlex.split(pytestconfig.getini("edsn_simulator_options"))) as simulator:
            yield simulator


@pytest.fixture
def edsn_hub(edsn_simulator: Hub) -> Iterator[Hub]:
    """A hub for this test alone."""
    with edsn_simulator.session() as hub:
        yield hub
