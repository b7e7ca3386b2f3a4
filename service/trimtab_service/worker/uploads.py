"""An uploaded export and lab file, decoded for a trial."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import Events, LabResult
from trimtab.feed.grid import as_rows
from trimtab_service.core.preview.survey import Contents
from trimtab_service.core.preview.trial import Recording
from trimtab_service.ingest.batches import read_batch
from trimtab_service.ingest.labels import read_every_label, read_labels

_NO_TARGET = "(no target yet)"
_MOST_REREADS = 10


@dataclass(frozen=True)
class Files:
    export: bytes
    lab: bytes

    def contents(self, config: ModelConfig, warnings: Warnings) -> Contents:
        upload = read_batch(self.export, config.model_copy(update={"target": _NO_TARGET}), warnings)
        table = as_rows(upload.readings, config, warnings)
        # Classes such as Fail and Bad are also a historian's words for a fault, unless their column is the target.
        empty = [tag for tag, values in zip(table.tags, table.values.T, strict=True) if np.isnan(values).all()]
        suspects = [*upload.quality_columns, *reversed(empty)][:_MOST_REREADS]
        texts = [*upload.text_columns, *(name for name in suspects if self._holds_classes(name, config))]
        return Contents(table=table, text_columns=texts, lab=self.every_result(config, warnings))

    def recording(self, config: ModelConfig, warnings: Warnings, from_lab: bool) -> Recording:
        upload = read_batch(self.export, config, warnings)
        with _blaming_the_lab_file():
            lab = read_labels(self.lab, config, warnings).results if from_lab else []
        return Recording(readings=upload.readings, lab=lab, category_names=upload.category_names)

    def every_result(self, config: ModelConfig, warnings: Warnings) -> list[LabResult]:
        if not self.lab:
            return []
        with _blaming_the_lab_file():
            results = read_every_label(self.lab, config, warnings)
            if all(result.value is None for result in results):
                raise InputError("It holds no results. Check the span and the analyses that were exported.")
        return results

    def _holds_classes(self, column: str, config: ModelConfig) -> bool:
        aimed = config.model_copy(update={"target": column, "task": "classification"})
        readings = read_batch(self.export, aimed, Warnings()).readings
        labels = [label for _, label in readings.targets] if isinstance(readings, Events) else readings.targets or ()
        return len({label for label in labels if isinstance(label, str)}) > 1


@contextmanager
def _blaming_the_lab_file() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"In the lab file: {error}", setting=error.setting) from None
