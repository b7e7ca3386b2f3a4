"""Models that keep learning while a plant drifts.

The names here and in `trimtab.estimators` are public. Every other module is private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from trimtab.base.algorithm import Algorithm, Batch, Params
from trimtab.base.errors import ConfigError, InputError, LimitError, TrimtabError
from trimtab.base.readings import LabResult, Table
from trimtab.base.snapshot import record

if TYPE_CHECKING:
    from trimtab.design.ranking import Ranking, rank_tags
    from trimtab.engine.equation import Equation
    from trimtab.evaluation.backtest import backtest
    from trimtab.evaluation.backtest_result import Backtest
    from trimtab.evaluation.compare import compare
    from trimtab.evaluation.sampling import fewer_samples
    from trimtab.evaluation.streams import synthetic_stream

# These bring in the compiler and SciPy, which the client, the connector and most commands would wait a second for.
_LOADED_ON_USE = {
    "Backtest": "evaluation.backtest_result",
    "Equation": "engine.equation",
    "Ranking": "design.ranking",
    "backtest": "evaluation.backtest",
    "compare": "evaluation.compare",
    "fewer_samples": "evaluation.sampling",
    "rank_tags": "design.ranking",
    "synthetic_stream": "evaluation.streams",
}

__all__ = [
    "Algorithm",
    "Backtest",
    "Batch",
    "ConfigError",
    "Equation",
    "InputError",
    "LabResult",
    "LimitError",
    "Params",
    "Ranking",
    "Table",
    "TrimtabError",
    "backtest",
    "compare",
    "fewer_samples",
    "rank_tags",
    "record",
    "synthetic_stream",
]


def __getattr__(name: str) -> object:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'trimtab' has no attribute {name!r}")
    return getattr(import_module(f"trimtab.{_LOADED_ON_USE[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
