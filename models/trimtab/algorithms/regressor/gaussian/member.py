"""When the Gaussian process is tuned afresh, when it only takes in a label, and when it rests."""

from typing import ClassVar, Self

from trimtab.algorithms.regressor import lags
from trimtab.algorithms.regressor.gaussian.process import Process
from trimtab.algorithms.regressor.gaussian.tuning import Tuning
from trimtab.algorithms.regressor.member import Lesson
from trimtab.base.arrays import Floats
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record

_LABELS = 240
_LONGEST_UNTUNED = 60
_LEAST_LABELS = 5


@record("regressor.gaussian")
class GaussianProcess:
    VARIANTS: ClassVar[int] = 0

    tuning: Tuning
    model: Process | None = None
    untuned_for: int = 0
    """How many more labels it takes before it is tuned again."""

    @classmethod
    def start(cls, lesson: Lesson, usual_error: float) -> Self:
        return cls(tuning=Tuning.start(lags.usual_weights(), len(lesson.archive.offsets)))._tuned(lesson)

    def taught(self, lesson: Lesson, errors: Floats) -> Self:
        left = self.untuned_for - len(lesson.y)
        if self.model is None or lesson.moved_windows is not None or left <= 0:
            return self._tuned(lesson)
        return replace(self, model=self.model.extended(lesson.features, lesson.y, lesson.rows), untuned_for=left)

    def _tuned(self, lesson: Lesson) -> Self:
        archive = lesson.archive
        # With dense labels the linear bank has plenty to learn from.
        if lesson.dense or len(archive) < _LEAST_LABELS:
            return replace(self, model=None)
        rows, y, _ = archive.labels(_LABELS)
        features = archive.seen_through(lesson.windows, _LABELS)
        model, tuning = Process.fitted(features, lesson.tags, len(archive.offsets), y, rows, self.tuning)
        return replace(self, tuning=tuning, model=model, untuned_for=min(3 * archive.kept // 10, _LONGEST_UNTUNED))
