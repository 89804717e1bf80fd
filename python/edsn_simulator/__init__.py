"""A local stand-in for the EDSN hub. With pytest, ask for the fixture `edsn_hub`."""

from .hub import Hub, SimulatorError
from .process import running

__all__ = ["Hub", "SimulatorError", "running"]
