"""Rollups: sums over spans of several widths, so that a year's chart costs what an hour's does."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from trimtab.base.adapter import Note
from trimtab.base.readings import Label, class_key
from trimtab.base.rows import DOUBTFUL, Predictions, Status
from trimtab.labels.scores import Scored, Tally, figures, merged, tally
from trimtab_service.storage.records import StoredLabel
from trimtab_service.times import MINUTE

ROWS, LABELS = "rows", "labels"
WINDOWS = {"recent": 100, "latest": 20}
"""How many of the newest scored labels each figure covers."""
_FAN_OUT, _LEVELS = 8, 6

Buckets = dict[int, Tally]


def widths(timestamped: bool | None) -> list[int]:
    """From 16 minutes, or 16 rows, upwards."""
    return [16 * (MINUTE if timestamped else 1) * _FAN_OUT**level for level in range(_LEVELS)]


def place_of(note: Note) -> int:
    return int(note["row"] if note.get("time") is None else note["time"])


def accuracy(total: Tally, newest: Sequence[Scored], regression: bool) -> Tally:
    windows = {name: figures(tally(newest[:size], regression), regression) for name, size in WINDOWS.items()}
    return figures(total, regression) | windows


def coarser(buckets: Buckets, width: int) -> Buckets:
    groups: dict[int, list[Tally]] = defaultdict(list)
    for start in sorted(buckets):
        groups[start // width * width].append(buckets[start])
    return {start: merged(group) for start, group in groups.items()}


def prediction_sums(predictions: Predictions, width: int) -> Iterable[tuple[int, Tally]]:
    starts = predictions.places // width * width
    cuts = [0, *(np.flatnonzero(np.diff(starts)) + 1).tolist(), len(predictions)]
    values, status = predictions.value.tolist(), predictions.status.tolist()
    lower, upper = (side.tolist() for side in predictions.bounds)
    risks = [] if predictions.off_spec is None else predictions.off_spec.tolist()
    for first, end in pairwise(cuts):
        given, statuses = _known(values[first:end]), status[first:end]
        sums: Tally = {"rows": end - first, "answered": len(given), "stopped": statuses.count(Status.NOT_RUNNING)}
        if doubtful := sum(each in DOUBTFUL for each in statuses):
            sums["doubtful"] = doubtful
        if given and predictions.classes:
            sums["classes"] = dict(Counter(class_key(predictions.classes[int(value)]) for value in given))
            sums["label_free"] = len(given) if predictions.source != "supervised" else 0
        elif given:
            sums |= {"total": sum(given), "min": min(given), "max": max(given)}
            if lowest := _known(lower[first:end]):
                sums |= {"min_lower": min(lowest), "max_upper": max(_known(upper[first:end]))}
            if known_risks := _known(risks[first:end]):
                sums["max_off_spec"] = max(known_risks)
        yield int(starts[first]), sums


def _known(values: list[float]) -> list[float]:
    return [value for value in values if value == value]


def note_sums(note: Note) -> Tally:
    if note["kind"] == "adaptation":
        overruled = bool(note.get("correction") and note["correction"]["overruled"])
        return {"mechanisms": {str(note["mechanism"]): 1}, "corrections": int(overruled)}
    if note["kind"] == "inputs":
        worst = max((tag["score"] for tag in note["tags"]), default=0.0)
        return {"max_t2": note["t2"], "max_spe": note["spe"], "max_tag": worst}
    return {"max_kl": note["kl_joint"]} if note["kind"] == "drift" else {}


def label_sums(labels: Sequence[StoredLabel], regression: bool) -> Tally:
    scored = tally((Scored(x.value, *x.issued) for x in labels if x.issued and x.value is not None), regression)
    return label_spread([label.value for label in labels], regression) | scored


def label_spread(labels: Sequence[Label | None], regression: bool) -> Tally:
    if not (values := [value for value in labels if value is not None]):
        return {}
    if regression:
        return {"labels": len(values), "min": min(map(float, values)), "max": max(map(float, values))}
    return {"labels": len(values), "classes": dict(Counter(map(class_key, values)))}
