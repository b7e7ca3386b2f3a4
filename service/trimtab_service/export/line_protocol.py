"""Predictions for InfluxDB and Telegraf."""

from collections.abc import Iterable
from datetime import datetime

from trimtab.base.readings import class_key
from trimtab_service.export.prediction import Prediction, as_one_text
from trimtab_service.times import micros_of


def as_line_protocol(predictions: Iterable[Prediction], model: str) -> str:
    """`model` needs no escaping: names hold no space, comma or equals sign."""
    return "".join(f"trimtab,model={model} {','.join(_fields(item))}{_time(item)}\n" for item in predictions)


def _fields(item: Prediction) -> list[str]:
    fields = [f"status={_quoted(item['status'])}", f"source={_quoted(item['source'])}"]
    fields += [f"row={item['row']}i", f"version={item['version']}i"]
    if "lower" in item:
        fields += [f"{name}={v!r}" for name in ("value", "lower", "upper") if (v := item.get(name)) is not None]
    elif item["value"] is not None and (shares := item.get("probabilities")):
        # A field keeps one type for good, so classes do not share `value` with the regressors.
        key = class_key(item["value"])
        fields += [f"class={_quoted(key)}", f"probability={shares[key]!r}"]
    if tag := item.get("tag"):
        fields.append(f"tag={_quoted(tag)}")
    if without := item.get("without"):
        fields.append(f"without={_quoted(as_one_text(without))}")
    if (risk := item.get("off_spec")) is not None:
        fields.append(f"off_spec={risk!r}")
    return fields


def _time(item: Prediction) -> str:
    return f" {micros_of(datetime.fromisoformat(item['timestamp'])) * 1000}" if item["timestamp"] else ""


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ").replace("\r", " ") + '"'
