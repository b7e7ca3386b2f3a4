"""What a model has stored of the samples that some lines could be of."""

from collections.abc import Sequence

from trimtab.base.readings import LabResult
from trimtab.labels.identity import Sample
from trimtab.labels.register import Register
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.storage import labels
from trimtab_service.storage.records import Stood


class OnFile:
    def __init__(self, locked: LockedModel, lines: Sequence[LabResult]) -> None:
        self._locked, stats = locked, locked.model.stats
        found = labels.related_to(locked.connection, locked.model.id, lines)
        self.set_aside = [label for label in found if label.set_aside_as is not None]
        self.labels = {
            Sample([stood.result for stood in label.history]): label for label in found if label.set_aside_as is None
        }
        self.register = Register(locked.config, self.labels, stats.lab_source, has_labels=stats.labels > 0)

    def history_of(self, sample: Sample) -> list[Stood]:
        """The sample's results as the register now has them, each with when it came and from whom."""
        stored = self.labels[sample].history if sample in self.labels else []
        known = [stood._replace(result=result) for stood, result in zip(stored, sample.history, strict=False)]
        locked = self._locked
        return known + [Stood(result, at=locked.now, who=locked.author) for result in sample.history[len(known) :]]
