"""Whether methods really differ: the rank tests of Demšar, "Statistical Comparisons of Classifiers" (2006)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy  # `scipy.stats` then loads on first use, which spares `import trimtab` half a second.

from trimtab.base.arrays import Floats
from trimtab.base.errors import InputError

SIGNIFICANCE = 0.05
# Equal losses can differ in their last digits when they were summed in another order.
_DIGITS = 10


@dataclass(frozen=True)
class Ranking:
    mean_ranks: Floats
    """One for each method; 1 is the best."""
    cases: int
    statistic: float
    """Friedman's χ², without a correction for ties."""
    p_value: float
    critical_difference: float
    """Nemenyi's: the gap between two mean ranks that chance rarely gives."""

    @property
    def significant(self) -> bool:
        return self.p_value < SIGNIFICANCE

    @property
    def order(self) -> list[int]:
        """The methods, best first."""
        return sorted(range(len(self.mean_ranks)), key=lambda method: self.mean_ranks[method])

    def differ(self, first: int, second: int) -> bool:
        gap = abs(self.mean_ranks[first] - self.mean_ranks[second])
        return self.significant and bool(gap > self.critical_difference)

    def groups(self) -> list[list[int]]:
        """The largest sets of two or more methods that cannot be told apart, each in order of rank."""
        order = self.order
        groups: list[list[int]] = []
        for at, best in enumerate(order):
            group = [other for other in order[at:] if not self.differ(best, other)]
            if len(group) > 1 and (not groups or group[-1] != groups[-1][-1]):
                groups.append(group)
        return groups


@dataclass(frozen=True)
class PairedTest:
    p_value: float
    first_is_lower: bool
    """By signed ranks, which a few extreme pairs cannot sway as they can the mean."""


def rank(losses: Floats) -> Ranking:
    """Friedman's and Nemenyi's tests on (cases, methods) losses. Tied methods share their ranks."""
    cases, methods = losses.shape
    if cases < 1 or methods < 2:
        raise InputError(f"Ranking needs at least one case and two methods, not {cases} and {methods}.")
    mean_ranks = scipy.stats.rankdata(_settled(losses), axis=1).mean(axis=0)
    spread = methods * (methods + 1) / (6 * cases)
    statistic = float(2 * np.square(mean_ranks - (methods + 1) / 2).sum() / spread)
    p_value = float(scipy.stats.chi2.sf(statistic, methods - 1))
    return Ranking(mean_ranks, cases, statistic, p_value, _studentised_range(methods) * math.sqrt(spread / 2))


def wilcoxon(first: Floats, second: Floats) -> PairedTest:
    """The two-sided signed-rank test on paired losses. Equal pairs are left out."""
    settled = _settled(np.column_stack([first, second]))
    gaps = (first - second)[settled[:, 0] != settled[:, 1]]
    if not len(gaps):
        return PairedTest(1.0, False)
    gaps = np.round(gaps / np.median(np.abs(gaps)), _DIGITS)
    return PairedTest(
        float(scipy.stats.wilcoxon(gaps).pvalue), bool(np.sign(gaps) @ scipy.stats.rankdata(np.abs(gaps)) < 0)
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values raised, by Holm's method, to allow for having made that many tests."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(value, 1.0) for value in adjusted.tolist()]


def _settled(losses: Floats) -> Floats:
    """Each case's losses as shares of its largest, rounded. One that is not finite is the worst."""
    finite = np.isfinite(losses)
    largest = np.abs(losses).max(axis=1, keepdims=True, where=finite, initial=np.finfo(np.float64).tiny)
    return np.where(finite, np.round(losses / largest, _DIGITS), np.inf)


@cache
def _studentised_range(methods: int) -> float:
    return float(scipy.stats.studentized_range.ppf(1 - SIGNIFICANCE, methods, np.inf))
