"""The paper, executable: its claims as checks, and its simulation."""

from cmrlab.theory import claims, simulation
from cmrlab.theory.reproduction import reproduce

__all__ = ["claims", "reproduce", "simulation"]
