"""SABLE, the Simple Adaptive Batch Local Ensemble."""

from trimtab.algorithms.sable.algorithm import Sable

__all__ = ["Sable"]
