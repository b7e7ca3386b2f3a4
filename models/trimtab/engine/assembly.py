"""From a configuration to the adapter that it describes."""

from collections.abc import Mapping, Sequence
from typing import Any

from trimtab.algorithms.registry import algorithm_class
from trimtab.algorithms.wrappers.categories import GradeInputs, GradeOffsets
from trimtab.algorithms.wrappers.derived import Derived
from trimtab.algorithms.wrappers.log_target import LogTarget
from trimtab.algorithms.wrappers.suspects import HoldSuspects
from trimtab.base.adapter import Adapter
from trimtab.base.algorithm import Algorithm
from trimtab.base.config import STEADY, ModelConfig, did_you_mean, validated
from trimtab.base.errors import ConfigError
from trimtab.base.layout import Layout
from trimtab.strategies.adapter import StrategyAdapter

ORACLE, BEST_MECHANISM = "oracle", "best-mechanism"
_PAPER_DEFAULT = {"regression": "sable", "classification": "dwm"}


def own_defaults(algorithm: object) -> Mapping[str, str | int]:
    """Where they differ from other algorithms'. Choosing afresh after each batch would unsettle `steady`'s gains."""
    return {"strategy": "custom", "correction": 0} if algorithm == STEADY else {}


def resolve(given: Mapping[str, Any] | ModelConfig, *, benchmark: bool = False, learner: Any = None) -> ModelConfig:
    """Validate a configuration and write out its defaults, so that a later release cannot change a stored model.

    `benchmark` allows what looks ahead or mixes rows, which a live model must not do.
    """
    config = validated(ModelConfig, given)
    if config.algorithm == "auto":
        if config.strategy is None:
            if config.params or config.learner or learner is not None:
                key = "params" if config.params else "learner"
                raise ConfigError(
                    f"{key}: `auto` takes none. Name an algorithm, such as {_PAPER_DEFAULT[config.task]}."
                )
            if config.features is not None:
                check_inputs(config, config.features)
            return config
        config = config.model_copy(update={"algorithm": _PAPER_DEFAULT[config.task]})
    kind = algorithm_class(config.algorithm)
    if kind.task != config.task:
        raise ConfigError(f"algorithm: {config.algorithm} is for {kind.task}, but the task is {config.task}.")
    if kind.default_learner is None and (config.learner or learner is not None):
        raise ConfigError(f"learner: {config.algorithm} takes none.")
    unset = {key for key, value in config if key not in config.model_fields_set or value is None}
    config = config.model_copy(
        update={key: value for key, value in own_defaults(config.algorithm).items() if key in unset}
    )
    config = config.model_copy(
        update={
            "params": validated(kind.Params, config.params, "params").model_dump(mode="json"),
            "strategy": config.strategy or "xvselect",
            "learner": config.learner or kind.default_learner,
        }
    )
    if not benchmark and config.strategy in (ORACLE, BEST_MECHANISM):
        raise ConfigError(f"strategy: {config.strategy} needs labels in advance, so only a backtest can use it.")
    if not benchmark and config.params.get("published_rules"):
        raise ConfigError("params.published_rules: these let rows affect each other, so only a backtest can use them.")
    if config.strategy == ORACLE and (config.derived or config.input.categories or config.transform != "none"):
        raise ConfigError("strategy: oracle cannot be used with `derived`, `transform` or `input.categories`.")
    if config.features is not None:
        check_inputs(config, config.features)
    if config.strategy != BEST_MECHANISM:
        make_adapter(config, learner)
    return config


def unused_gains(config: ModelConfig, layout: Layout) -> list[str]:
    """The names whose gain is bounded, but which are no input. To shut out a tag that is none is harmless."""
    known = {name.casefold() for name in layout.inputs}
    gains = config.params.get("gains", {}) if config.algorithm == STEADY else {}
    return [name for name, sides in gains.items() if name.casefold() not in known and any(side != 0 for side in sides)]


def check_inputs(config: ModelConfig, features: Sequence[str]) -> None:
    """Refuse a design that does not fit the tags: a typing error must not pass for a bound."""
    layout = Layout(config, features)
    if not layout.inputs:
        raise ConfigError("features: name at least one tag that is neither a category nor the analyser.")
    for name in unused_gains(config, layout):
        hint = did_you_mean(name, layout.inputs)
        raise ConfigError(f"params.gains: {name!r} is not one of the model's inputs.{hint}")


def check_tags(config: ModelConfig, features: Sequence[str], tags: Sequence[str]) -> None:
    """`check_inputs`, where all the tags that there will be are known, as in a file."""
    check_inputs(config, features)
    layout, known = Layout(config, features), {tag.casefold() for tag in tags}
    for setting, names in (("derived", layout.sources), ("analyser.tag", filter(None, [layout.analyser]))):
        for name in (name for name in names if name.casefold() not in known):
            raise ConfigError(f"{setting}: there is no tag {name!r}.{did_you_mean(name, tags)}")


def make_algorithm(config: ModelConfig, learner: Any = None) -> Algorithm[Any]:
    """`learner` is an estimator object, to use in place of the configured name."""
    kind = algorithm_class(config.algorithm)
    return kind(config.params, config.learner if learner is None else learner, config.seed)


def make_adapter(config: ModelConfig, learner: Any = None, layout: Layout | None = None) -> Adapter[Any, Any]:
    """The algorithm under its strategy, wrapped in whatever the engineer has said of the process."""
    layout, regression = layout or Layout(config, config.features or ()), config.task == "regression"
    adapter = _algorithm_adapter(config, learner, layout.inputs)
    # `auto` applies the rule itself, label by label. The paper's own protocol learns every label.
    as_published = config.strategy == ORACLE or config.params.get("published_rules")
    if regression and config.algorithm != "auto" and not as_published:
        adapter = HoldSuspects(adapter)
    if layout.categories:
        adapter = GradeOffsets(adapter) if regression else GradeInputs(adapter)
    if config.transform == "log":
        adapter = LogTarget(adapter)
    return Derived(adapter, layout) if layout.derived else adapter


def _algorithm_adapter(config: ModelConfig, learner: Any, inputs: Sequence[str]) -> Adapter[Any, Any]:
    if config.algorithm == STEADY:
        from trimtab.algorithms.steady import Steady
        from trimtab.algorithms.steady.adapter import SteadyAdapter

        steady = Steady(config.params, inputs=inputs, log=config.transform == "log")
        return SteadyAdapter(steady, config.strategy or "custom", config.correction, config.folds)
    if config.algorithm != "auto":
        strategy = config.strategy or "xvselect"
        return StrategyAdapter(make_algorithm(config, learner), strategy, config.correction, config.folds)
    if config.task == "regression":
        from trimtab.algorithms.regressor import Regressor

        return Regressor(config.intervals.level)
    from trimtab.algorithms.classifier_bank import ClassifierBank

    return ClassifierBank(config.seed)
