"""`auto` for regression: a blend of members, each given the tags at the dead time that is found."""

from trimtab.algorithms.regressor.adapter import Regressor

__all__ = ["Regressor"]
