"""JSON of a gateway's own shape. It is flattened to a table, whose columns are then understood as a file's are."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from trimtab.base.errors import LimitError
from trimtab_service.ingest import limits, names
from trimtab_service.ingest.columns import as_text
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.sheets import Body, Sheet
from trimtab_service.ingest.layout.times.json_keys import is_time

_Record = dict[str, Any]
_DEEPEST = 8
# Even an empty object takes as much room and work as this.
_CELLS_AN_OBJECT = 20
_VALUE = (*names.VALUE, "v")
_HOLDER = re.compile("value|data|point|sample|reading|item|history|event|payload", re.IGNORECASE)


def is_nested(item: Any) -> bool:
    return isinstance(item, dict) and any(isinstance(value, dict) or _is_records(value) for value in item.values())


def as_body(columns: Mapping[str, Sequence[Any]]) -> Body:
    limits.check(len(columns), limits.MAX_COLUMNS, "columns", "Send only the tags that the model needs.")
    text = {str(at): as_text([key, *cells]) for at, (key, cells) in enumerate(columns.items())}
    sheet = Sheet(pl.DataFrame(text), is_json=True, has_keys=True)
    return Body(
        sheet, 0, list(map(names.tidy, columns)), sheet.cells.slice(1).get_columns(), np.arange(1, sheet.cells.height)
    )


def flattened(document: Any, context: Context) -> Body | None:
    """A row for each innermost object, with the fields of those around it. None if there is nothing to make one of."""
    records: list[_Record] = []
    keys: dict[str, None] = {}
    for record in _records(document if isinstance(document, list) else [document], {}, 0, context):
        records.append(record)
        keys.update(dict.fromkeys(record))
        limits.check_table(len(records), max(len(keys) - 2, 0))
        context.check_cells(len(records) * max(len(keys), _CELLS_AN_OBJECT))
    return as_body({key: [record.get(key) for record in records] for key in keys}) if keys else None


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and (isinstance(value[0], dict) or _from_pair(value[0]) is not None)


def _from_pair(item: Any) -> _Record | None:
    """A time and a value as a list of two, in either order."""
    if not isinstance(item, list) or len(item) != 2:
        return None
    time, value = item if is_time("t", item[0]) else item[::-1]
    return {"timestamp": time, "value": value} if is_time("t", time) else None


def _check_depth(depth: int) -> None:
    if depth > _DEEPEST:
        raise LimitError(f"The JSON has readings more than {_DEEPEST} levels deep. Flatten it.")


def _records(items: list[Any], outer: _Record, depth: int, context: Context) -> Iterator[_Record]:
    for item in items:
        node = item if isinstance(item, dict) else _from_pair(item)
        if node is None:
            context.warn("bad_item", "Entries that are not JSON objects were left out.")
            continue
        fields, groups = _parts(node, depth)
        record = _within(outer, fields)
        groups = _without_notes(groups, node, depth, context) if len(groups) > 1 else groups
        if not groups:
            yield record
        for name, inner in groups.items():
            is_tag = _is_keyed_by_tag(inner[0]) and (
                len(groups) > 1 or not (_names_tag(record) or _HOLDER.search(name))
            )
            yield from _records(inner, _within(record, {"tag": name}) if is_tag else record, depth + 1, context)


def _without_notes(groups: dict[str, list[Any]], node: _Record, depth: int, context: Context) -> dict[str, list[Any]]:
    """Beside lists of readings with times, a list without any describes the query or the site."""
    timed = {name: items for name, items in groups.items() if _is_timed(items[0], depth)}
    if not timed or _has_time(node):
        return groups
    notes = [name for name in groups if name not in timed]
    context.warn("bad_item", f"Left out for having no times: {names.listed(notes)}.", len(notes))
    return timed


def _is_timed(item: Any, depth: int) -> bool:
    if not isinstance(item, dict):
        return True
    fields, groups = _parts(item, depth + 1)
    return _has_time(fields) or any(_is_timed(items[0], depth + 1) for items in groups.values())


def _has_time(fields: _Record) -> bool:
    return any(is_time(key, value) for key, value in fields.items() if names.keyword(key) not in _VALUE)


def _is_keyed_by_tag(first: Any) -> bool:
    """`{"TI104": [{"t": ..., "v": ...}]}` names its tag by the key, and `{"values": [{"id": ...}]}` inside."""
    return not isinstance(first, dict) or (_has_value(first) and not _names_tag(first))


def _parts(node: _Record, depth: int) -> tuple[_Record, dict[str, list[Any]]]:
    """An object's plain fields, those of the objects inside it included, and its lists of readings."""
    _check_depth(depth)
    fields = {key: value for key, value in node.items() if not isinstance(value, dict | list)}
    groups = {key: value for key, value in node.items() if _is_records(value)}
    if "datapoints" in groups and "target" in fields:
        fields["tag"] = fields.pop("target")  # Graphite's word for a series.
    parts = {}
    for key, value in node.items():
        if not isinstance(value, dict):
            continue
        if names.keyword(key) in names.QUALITY:
            fields[key] = next(iter(value.values()), None)
        elif _has_value(value) and names.keyword(key) not in _VALUE:
            groups[key] = [value]
        else:
            parts[key] = _parts(value, depth + 1)
    # An inner object's name is kept only where it takes that to tell fields apart.
    every = [*fields, *groups, *(key for own, lists in parts.values() for key in (*own, *lists))]
    is_shared = len(set(every)) < len(every)
    for name, (own, lists) in parts.items():
        prefix = f"{name}." * is_shared
        fields |= {prefix + key: value for key, value in own.items()}
        groups |= {prefix + key: items for key, items in lists.items()}
    return fields, groups


def _has_value(item: _Record) -> bool:
    return any(names.keyword(key) in _VALUE for key in item)


def _names_tag(item: _Record) -> bool:
    return any(
        names.keyword(key) in (*names.TAG, *names.WEAK_TAG) and isinstance(value, str | int)
        for key, value in item.items()
    )


def _within(outer: _Record, fields: _Record) -> _Record:
    """A reading's own time replaces that of its message, and its name goes beside that of its device."""
    outer_times = [key for key, value in outer.items() if is_time(key, value)]
    own_time = next((key for key, value in fields.items() if is_time(key, value)), None) if outer_times else None
    kept = {
        f"outer {key}" if key in fields else key: value
        for key, value in outer.items()
        if own_time is None or key not in outer_times
    }
    if own_time is None:
        return kept | fields
    # Under one name, because only some readings of a message may have a time of their own.
    return kept | {outer_times[0] if key == own_time else key: value for key, value in fields.items()}
