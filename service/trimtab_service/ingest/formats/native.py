"""Trimtab's own JSON: `rows` of objects, or `columns` and `data`. This is the service's hot path."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.errors import InputError
from trimtab.base.readings import Readings
from trimtab_service.ingest import limits, names
from trimtab_service.ingest.columns import nth_row
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.formats.native_keys import Keys, keys_of
from trimtab_service.ingest.formats.records import as_body
from trimtab_service.ingest.layout.column_names import check_names
from trimtab_service.ingest.layout.flags import ABOUT_QUALITY
from trimtab_service.ingest.layout.long import long_columns
from trimtab_service.ingest.layout.roles import recall_roles
from trimtab_service.ingest.layout.times.columns import time_columns
from trimtab_service.ingest.results import read_targets
from trimtab_service.ingest.tables.aliases import merge_targets
from trimtab_service.ingest.tables.events import Log, read_events
from trimtab_service.ingest.tables.readings import make_table, read_body
from trimtab_service.ingest.times.dates import NONE
from trimtab_service.ingest.times.reading import plain_times, read_clocks
from trimtab_service.ingest.values.categories import coded
from trimtab_service.ingest.values.cells import LEFT_OUT, json_cells
from trimtab_service.ingest.values.quality import SCHEME_OF_COLUMN, Flags
from trimtab_service.ingest.values.units import bare_numbers, is_quantity


def require_list(value: Any, key: str, kind: type, example: str) -> list[Any]:
    """A list that is not empty, and all of one JSON type."""
    if not isinstance(value, list):
        raise InputError(f"`{key}` must be a list, such as [{example}].")
    if not value:
        raise InputError(f"`{key}` is empty. Send at least one, such as [{example}].")
    if set(map(type, value)) != {kind}:
        index = next(index for index, item in enumerate(value) if type(item) is not kind)
        raise InputError(f"Item {index + 1} of `{key}` is {names.shown(value[index])}, and must be like {example}.")
    return value


def read_rows(rows: Any, context: Context) -> Readings:
    rows = require_list(rows, "rows", dict, '{"timestamp": "2025-03-04T05:00:00Z", "TI104": 148.2}')
    keys = tuple(rows[0])
    limits.check_table(len(rows), max(len(keys) - 2, 0))
    if len(rows) == 1:
        return _read(keys, list(rows[0].values()), 1, context)
    if sum(map(len, rows)) == len(keys) * len(rows) and list(chain.from_iterable(rows)) == list(keys) * len(rows):
        return _read(keys, list(chain.from_iterable(map(dict.values, rows))), len(rows), context)
    # Rows differ in their keys, in the order of them, or in their letter case.
    spellings = dict.fromkeys(chain.from_iterable(rows))
    limits.check_tags(len(spellings) // 4)
    tags = {key: context.spelled(key) for key in spellings}
    position = {tag: column for column, tag in enumerate(dict.fromkeys(tags.values()))}
    limits.check_table(len(rows), max(len(position) - 2, 0))
    context.check_cells(len(rows) * len(position))
    cells: list[Any] = [LEFT_OUT] * (len(rows) * len(position))
    for index, row in enumerate(rows):
        if len(tags) > len(position):
            check_names([tags[key] for key in row] or [""], 1, context)
        for key, value in row.items():
            cells[index * len(position) + position[tags[key]]] = value
    return _read(tuple(position), cells, len(rows), context)


def read_columns(columns: Any, data: Any, context: Context) -> Readings:
    columns = require_list(columns, "columns", str, '"TI104"')
    data = require_list(data, "data", list, "[148.2, 241.5]")
    limits.check_table(len(data), max(len(columns) - 2, 0))
    if set(map(len, data)) != {len(columns)}:
        index = next(index for index, row in enumerate(data) if len(row) != len(columns))
        raise InputError(
            f"Row {index + 1} of `data` has {len(data[index])} values, but `columns` has {len(columns)} names. "
            "Send null for a missing value."
        )
    cells: list[Any] = []
    for row in data:
        cells += row
    return _read(tuple(columns), cells, len(data), context)


def _read(sent: tuple[str, ...], cells: list[Any], rows: int, context: Context) -> Readings:
    """`cells` holds the rows one after another."""
    keys, width = keys_of(sent, context), len(sent)
    time = keys.time_keys.position(cells, may_guess=not context.memory.untimed)
    if (keys.may_be_long or keys.is_declared_long) and (events := _as_long(keys, cells, time, context)):
        return events
    tags = keys.tags(time)
    limits.check_table(rows, len(tags.inputs))

    def pop(column: int) -> list[Any]:
        nonlocal width
        taken = cells[column::width]
        del cells[column::width]
        width -= 1
        return _spoken(taken)

    stamps = None if time is None else pop(time)
    labels = list(map(pop, tags.target_at))[::-1]
    for column in tags.category_at:
        cells[column::width] = [coded(cell, context) for cell in cells[column::width]]
    times = None if stamps is None or context.input.time_column is False else plain_times(stamps, context)
    kept: Sequence[int] = range(rows)
    if times is None and stamps is not None and context.input.time_column is not False:
        times = _times(stamps, context)
        if times is not None and times.min() == NONE:
            kept = np.flatnonzero(times != NONE).tolist()
            times, labels = times[kept], [[column[row] for row in kept] for column in labels]
            cells = [cell for row in kept for cell in cells[row * width : (row + 1) * width]]
    targets = None
    if labels:
        read = [read_targets(each, context, lambda index: nth_row(kept[index])) for each in labels]
        targets = merge_targets(read, context)
    decoded = json_cells(cells, context, lambda index: nth_row(kept[index // width]))
    if decoded.texts and any(map(is_quantity, decoded.texts)):
        for column in np.unique(np.concatenate([*chain.from_iterable(decoded.texts.values())]) % width).tolist():
            cells[column::width] = bare_numbers(cells[column::width])
        decoded = json_cells(cells, context, lambda index: nth_row(kept[index // width]))
    return make_table(tags.inputs, decoded, len(kept), times, targets, context)


def _spoken(cells: list[Any]) -> list[Any]:
    return [None if cell is LEFT_OUT else cell for cell in cells] if LEFT_OUT in cells else cells


def _times(stamps: list[Any], context: Context) -> Ints | None:
    if stamps.count(None) == len(stamps):
        return None
    clocks = read_clocks(stamps, context, nth_row)
    if clocks.micros.min() == NONE:
        clocks.require_some()
        clocks.report(context)
    return clocks.utc(context, np.zeros(len(stamps), np.int64))


def _as_long(keys: Keys, cells: list[Any], time: int | None, context: Context) -> Readings | None:
    """Rows of tag, time and value, as a historian's SQL or a gateway gives them. None if they are not that."""
    width = len(keys.keys)
    has_text = any(type(cell) is str for column, cell in enumerate(cells[:width]) if column != time)
    is_repeated = time is not None and len(cells) > width and cells[time] in cells[time + width :: width]
    if not (has_text or is_repeated or keys.is_declared_long):
        return None
    columns = {key: _spoken(cells[column::width]) for column, key in enumerate(keys.keys)}
    names_quality = context.input.columns.quality is not None
    context = context if keys.is_declared_long else context.without("columns")
    known = recall_roles(list(columns), context)
    # The quick way would take a lone source, or a quality under another name, for a description of the tag.
    has_more = len(known.keys) > 1 or any(keys.keys[c].lower() != "quality" for c in known.qualities)
    may_be_plain = not (keys.is_declared_long or names_quality or has_more)
    if time is not None and may_be_plain and (log := _as_plain_log(columns, keys.keys[time], context)):
        return read_events(log, context)
    body = as_body(columns)
    times = time_columns(body, context.muted())
    is_long = keys.is_declared_long or known.keys or (times and long_columns(body, times, context.muted()))
    return read_body(body, context) if is_long else None


def _as_plain_log(columns: dict[str, list[Any]], time: str, context: Context) -> Log | None:
    """With the usual names, and other keys that only describe the tag, there is nothing to find out."""
    words = {"" if context.knows(key) else names.keyword(key): key for key in columns if key != time}
    tag, value = (next((words[word] for word in usual if word in words), None) for usual in (names.TAG, names.VALUE))
    if tag is None or value is None:
        return None
    qualities = {words[word]: SCHEME_OF_COLUMN.get(word) for word in words if word in ("quality", *SCHEME_OF_COLUMN)}
    others = columns.keys() - {time, tag, value, *qualities}
    if others and (
        None in columns[value] or not all(_describes(key, columns[key], columns[tag], context) for key in others)
    ):
        return None
    flags = [Flags(columns[key], scheme) for key, scheme in qualities.items()]
    return Log(columns[tag], columns[time], columns[value], flags, nth_row)


def _describes(key: str, cells: list[Any], tags: list[Any], context: Context) -> bool:
    """Whether a key is the same wherever the tag is, as a unit is, and is neither a quality nor a source."""
    word, pairs = names.keyword(key), set(zip(map(str, cells), map(str, tags), strict=True))
    if word in names.QUALITY or ABOUT_QUALITY.search(word) or len(pairs) > len({tag for _, tag in pairs}):
        return False
    return not any(context.knows(cell) or context.knows(f"{cell}.{tag}") for cell, tag in pairs)
