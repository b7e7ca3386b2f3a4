"""Predictions in the forms that historians and spreadsheets take."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from trimtab.readings import class_key

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_COLUMNS = ("row", "timestamp", "value", "lower", "upper", "status", "source", "version")
_DOUBTFUL = ("filled", "repaired", "out_of_range", "frozen_input")

Prediction = Mapping[str, Any]


def iso_time(micros: int) -> str:
    return (_EPOCH + timedelta(microseconds=micros)).isoformat().replace("+00:00", "Z")


def micros_of(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def number_text(number: float) -> str:
    """The shortest text that reads back as the same number; empty for NaN."""
    return "" if number != number else repr(float(number)).removesuffix(".0")


def csv_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text


def as_csv(predictions: Sequence[Prediction]) -> str:
    def cell(value: object) -> object:
        if isinstance(value, bool):
            return class_key(value)
        return csv_text(value) if isinstance(value, str) else value

    classes = list(dict.fromkeys(name for item in predictions for name in item.get("probabilities") or ()))
    columns = [name for name in _COLUMNS if not (classes and name in ("lower", "upper"))]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*columns, *(f"p({name})" for name in classes)])
    for item in predictions:
        shares = item.get("probabilities") or {}
        writer.writerow([*(cell(item.get(name)) for name in columns), *(shares.get(name) for name in classes)])
    return text.getvalue()


def as_line_protocol(predictions: Iterable[Prediction], model: str) -> str:
    """`model` needs no escaping: names hold no space, comma or equals sign."""

    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ").replace("\r", " ") + '"'

    lines = []
    for item in predictions:
        fields = [f"status={quoted(item['status'])}", f"source={quoted(item['source'])}"]
        fields += [f"row={item['row']}i", f"version={item['version']}i"]
        if "lower" in item:
            fields += [f"{name}={item[name]!r}" for name in ("value", "lower", "upper") if item[name] is not None]
        elif item["value"] is not None:
            # A field keeps one type for good, so classes do not share `value` with the regressors.
            key = class_key(item["value"])
            fields += [f"class={quoted(key)}", f"probability={item['probabilities'][key]!r}"]
        time = f" {micros_of(datetime.fromisoformat(item['timestamp'])) * 1000}" if item["timestamp"] else ""
        lines.append(f"trimtab,model={model} {','.join(fields)}{time}\n")
    return "".join(lines)


def as_pi_streamsets(predictions: Sequence[Prediction], web_id: str, status_web_id: str) -> list[dict[str, Any]]:
    """The body of PI Web API's `POST streamsets/recorded`: one stream for the value and one for its status."""
    values = [
        {
            "Timestamp": item["timestamp"],
            "Value": "No Data" if item["value"] is None else item["value"],
            "Good": item["value"] is not None,
            "Questionable": item["status"] in _DOUBTFUL,
        }
        for item in predictions
    ]
    statuses = [{"Timestamp": item["timestamp"], "Value": item["status"], "Good": True} for item in predictions]
    return [{"WebId": web_id, "Items": values}, {"WebId": status_web_id, "Items": statuses}]
