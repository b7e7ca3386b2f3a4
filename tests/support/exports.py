"""Decoding, with results that are easy to compare."""

import io
from pathlib import Path

import orjson
import pytest
import xlsxwriter

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.feed.grid import as_rows
from trimtab.labels.register import Register
from trimtab_service.ingest.batches import read_batch
from trimtab_service.ingest.labels import read_labels
from trimtab_service.times import iso_time

SAMPLES = Path(__file__).parents[1] / "ingest" / "samples"
PROCESS_FILES = sorted(path.name for path in SAMPLES.glob("[!.]*") if not path.name.startswith(("expected", "lims")))


def as_bytes(data):
    return data if isinstance(data, bytes) else data.encode() if isinstance(data, str) else orjson.dumps(data)


class _Decoded:
    def __init__(self, model, settings):
        self.config = ModelConfig.model_validate({"task": "regression", "input": settings, **(model or {})})
        self._warnings = Warnings()

    @property
    def warnings(self):
        counts = {}
        for notice in self._warnings.as_list():
            counts[notice["code"]] = counts.get(notice["code"], 0) + notice["count"]
        return counts

    @property
    def messages(self):
        return " ".join(notice["message"] for notice in self._warnings.as_list())


class Read(_Decoded):
    """A body as `columns` by tag, with None for missing, and `times` as text."""

    def __init__(self, data, model=None, known=(), memory=None, **settings):
        super().__init__(model, settings)
        self.upload = upload = read_batch(as_bytes(data), self.config, self._warnings, known, memory)
        self.batch_id, self.table = upload.batch_id, as_rows(upload.readings, self.config, self._warnings)
        self.times = None if self.table.times is None else [iso_time(time) for time in self.table.times.tolist()]
        self.columns = {
            tag: [None if value != value else value for value in column]
            for tag, column in zip(self.table.tags, self.table.values.T.tolist(), strict=True)
        }


class Lab(_Decoded):
    def __init__(self, data, model=None, **settings):
        super().__init__(model, settings)
        self.upload = read_labels(as_bytes(data), self.config, self._warnings)
        self.results = self.upload.results
        self.verdicts = [entry.verdict for entry in Register(self.config).take(self.results)]
        self.values = [result.value for result in self.results]
        self.times = [result.sampled_at and iso_time(result.sampled_at) for result in self.results]


def refusal(decode, *arguments, **settings):
    """The setting that a refusal names, both in its message and for a form."""
    with pytest.raises(InputError) as caught:
        decode(*arguments, **settings)
    assert f"`{caught.value.setting}`" in str(caught.value)
    return caught.value.setting


def workbook(*sheets, **options):
    """An xlsx file with a sheet for each list of rows."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "dd/mm/yyyy hh:mm", **options}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()
