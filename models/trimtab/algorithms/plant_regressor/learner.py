"""What accepted labels do: they score the members, tell of the dead time, and refit the bank and the process."""

from dataclasses import replace

import numpy as np

from trimtab.algorithms.plant_regressor import windows
from trimtab.algorithms.plant_regressor.blend import Blend
from trimtab.algorithms.plant_regressor.model import BANK, PROCESS, Model
from trimtab.algorithms.plant_regressor.process import Process
from trimtab.algorithms.plant_regressor.tuning import Tuning
from trimtab.algorithms.regression_bank import state as bank
from trimtab.algorithms.regression_bank.hold import Labels
from trimtab.algorithms.regression_bank.members import PRIOR_LOSSES
from trimtab.algorithms.regression_bank.view import GIVEN_BLOCKS
from trimtab.base.adapter import Examples
from trimtab.base.arrays import Floats, Ints
from trimtab.base.snapshot import record
from trimtab.delays.archive import Archive
from trimtab.delays.finder import DelayFinder
from trimtab.delays.response import Lens, Response

_PROCESS_LABELS = 240
_LONGEST_UNTUNED = 60
_LEAST_LABELS = 5
_GAP_LABELS, _SPARSE = 20, 12.0
_DENSE = 2.5
"""With labels fewer rows apart than this, the bank has plenty to learn from and the process rests."""


@record("plant_regressor.learner")
class Learner:
    finder: DelayFinder
    lens: Lens
    bank: bank.State
    tuning: Tuning
    blend: Blend
    gap: float
    """The usual number of rows between labels."""
    process: Process | None = None
    untuned_for: int = 0
    """How many more labels the process takes before it is tuned again."""

    @classmethod
    def start(cls, labels: Examples, usual_error: float) -> "Learner":
        inputs = labels.inputs
        finder, gap = DelayFinder.start(inputs, labels.y), float(np.ptp(inputs.rows)) / max(len(labels) - 1, 1)
        lens = Lens(windows.for_all(finder.response, gap < _DENSE), finder.ranges)
        of_bank = _fresh_bank(finder.archive, lens, usual_error * PRIOR_LOSSES)
        tuning = Tuning.start(windows.usual_weights(), inputs.x.shape[1])
        return cls(finder, lens, of_bank, tuning, Blend(usual_error), min(gap, _SPARSE))._tuned()

    def model(self, multiple: float) -> Model:
        return Model(
            lens=self.lens,
            focus=self.finder.focus,
            dead_time=self.finder.response.delay,
            bank=self.bank.model,
            process=self.process,
            share=self.blend.share if self.process else 0.0,
            usual_error=float(self.bank.losses.min()),
            multiple=multiple,
        )

    def absorbed(self, labels: Examples) -> "Learner":
        inputs, y = labels.inputs, labels.y
        assert labels.members is not None
        assert inputs.edges is not None
        errors = labels.members[:, : PROCESS + 1] + (labels.predicted - y)[:, None]
        blend = self.blend.scored(errors[:, BANK], errors[:, PROCESS]) if self.process else self.blend
        rows_passed = max(int(inputs.rows.max()) - self.bank.model.row, 0)
        gap = self.gap + min(len(y) / _GAP_LABELS, 1) * (min(rows_passed / len(y), _SPARSE) - self.gap)

        finder, lens, of_bank = self.finder.extended(inputs, y), self.lens, self.bank
        responses = windows.for_all(finder.response, gap < _DENSE)
        moved = _keys(responses) != _keys(lens.responses)
        if moved or finder.ranges is not lens.ranges:
            lens = Lens(responses, finder.ranges)
        if _keys(responses[:GIVEN_BLOCKS]) != _keys(self.lens.responses[:GIVEN_BLOCKS]):
            new = finder.archive.kept - self.finder.archive.kept
            of_bank = replace(_fresh_bank(finder.archive, lens, of_bank.losses, new), evidence=of_bank.evidence)
        features = lens.means(inputs.x, inputs.context, inputs.edges)
        of_bank = bank.absorbed(of_bank, _for_bank(features, lens, inputs.rows, y, np.abs(errors[:, :BANK])))

        learner = Learner(finder, lens, of_bank, self.tuning, blend, gap, None, self.untuned_for - len(y))
        if self.process is None or moved or learner.untuned_for <= 0:
            return learner._tuned()
        return replace(learner, process=self.process.extended(features, y, inputs.rows))

    def _tuned(self) -> "Learner":
        archive = self.finder.archive
        if self.gap < _DENSE or len(archive) < _LEAST_LABELS:
            return self
        rows, y, _ = archive.labels(_PROCESS_LABELS)
        features, width = archive.seen_through(self.lens, _PROCESS_LABELS), len(archive.offsets)
        process, tuning = Process.fitted(features, self.bank.model.view.tags, width, y, rows, self.tuning)
        return replace(self, process=process, tuning=tuning, untuned_for=min(3 * archive.kept // 10, _LONGEST_UNTUNED))


def _keys(responses: tuple[Response, ...]) -> list[tuple[int, int, bool]]:
    return [response.key for response in responses]


def _for_bank(features: Floats, lens: Lens, rows: Ints, y: Floats, errors: Floats) -> Labels:
    seen = np.ascontiguousarray(features[:, : GIVEN_BLOCKS * lens.ranges.shape[1]])
    return Labels(seen, y, rows, errors)


def _fresh_bank(archive: Archive, lens: Lens, losses: Floats, but_last: int = 0) -> bank.State:
    """A bank that has learned the archive's labels through a lens."""
    (rows, y, _), count = archive.labels(), max(len(archive) - but_last, 1)
    labels = _for_bank(archive.seen_through(lens), lens, rows, y, np.tile(losses, (len(y), 1)))
    return bank.absorbed(None, labels.take(slice(count)))
