"""Algorithms by name: ours, and those that other packages offer through an entry point."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from trimtab.base.algorithm import Algorithm
from trimtab.base.config import did_you_mean
from trimtab.base.errors import ConfigError

GROUP = "trimtab.algorithms"
_OURS = {
    "sable": "sable:Sable",
    "steady": "steady:Steady",
    "dwm": "dwm:Dwm",
    "dwm-lite": "dwm:DwmLite",
    "dwm-zero": "dwm:DwmZero",
    "paired": "paired:Paired",
    "bagging": "bagging:Bagging",
    "blast": "blast:Blast",
}


@cache
def algorithm_class(name: str) -> type[Algorithm[Any]]:
    if name in _OURS:
        entry = EntryPoint(name, f"trimtab.algorithms.{_OURS[name]}", GROUP)
    else:
        offered = {entry.name: entry for entry in entry_points(group=GROUP)}
        if name not in offered:
            known = ["auto", *_OURS, *offered]
            raise ConfigError(f"algorithm: {name!r} is not one of {', '.join(known)}.{did_you_mean(name, known)}")
        entry = offered[name]
    try:
        found = entry.load()
    except (ImportError, AttributeError) as error:
        raise ConfigError(f"algorithm: {name} is installed, but {entry.value} cannot be loaded: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise ConfigError(f"algorithm: the entry point {entry.value} is not a subclass of trimtab.Algorithm.")
    return found
