"""An uploaded export and lab file, decoded for a trial."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.limits import MAX_CLASSES
from trimtab.base.readings import LabResult, Table
from trimtab.feed.grid import as_rows
from trimtab.feed.target_column import inline_labels
from trimtab_service.core.preview.survey import Contents
from trimtab_service.core.preview.trial import Recording
from trimtab_service.ingest.batches import Upload, read_batch
from trimtab_service.ingest.data import Data
from trimtab_service.ingest.labels import read_every_label, read_labels
from trimtab_service.ingest.memory import LayoutMemory
from trimtab_service.ingest.swapped import SWAPPED, seem_swapped

_NO_TARGET = "(no target yet)"
_MOST_REREADS = 10


@dataclass(frozen=True)
class Files:
    export: Data
    lab: Data

    @classmethod
    def of(cls, body: Data, export_bytes: int) -> "Files":
        return cls(export=body[:export_bytes], lab=body[export_bytes:])

    def contents(self, config: ModelConfig, warnings: Warnings) -> Contents:
        if seem_swapped(self.export, self.lab, config):
            warnings.add("files_swapped", SWAPPED)
        with self.blaming_a_swap(config):
            memory = LayoutMemory()
            upload, table = self._every_column(config, warnings, memory)
            lab = self.every_result(config, warnings, memory)
        texts = [*upload.text_columns, *(name for name in _suspects(upload, table) if self._classes_in(name, config))]
        return Contents(table=table, text_columns=texts, lab=lab)

    @contextmanager
    def blaming_a_swap(self, config: ModelConfig) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if seem_swapped(self.export, self.lab, config):
                raise InputError(f"{SWAPPED} As they were given, they cannot be read. {error}") from None
            raise

    def recording(self, config: ModelConfig, warnings: Warnings, from_lab: bool) -> Recording:
        memory = LayoutMemory()
        upload = read_batch(self.export, config, warnings, memory=memory)
        lab = self.own_results(config, warnings, memory) if from_lab else []
        return Recording(readings=upload.readings, lab=lab, category_names=upload.category_names)

    def own_results(self, config: ModelConfig, warnings: Warnings, memory: LayoutMemory) -> list[LabResult]:
        with _blaming_the_lab_file():
            return read_labels(self.lab, config, warnings, memory=memory).results

    def every_result(
        self, config: ModelConfig, warnings: Warnings, memory: LayoutMemory | None = None
    ) -> list[LabResult]:
        if not self.lab:
            return []
        with _blaming_the_lab_file():
            results = read_every_label(self.lab, config, warnings, memory)
            if all(result.value is None for result in results):
                raise InputError("It holds no results. Check the span and the analyses that were exported.")
        return results

    def other_classes(self, config: ModelConfig) -> list[LabResult]:
        """The labels in each column of classes but the target. Readings hold no text, so they travel as results."""
        upload, table = self._every_column(config, Warnings())
        columns = [*upload.text_columns[:_MOST_REREADS], *_suspects(upload, table)]
        others = [name for name in columns if name.casefold() != config.target.casefold()]
        return [result for name in others for result in self._classes_in(name, config)]

    def _every_column(
        self, config: ModelConfig, warnings: Warnings, memory: LayoutMemory | None = None
    ) -> tuple[Upload, Table]:
        upload = read_batch(self.export, config.model_copy(update={"target": _NO_TARGET}), warnings, memory=memory)
        return upload, as_rows(upload.readings, config, warnings)

    def _classes_in(self, column: str, config: ModelConfig) -> list[LabResult]:
        """Nothing if the column holds one word throughout, or free comments."""
        aimed = config.model_copy(update={"target": column, "task": "classification"})
        labels = inline_labels(read_batch(self.export, aimed, Warnings()).readings, 0)
        classes = {label.value for label in labels if isinstance(label.value, str)}
        return [replace(label, analysis=column) for label in labels] if 1 < len(classes) <= MAX_CLASSES else []


def _suspects(upload: Upload, table: Table) -> list[str]:
    """Classes such as Fail and Bad are also a historian's words for a fault, unless their column is the target."""
    empty = [tag for tag, values in zip(table.tags, table.values.T, strict=True) if np.isnan(values).all()]
    return [*upload.quality_columns, *reversed(empty)][:_MOST_REREADS]


@contextmanager
def _blaming_the_lab_file() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"In the lab file: {error}", setting=error.setting) from None
