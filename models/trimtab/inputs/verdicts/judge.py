"""From the tests on the readings to each prediction's status and the tag at fault."""

from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from trimtab.base.adapter import Adapter
from trimtab.base.arrays import Floats, Ints
from trimtab.base.config import ModelConfig
from trimtab.base.rows import Status, Statuses
from trimtab.inputs.filling import Moments
from trimtab.inputs.verdicts.checks import SUBTLE, Checks, check
from trimtab.inputs.verdicts.norms import LONGEST_RUN, SPREAD, Norms, assumed_norms
from trimtab.inputs.verdicts.probing import Prober
from trimtab.inputs.verdicts.pulse import Pulse

MOST_TAGS = 1000
"""The norms grow with the square of the tags. Wider models are judged only by the rules in `input`."""


class Version(Protocol):
    """What a judge needs of a predictor."""

    @property
    def tags(self) -> tuple[str, ...]: ...
    @property
    def model(self) -> Any: ...
    @property
    def adapted(self) -> Any: ...
    @property
    def norms(self) -> Norms | None: ...
    @property
    def moments(self) -> Moments | None: ...
    @property
    def half_width(self) -> float: ...


class Judge:
    def __init__(self, config: ModelConfig, adapter: Adapter[Any, Any]) -> None:
        self._adapter, self._regression = adapter, config.task == "regression"
        self.protects = not config.params.get("published_rules")
        """Whether faults are kept from the model's lags and learning. The published rules know of none."""
        self._exempt = {name.casefold() for name in config.input.frozen_exempt}
        self._ranged = {name.casefold() for name in config.input.ranges}
        self._assumed: WeakKeyDictionary[Version, Norms] = WeakKeyDictionary()

    def prober(self, version: Version, row: int) -> Prober:
        return Prober(self._adapter, version.model, version.adapted, self._regression, row)

    def with_exemptions(self, norms: Norms, tags: tuple[str, ...]) -> Norms:
        """Takes norms that have just been made."""
        if self._exempt:
            norms.table[LONGEST_RUN, _among(tags, self._exempt)] = np.inf
        return norms

    def norms_of(self, version: Version) -> Norms | None:
        """A version that has seen too few rows for norms of its own goes by the tags' moments."""
        if version.model is None or version.norms is not None or version.moments is None:
            return None if version.model is None else version.norms
        if version not in self._assumed:
            mean, covariance = version.moments.mean_and_covariance()
            norms = self.with_exemptions(assumed_norms(mean, covariance), version.tags)
            anchors = mean + np.random.default_rng(0).normal(size=(8, len(mean))) * norms.table[SPREAD] / 2
            self._assumed[version] = self.prober(version, 0).weigh(norms, anchors, version.half_width, None)
        return self._assumed[version]

    def check(self, version: Version, norms: Norms | None, pulse: Pulse | None, readings: Floats, x: Floats) -> Checks:
        # A model that follows the inputs without labels is meant to leave the range that it was taught on.
        levels = version.adapted is None
        return check(norms, pulse or Pulse.start(x.shape[1]), readings, x, levels=levels, despikes=self.protects)

    def verdicts(self, version: Version, norms: Norms, checks: Checks, x: Floats, rows: Ints) -> tuple[Statuses, Ints]:
        """Each row's status and tag, once the model has said whether the unsure suspects move it."""
        status = checks.status
        if len(unsure := np.flatnonzero(status < 0)):
            prober = self.prober(version, 0)
            mended, lagged = checks.mended[unsure], (checks.despiked if self.protects else x)[unsure]
            answers, half_widths = prober.forecast(
                np.concatenate([x[unsure], mended]), np.concatenate([lagged, mended]), np.tile(rows[unsure], 2)
            )
            # After an upset the usual interval stays wide for a while, though the rows' own are narrow again.
            yardsticks = np.fmin(norms.yardstick, half_widths[len(unsure) :])
            moved = prober.moves(answers[: len(unsure)], answers[len(unsure) :]) > SUBTLE * yardsticks
            status = status.copy()
            status[unsure] *= -1 * moved
        return status.astype(np.uint8), np.where(status > 0, checks.tags, -1)

    def screened_tags(self, tags: tuple[str, ...], status: Statuses, readings: Floats, checks: Checks) -> Ints:
        """The tag behind each status that a rule in `input` gave; -1 for the other rows."""
        voided = np.isnan(readings) & _among(tags, self._ranged)
        standing = np.where(_among(tags, self._exempt), 0, checks.runs)
        outside = np.where((status == Status.OUT_OF_RANGE) & voided.any(axis=1), voided.argmax(axis=1), -1)
        return np.where(status == Status.FROZEN_INPUT, standing.argmax(axis=1), outside)


def _among(tags: tuple[str, ...], folded: set[str]) -> Any:
    return np.array([tag.casefold() in folded for tag in tags])
