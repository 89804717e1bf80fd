"""Runs the binary that this package holds."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import files

from .hub import Hub, SimulatorError


@contextmanager
def running(*options: str) -> Iterator[Hub]:
    """`edsn-simulator serve` with these options, on a free port."""
    command = [_binary(), "serve", "--listen", "127.0.0.1:0", *options]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            url = process.stdout.readline().strip() if process.stdout else ""
            if not url:
                process.wait()
                log.seek(0)
                raise SimulatorError(f"the simulator did not start: {log.read().strip()}")
            yield Hub(url)
        finally:
            process.terminate()


def _binary() -> str:
    """The environment's scripts need not be on the PATH."""
    for file in files("edsn-simulator") or []:
        if file.name in ("edsn-simulator", "edsn-simulator.exe"):
            return str(file.locate())
    raise SimulatorError("this package has no binary; install it from its wheel")
