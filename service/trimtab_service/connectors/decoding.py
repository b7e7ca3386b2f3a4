"""Reading a file as the service will, to find the times at which to send its parts."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

from trimtab.base.config import LabColumns, ModelConfig, ReadingConfig
from trimtab.base.errors import InputError, Notice, Warnings
from trimtab.base.readings import LabResult
from trimtab.labels.matching import placed
from trimtab_service.connectors.pages import encoded
from trimtab_service.connectors.target import Target
from trimtab_service.export.bodies import lab_line
from trimtab_service.ingest.batches import Upload, read_batch, shared_decoding
from trimtab_service.ingest.labels import read_every_label, read_labels
from trimtab_service.ingest.memory import LayoutMemory

_Read = TypeVar("_Read")


class Decoder:
    """For files that belong together. What it cannot read is left for the service to judge."""

    def __init__(self, target: Target) -> None:
        self._target = target
        received = target.received()
        self._tags, self._proofs = received["tags"], received["layout"]
        self._provers: list[tuple[bytes, bool]] = []

    @cached_property
    def config(self) -> ModelConfig:
        self._target.layout(afresh=True)
        if not self._target.is_feed:
            return self._target.configs()[0]
        own = self._target.settings
        columns = LabColumns.model_validate(own["labels"]["columns"])
        return shared_decoding(tuple(own["tags"]), ReadingConfig.model_validate(own["input"]), columns)

    @property
    def is_zoned(self) -> bool:
        return LayoutMemory(self._proofs).zoned is not False

    def readings(self, body: bytes) -> Upload | None:
        return self._read(body, False, lambda memory: read_batch(body, self.config, Warnings(), self._tags, memory))

    def results(self, body: bytes, warnings: Warnings | None = None) -> list[LabResult]:
        def read(memory: LayoutMemory) -> list[LabResult]:
            if self._target.is_feed:
                return read_every_label(body, self.config, warnings or Warnings(), memory)
            return read_labels(body, self.config, warnings or Warnings(), memory=memory).results

        return self._read(body, True, read) or []

    def sample_time(self, result: LabResult) -> int | None:
        """Of a sample that has only a date, the earliest that any model gives it."""
        return min((placed(result, each).sampled_at or 0 for each in self._target.configs()), default=0) or None

    def warnings_of(self, lab_file: bytes) -> list[Notice]:
        self.results(lab_file, warnings := Warnings())
        return warnings.as_list()

    def encoded(self, results: Sequence[LabResult]) -> bytes:
        lines = [lab_line(result, self.config, False, self.is_zoned) | _analysis(result) for result in results]
        return encoded({"rows": lines, "from_lab": any(result.from_file for result in results)})

    def share_proofs(self) -> None:
        """Before any file is sent, so that one can be read by what a later one proves."""
        for body, labels in self._provers:
            self._target.show_layout(body, labels=labels)
        self._provers.clear()

    def _read(self, body: bytes, labels: bool, read: Callable[[LayoutMemory], _Read]) -> _Read | None:
        memory = LayoutMemory(self._proofs)
        try:
            found = read(memory)
        except InputError:
            return None
        if memory.proofs != self._proofs:
            self._proofs = memory.proofs
            self._provers.append((body, labels))
        return found


def _analysis(result: LabResult) -> dict[str, str]:
    return {"analysis": result.analysis} if result.analysis else {}
