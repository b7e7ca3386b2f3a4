"""An export and a lab file, decoded as a model's history."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import LabResult, Table
from trimtab.labels.source import by_analysis
from trimtab_service.core.feeds.lab import own_results
from trimtab_service.ingest.batches import Upload, read_batch
from trimtab_service.ingest.data import Data
from trimtab_service.ingest.memory import LayoutMemory
from trimtab_service.worker.uploads import Files


@dataclass(frozen=True)
class Reading:
    export_bytes: int
    model: ModelConfig
    feed: ModelConfig
    """What the feed reads by, which is the model's settings unless it is shared."""
    known_tags: list[str]
    from_lab: bool
    """Whether the model's own results are in the lab file."""


def read_history(
    body: Data, reading: Reading, warnings: Warnings, memory: LayoutMemory
) -> tuple[Upload, list[LabResult]]:
    """A shared feed gets every analysis, and every column of classes, for the models that are made later."""
    files, config = Files.of(body, reading.export_bytes), reading.model
    if not files.export:
        raise InputError("The export is empty.")
    with files.blaming_a_swap(config):
        upload = read_batch(files.export, reading.feed, warnings, reading.known_tags, memory)
        own = files.own_results(config, warnings, memory) if files.lab and reading.from_lab else []
    if config.feed is None:
        return upload, own
    taken = by_analysis(own)
    every = by_analysis(files.every_result(config, Warnings(), memory))
    others = [result for analysis, results in every.items() if analysis not in taken for result in results]
    if len(own_results(own, config, Warnings())) < len(own):
        # On a feed, only its name says whose a result is.
        own = [replace(result, analysis=config.labels.analysis or config.target) for result in own]
    if upload.text_columns or upload.quality_columns or _has_empty_column(upload):
        others += [replace(result, from_file=True) for result in files.other_classes(config)]
    return upload, [*own, *others]


def _has_empty_column(upload: Upload) -> bool:
    readings = upload.readings
    return any(np.isnan(own).all() for own in (readings.values.T if isinstance(readings, Table) else readings.values))
