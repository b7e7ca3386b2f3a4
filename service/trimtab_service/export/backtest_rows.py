"""A backtest as CSV, with a line for every row."""

import csv
from collections.abc import Iterable
from typing import TextIO

from trimtab.base.arrays import Floats
from trimtab.base.readings import class_key
from trimtab.evaluation.backtest_result import Backtest
from trimtab_service.export.prediction import as_one_text
from trimtab_service.export.spreadsheet import csv_text, number_text
from trimtab_service.times import iso_times


def write_rows(result: Backtest, file: TextIO) -> None:
    count, regression = len(result.predicted), result.config.task == "regression"
    names = [csv_text(label) if isinstance(label, str) else class_key(label) for label in result.classes]

    def numbers(values: Floats) -> Iterable[str]:
        return map(number_text, values.tolist())

    def answers(values: Floats) -> Iterable[str]:
        return numbers(values) if regression else (names[int(each)] if each == each else "" for each in values.tolist())

    columns: dict[str, Iterable[object]] = {
        "row": range(count),
        "timestamp": [""] * count if result.times is None else iso_times(result.times),
        "value": answers(result.predicted),
        **({"lower": numbers(result.lower), "upper": numbers(result.upper)} if regression else {}),
        "status": result.statuses.tolist(),
        "source": result.sources.tolist(),
        "tag": (csv_text(tag or "") for tag in result.tags_at_fault),
        "without": (csv_text(as_one_text(tags)) for tags in result.without),
        **({} if result.off_spec is None else {"off_spec": numbers(result.off_spec)}),
        "warned": map(class_key, result.warned.tolist()),
        "label": answers(result.truth),
        "scored": map(class_key, result.scored.tolist()),
        **{name: answers(values) for name, values in result.baselines.items()},
    }
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
