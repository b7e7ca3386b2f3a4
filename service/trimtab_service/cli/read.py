"""`trimtab read`: what Trimtab understands of a file, as clean CSV."""

import csv
import io
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated

import typer

from trimtab.base.config import ModelConfig
from trimtab.base.errors import Warnings
from trimtab.base.readings import Label, LabResult, Table, class_key
from trimtab.labels.identity import Sample
from trimtab.labels.outcomes import NOT_FINAL, SET_ASIDE
from trimtab.labels.register import judged_alone
from trimtab.labels.source import by_analysis
from trimtab.labels.statuses import is_final
from trimtab_service.cli.options import ConfigFile, DataFile, Settings, load_config, print_warnings
from trimtab_service.export.spreadsheet import csv_text, number_text
from trimtab_service.times import iso_time

_FLAGS = {"H": "valid; above the warning limit", "L": "valid; below the warning limit"}


def read(
    file: DataFile,
    config_file: ConfigFile = None,
    settings: Settings = None,
    labels: Annotated[bool, typer.Option("--labels", help="Read lab results, and say what became of each.")] = False,
) -> None:
    """Print what Trimtab understands of a file, as clean CSV."""
    from trimtab.feed.grid import as_rows
    from trimtab_service.ingest.batches import read_batch
    from trimtab_service.ingest.labels import read_all_labels

    config = load_config(config_file, settings, defaults={"task": "regression"})
    warnings = Warnings()
    if labels:
        lines = _label_lines(read_all_labels(file.read_bytes(), config, warnings), config)
    else:
        readings = read_batch(file.read_bytes(), config, warnings).readings
        lines = _reading_lines(as_rows(readings, config, warnings), config)
    print_warnings(warnings.as_list())
    _print_csv(lines)


def _print_csv(lines: Iterable[list[str]]) -> None:
    # As bytes, so that the output is the same UTF-8 whatever the console's code page.
    remaining = iter(lines)
    while some := list(islice(remaining, 1_000)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(some)
        sys.stdout.buffer.write(text.getvalue().encode())
    sys.stdout.buffer.flush()


def _label_text(label: Label | None) -> str:
    if isinstance(label, str):
        return csv_text(label)
    return "" if label is None else number_text(label) if isinstance(label, float) else class_key(label)


def _reading_lines(table: Table, config: ModelConfig) -> Iterator[list[str]]:
    timed, labelled = table.times is not None, table.targets is not None
    yield [*["timestamp"] * timed, *map(csv_text, table.tags), *[csv_text(config.target)] * labelled]
    for row, values in enumerate(table.values):
        time = [] if table.times is None else [iso_time(int(table.times[row]))]
        label = [] if table.targets is None else [_label_text(table.targets[row])]
        yield [*time, *map(number_text, values.tolist()), *label]


def _label_lines(results: list[LabResult], config: ModelConfig) -> Iterator[list[str]]:
    judged = [(*each, own[0].analysis) for own in by_analysis(results).values() for each in _judged(own, config)]
    judged.sort(key=lambda item: (item[0].row or 0, item[0].sampled_at or 0))
    by_row = any(result.row is not None for result in results)
    yield ["sample_id", "analysis", "sampled_at", *["row"] * by_row, "value", "qualifier", "outcome"]
    for result, outcome, analysis in judged:
        yield [
            csv_text(result.sample_id or ""),
            csv_text(analysis or ""),
            "" if result.sampled_at is None else iso_time(result.sampled_at),
            *[_label_text(result.row)] * by_row,
            _label_text(result.value),
            result.qualifier,
            csv_text(outcome),
        ]


def _judged(lines: list[LabResult], config: ModelConfig) -> Iterator[tuple[LabResult, str]]:
    """Each sample's standing result, and each line that is of no sample, with what becomes of it."""
    by_sample: dict[Sample, list[LabResult]] = {}
    for entry in judged_alone(lines, config):
        if entry.sample is not None and entry.is_of_its_sample:
            by_sample.setdefault(entry.sample, []).append(entry.result)
        elif entry.verdict in SET_ASIDE:
            yield entry.result, _set_aside(entry.verdict)
        elif entry.result.value is None:
            yield entry.result, "withdrawn"
    for sample, own in by_sample.items():
        result = sample.standing
        if result.value is None or is_final(result.status, config.labels):
            yield result, "; ".join(_outcome(result, own)) or "valid"
        else:
            yield result, f"{_set_aside(NOT_FINAL)} ({result.status})"


def _set_aside(outcome: str) -> str:
    return f"set aside; {outcome.replace('_', ' ')}"


def _outcome(result: LabResult, history: list[LabResult]) -> Iterator[str]:
    def said(line: LabResult) -> str:
        return line.qualifier.strip("HL") + _label_text(line.value)

    others = dict.fromkeys(said(line) for line in history if line.value is not None and said(line) != said(result))
    if result.value is None:
        yield "withdrawn" + (f"; {' and '.join(others)} must be unlearned" if others else "")
        return
    if result.qualifier:
        yield _FLAGS.get(result.qualifier, "a bound; not a measurement")
    if isinstance(result.value, str | bool):
        yield "class label"
    if others:
        yield f"replaces {' and '.join(others)}"
    elif any(line.sampled_at != result.sampled_at for line in history):
        yield "sample time corrected"
    elif sum(line.value is not None for line in history) > 1:
        yield "resent; counts once"
