"""The warnings that a live model would have raised, as a backtest goes through its rows and labels."""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from trimtab.base.config import ModelConfig
from trimtab.base.rows import Predictions
from trimtab.evaluation.schedule import Arrival
from trimtab.warnings.catalogue import Finding
from trimtab.warnings.lab_watch import LabCheck
from trimtab.warnings.watch import Change, Watch


@dataclass(frozen=True)
class WarnedSpan:
    """The rows during which one warning stood."""

    finding: Finding
    first: int
    stop: int | None = None
    """The first row after it; None if it still stands."""


class Watching:
    def __init__(self, config: ModelConfig) -> None:
        self.spans: list[WarnedSpan] = []
        self._config, self._watch = config, Watch()
        self._open: dict[str, int] = {}

    def after_warming_up(self) -> list[WarnedSpan]:
        """Every new model lacks a predictor at first. That calls for nobody, unless it never gets one."""
        return [span for span in self.spans if span.finding.kind != "no_predictor" or span.stop is None]

    def rows(self, issued: Predictions) -> None:
        self._take(*self._watch.after_rows(issued), delay=0)

    def findings(self, findings: Sequence[Finding]) -> None:
        self._take(*self._watch.after_findings(findings), delay=1)

    def labels(
        self,
        arrivals: Sequence[Arrival],
        issued: Sequence[Predictions],
        refused: Mapping[int, str],
        held: Collection[int],
    ) -> None:
        matched = [arrival for arrival in arrivals if arrival.rows]
        checks = [LabCheck(arrival.outcome) for arrival in arrivals if not arrival.rows]
        for place in self._watch.counted([arrival.rows[-1] for arrival in matched]):
            arrival = matched[place]
            outcome = refused.get(arrival.sample) or ("held" if arrival.sample in held else arrival.outcome)
            block = issued[bisect_right(issued, arrival.rows[-1], key=attrgetter("first")) - 1]
            checks.append(LabCheck.of(outcome, arrival.value, arrival.rows[-1], block))
        if checks:
            self._take(*self._watch.after_labels(checks, self._config), delay=1)

    def _take(self, watch: Watch, changes: Sequence[Change], delay: int) -> None:
        """What a label changes holds from the next row on."""
        self._watch = watch
        for change in changes:
            if change.opened:
                self._open[change.finding.key] = len(self.spans)
                self.spans.append(WarnedSpan(change.finding, change.row + delay))
            else:
                place = self._open.pop(change.finding.key)
                self.spans[place] = replace(self.spans[place], stop=change.row + delay)
