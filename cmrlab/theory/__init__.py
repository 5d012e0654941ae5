"""The paper, executable: its claims as checks, and its simulation."""

from cmrlab.theory import simulation
from cmrlab.theory.reproduction import reproduce

__all__ = ["reproduce", "simulation"]
