"""Strategies side by side over one or many data sets, beside the baselines, with rank tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.config import ModelConfig, validated
from trimtab.base.errors import InputError, Notice
from trimtab.base.readings import LabResult, Readings
from trimtab.engine.assembly import BEST_MECHANISM, ORACLE
from trimtab.evaluation.backtest import Progress, backtest
from trimtab.evaluation.backtest_result import Backtest
from trimtab.evaluation.baselines import baseline_names
from trimtab.evaluation.contenders import contenders
from trimtab.evaluation.ranks import SIGNIFICANCE, Ranking, holm, rank, wilcoxon
from trimtab.feed.clocks import times_of

_STEPS_PER_RUN = 100


@dataclass(frozen=True)
class Trial:
    """Every method's result on one data set, over the rows that all of them predicted."""

    rows: int
    losses: Floats
    """Each method's MAE or error rate."""
    batch_losses: Floats
    """(batches, methods). Errors within a batch are strongly correlated, so the tests pair batches and not rows."""
    mechanisms: Mapping[str, str]
    """The mechanism that each `best-mechanism` method settled on."""
    warnings: Sequence[Notice]


@dataclass(frozen=True)
class Comparison:
    task: str
    strategies: Mapping[str, ModelConfig]
    trials: Mapping[str, Trial]

    @cached_property
    def methods(self) -> list[str]:
        """The strategies, then the baselines."""
        return [*self.strategies, *baseline_names(self.task == "regression")]

    @cached_property
    def ranking(self) -> Ranking:
        """Over the data sets, or over the batches of the only one."""
        trials = list(self.trials.values())
        return rank(trials[0].batch_losses if len(trials) == 1 else np.array([trial.losses for trial in trials]))

    def kind(self, method: str) -> str:
        """`strategy`, `baseline`, or `hindsight` for one that needs labels in advance."""
        if method not in self.strategies:
            return "baseline"
        return "hindsight" if self.strategies[method].strategy in (BEST_MECHANISM, ORACLE) else "strategy"

    def summary(self) -> dict[str, Any]:
        """Everything as plain JSON values."""
        ranking, methods = self.ranking, self.methods
        return {
            "task": self.task,
            "metric": self._metric,
            "methods": {name: self._description(name) for name in methods},
            "files": {name: self._trial_summary(trial) for name, trial in self.trials.items()},
            "ranked_over": "batches" if len(self.trials) == 1 else "files",
            "cases": ranking.cases,
            "mean_ranks": {methods[at]: float(ranking.mean_ranks[at]) for at in ranking.order},
            "friedman": {
                "statistic": ranking.statistic,
                "p_value": ranking.p_value,
                "significant": ranking.significant,
            },
            "nemenyi": {
                "critical_difference": ranking.critical_difference,
                "groups": [[methods[at] for at in group] for group in ranking.groups()],
            },
        }

    @property
    def _metric(self) -> str:
        return "mae" if self.task == "regression" else "accuracy"

    def _description(self, method: str) -> dict[str, Any]:
        config = self.strategies.get(method)
        if config is None or config.strategy is None:
            return {"kind": self.kind(method), "settings": {} if config is None else {"algorithm": config.algorithm}}
        return {
            "kind": self.kind(method),
            "settings": config.model_dump(include={"algorithm", "strategy", "correction"}),
        }

    def _trial_summary(self, trial: Trial) -> dict[str, Any]:
        """Each method against the best one that a live model could use."""
        order = np.argsort(trial.losses, kind="stable").tolist()
        best = next(at for at in order if self.kind(self.methods[at]) != "hindsight")
        tests = {at: wilcoxon(trial.batch_losses[:, at], trial.batch_losses[:, best]) for at in order if at != best}
        adjusted = dict(zip(tests, holm([test.p_value for test in tests.values()]), strict=True))
        results: dict[str, Any] = {}
        for at in order:
            name, loss = self.methods[at], float(trial.losses[at])
            results[name] = {self._metric: loss if self.task == "regression" else 1 - loss}
            if name in trial.mechanisms:
                results[name]["mechanism"] = trial.mechanisms[name]
            if at != best:
                direction = "better" if tests[at].first_is_lower else "worse"
                verdict = direction if adjusted[at] < SIGNIFICANCE else "unclear"
                results[name]["wilcoxon"] = {"p_value": adjusted[at], "verdict": verdict}
        return {
            "rows_scored": trial.rows,
            "batches": len(trial.batch_losses),
            "best": self.methods[best],
            "results": results,
            "warnings": list(trial.warnings),
        }


def compare(
    config: Mapping[str, Any] | ModelConfig,
    data: Mapping[str, Readings],
    strategies: Sequence[str] = (),
    progress: Progress | None = None,
    *,
    lab: Sequence[LabResult] = (),
    label_first: int | None = None,
    label_every: int | None = None,
    label_delay: int = 0,
    label_batch: int | None = None,
) -> Comparison:
    """Backtest each strategy on each named data set.

    A strategy is named as `[algorithm:]strategy[+rc]`, where `+rc` adds retrospective correction, or as `auto`.
    The other arguments are those of `backtest`. Each data set takes the results in `lab` that were sampled during it.
    """
    config = validated(ModelConfig, config)
    configs = contenders(config, strategies)
    if not data:
        raise InputError("There is nothing to compare on. Give at least one data set.")

    def report(run: int, done: int, total: int) -> None:
        if progress:
            progress(_STEPS_PER_RUN * run + _STEPS_PER_RUN * done // total, _STEPS_PER_RUN * len(data) * len(configs))

    trials = {}
    run_one = partial(
        backtest, label_first=label_first, label_every=label_every, label_delay=label_delay, label_batch=label_batch
    )
    for number, (name, readings) in enumerate(data.items()):
        own = lab if len(data) == 1 else _sampled_during(readings, lab)
        try:
            results = {
                method: run_one(settings, readings, lab=own, progress=partial(report, run))
                for run, (method, settings) in enumerate(configs.items(), number * len(configs))
            }
            trials[name] = _trial(config, configs, results)
        except InputError as error:
            raise type(error)(f"{name}: {error}") from None
    return Comparison(config.task, configs, trials)


def _sampled_during(readings: Readings, lab: Sequence[LabResult]) -> list[LabResult]:
    if any(result.row is not None for result in lab):
        raise InputError("The lab results name rows, which could be those of any of the files. Compare one at a time.")
    if not len(times := times_of(readings)):
        return list(lab)
    first, last = times.min(), times.max()
    return [result for result in lab if result.sampled_at is None or first <= result.sampled_at <= last]


def _trial(config: ModelConfig, configs: Mapping[str, ModelConfig], results: Mapping[str, Backtest]) -> Trial:
    first = next(iter(results.values()))
    baselines = baseline_names(config.task == "regression")
    shared = np.all([result.scored for result in results.values()], axis=0)
    shared &= np.all([np.isfinite(first.baselines[name]) for name in baselines], axis=0)
    if not shared.any():
        raise InputError(
            f"No row could be scored. The first {config.batch_size} labelled rows only build the first model: "
            "give more rows, or a smaller `batch_size`."
        )
    errors = [result.errors()[shared[result.scored]] for result in results.values()]
    errors += [first.errors(name)[shared[first.scored]] for name in baselines]
    _, batch, sizes = np.unique(np.flatnonzero(shared) // config.batch_size, return_inverse=True, return_counts=True)
    return Trial(
        int(shared.sum()),
        np.mean(errors, axis=1),
        np.column_stack([np.bincount(batch, column) / sizes for column in errors]),
        {name: str(results[name].config.strategy) for name in configs if configs[name].strategy == BEST_MECHANISM},
        first.warnings,
    )
