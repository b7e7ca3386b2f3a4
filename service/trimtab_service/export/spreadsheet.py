"""CSV that a spreadsheet shows as it was written."""

import csv
import io
from collections.abc import Mapping, Sequence

from trimtab.base.readings import class_key
from trimtab_service.export.prediction import Prediction, as_one_text

# Scripts may count columns, so later ones go at the end.
_FIRST_COLUMNS = ("row", "timestamp", "value", "lower", "upper", "status", "source", "version")
_LAST_COLUMNS = ("tag", "off_spec", "without")


def number_text(number: float) -> str:
    """The shortest text that reads back as the same number; empty for NaN."""
    return "" if number != number else repr(float(number)).removesuffix(".0")


def csv_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text


def cell(value: object) -> object:
    return class_key(value) if isinstance(value, bool) else csv_text(value) if isinstance(value, str) else value


def table_as_csv(columns: Mapping[str, Sequence[object]]) -> str:
    text = io.StringIO()
    lines = zip(*([name, *map(cell, cells)] for name, cells in columns.items()), strict=True)
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()


def as_csv(predictions: Sequence[Prediction]) -> str:
    def cells(item: Prediction, names: Sequence[str]) -> list[object]:
        values = (as_one_text(item.get("without", ())) if name == "without" else item.get(name) for name in names)
        return [cell(value) for value in values]

    classes = list(dict.fromkeys(name for item in predictions for name in item.get("probabilities") or ()))
    first = [name for name in _FIRST_COLUMNS if not (classes and name in ("lower", "upper"))]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*first, *(f"p({name})" for name in classes), *_LAST_COLUMNS])
    for item in predictions:
        shares = item.get("probabilities") or {}
        writer.writerow([*cells(item, first), *(shares.get(name) for name in classes), *cells(item, _LAST_COLUMNS)])
    return text.getvalue()
