"""Run simulation studies. A study in Python returns ``Estimate``s: see docs/own-studies.md."""

from simulation.own_code.interface import Estimate, Levels

__all__ = ["Estimate", "Levels"]
