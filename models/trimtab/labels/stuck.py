"""Labels that stand still, as those of a stuck analyser do."""

from statistics import median_low

from trimtab.base.snapshot import record

STUCK_ANALYSER = "stuck_analyser"
"""A kind of warning, and the outcome of such a label."""
_RUNS_KEPT, _LEAST_RUNS = 50, 10
_SHORTEST = 4
_CHANCE = 1e-4


@record("label-runs")
class LabelRuns:
    """A run of equal labels is suspect if it is far longer than any before, and rounding cannot explain it."""

    value: float | None = None
    length: int = 0
    lengths: tuple[int, ...] = ()
    steps: tuple[float, ...] = ()
    """The latest ordinary runs, and the changes that ended them."""
    stuck: bool = False

    def after(self, values: list[float]) -> tuple["LabelRuns", list[int]]:
        """The next state, and the positions of the labels that only repeat a stuck value."""
        last, length, stuck, lengths, steps = self.value, self.length, self.stuck, [*self.lengths], [*self.steps]
        repeats = []
        for at, value in enumerate(values):
            if value != last:
                if last is not None and not stuck:
                    lengths.append(length)
                    steps.append(abs(value - last))
                last, length, stuck = value, 1, False
                continue
            length += 1
            if stuck := stuck or _is_stuck(length, lengths[-_RUNS_KEPT:], steps[-_RUNS_KEPT:]):
                repeats.append(at)
        return LabelRuns(last, length, tuple(lengths[-_RUNS_KEPT:]), tuple(steps[-_RUNS_KEPT:]), stuck), repeats


def _is_stuck(length: int, lengths: list[int], steps: list[float]) -> bool:
    if length < _SHORTEST or len(lengths) < _LEAST_RUNS or length <= 3 * max(lengths):
        return False
    # The smallest step stands for the rounding. The coarser that is beside a usual step, the likelier is a repeat.
    repeat_chance = min(steps) / median_low(steps)
    return repeat_chance < 0.4 and bool(repeat_chance ** (length / median_low(lengths) - 1) < _CHANCE)
