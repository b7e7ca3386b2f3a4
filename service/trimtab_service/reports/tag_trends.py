"""Some tags of a model over a span: what was measured, and what the model used in its place."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.rows import Predictions, TagState, columns_by_name
from trimtab_service.core.log.lookup import find_model
from trimtab_service.core.log.spans import Span, places
from trimtab_service.core.service import Service
from trimtab_service.reports.columns import Columns
from trimtab_service.storage.rows import blocks, readings

MOST_TAGS = 6
_MOST_SEGMENTS, _POINTS = 48, 600
"""A longer span is drawn from evenly spaced samples of it."""


class TagTrend(TypedDict):
    tag: str
    points: Columns


class TagTrends(TypedDict):
    tags: list[TagTrend]


def tag_trends(service: Service, name: str, span: Span, tags: Sequence[str]) -> TagTrends:
    """Without `tags`, those that were replaced for more than a short gap."""
    with service.db.read() as connection:
        model, _, feed = find_model(connection, name)
        low, high = places(span, model) or (model.stats.first_place or 0, model.stats.last_place or 0)
        extents = sorted(blocks.SEGMENTS.extents(connection, model.id, low, high), key=lambda each: each.first_place)
        sealed = [each for each in extents if each.first_row < model.stats.open_from]
        spans = [(each.first_row, each.last_row) for each in sealed[:: len(sealed) // _MOST_SEGMENTS + 1]]
        spans += [(model.stats.open_from, model.stats.rows - 1)] if len(sealed) < len(extents) else []
        issued = [part for rows in spans for part, _ in blocks.issued(connection, model.id, *rows)]
        if not (chosen := tuple(tags or _replaced(issued, low, high))[:MOST_TAGS]) or not issued:
            return {"tags": []}
        tables = [readings.between(connection, feed, first, last + 1) for first, last in spans]
    measured = np.vstack([columns_by_name(table.values, table.tags, chosen) for table in tables])
    used, at = np.vstack([_used(part, chosen) for part in issued]), np.concatenate([part.places for part in issued])
    inside = np.flatnonzero((at >= low) & (at <= high))
    shown = inside[at[inside].argsort(kind="stable")][:: len(inside) // _POINTS + 1]
    axis = {"width": 0, "time": (at[shown] // (1000 if model.stats.timestamped else 1)).tolist()}
    lines = zip(chosen, measured[shown].T.tolist(), used[shown].T.tolist(), strict=True)
    return {"tags": [TagTrend(tag=tag, points=axis | {"measured": read, "used": given}) for tag, read, given in lines]}


def _replaced(issued: Sequence[Predictions], low: int, high: int) -> list[str]:
    rows = Counter[str]()
    for part in issued:
        if part.tag_states is not None:
            states = part.tag_states[(part.places >= low) & (part.places <= high)]
            counts = ((states > TagState.GAP) & (states <= TagState.SHIFTED)).sum(axis=0)
            rows += Counter(dict(zip(part.troubled_tags, counts.tolist(), strict=True)))
    return [tag for tag, _ in rows.most_common()]


def _used(issued: Predictions, tags: tuple[str, ...]) -> Floats:
    used = np.empty((len(issued), 0)) if issued.used is None else issued.used
    return columns_by_name(used, issued.troubled_tags, tags)
