"""The strategies in a comparison, each named as `[algorithm:]strategy[+rc]` or `auto`."""

from collections.abc import Sequence

from trimtab.algorithms.registry import algorithm_class
from trimtab.base.config import ModelConfig
from trimtab.base.errors import ConfigError
from trimtab.engine.assembly import BEST_MECHANISM, make_algorithm, resolve
from trimtab.strategies.custom import Custom, has_custom_rule
from trimtab.strategies.xvselect import XVSelect

AUTO = "auto"
CORRECTED = "+rc"
MAX_CONTENDERS = 30


def contenders(config: ModelConfig, names: Sequence[str] = ()) -> dict[str, ModelConfig]:
    """Each name's configuration. Without names: the usual strategies, each with and without correction."""
    if len(names) > MAX_CONTENDERS:
        raise ConfigError(f"A comparison can have up to {MAX_CONTENDERS} strategies, not {len(names)}.")
    base = resolve(config.model_copy(update={"strategy": config.strategy or XVSelect.name}), benchmark=True)
    if not names:
        custom = [Custom.name] if has_custom_rule(make_algorithm(base)) else []
        usual = [XVSelect.name, *custom, BEST_MECHANISM, *([config.strategy] if config.strategy else [])]
        names = [name + suffix for name in usual for suffix in ("", CORRECTED)]
        names = [AUTO, *names] if config.algorithm == AUTO else names
    return {name: _configured(name, base) for name in names}


def _configured(name: str, base: ModelConfig) -> ModelConfig:
    if name == AUTO:
        return base.model_copy(update={"algorithm": AUTO, "strategy": None, "learner": None, "params": {}})
    algorithm, _, strategy = name.rpartition(":")
    corrected = strategy.lower().endswith(CORRECTED)
    strategy = strategy[: -len(CORRECTED)] if corrected else strategy
    if not strategy:
        raise ConfigError(f"{name!r} names no strategy. Write it like xvselect, custom+rc or paired:xvselect.")
    changes: dict[str, object] = {"strategy": strategy, "correction": max(base.correction, 1) if corrected else 0}
    if algorithm and algorithm != base.algorithm:
        # `params` belong to the configured algorithm, but a base learner suits any that takes one.
        learner = base.learner if algorithm_class(algorithm).default_learner else None
        changes |= {"algorithm": algorithm, "params": {}, "learner": learner}
    return resolve(base.model_copy(update=changes), benchmark=True)
