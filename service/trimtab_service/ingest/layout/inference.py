"""What each column of a table is for. Settings come first, then what the feed remembers, then what the table shows."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cache

from trimtab.base.arrays import Floats, Ints
from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout import behaviour, refusals
from trimtab_service.ingest.layout.column_names import check_names
from trimtab_service.ingest.layout.flags import long_flags
from trimtab_service.ingest.layout.long import LongColumns, long_columns
from trimtab_service.ingest.layout.roles import Roles, keep_roles, recall_roles
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.layout.times.columns import (
    TimeColumn,
    main_time,
    refuse_rival_times,
    taken_by,
    time_columns,
    zone_of,
)
from trimtab_service.ingest.layout.wide import Channel, channels
from trimtab_service.ingest.values.quality import Flags

_FEWEST_ROWS_TO_PROVE = 4


@dataclass(frozen=True, kw_only=True)
class LongLayout:
    """A row for each reading."""

    columns: LongColumns
    time: TimeColumn
    flags: dict[int, Flags]
    zone: tzinfo | None


@dataclass(frozen=True, kw_only=True)
class WideLayout:
    """A column for each tag."""

    channels: list[Channel]
    source: int | None
    """The column that says whose readings each row holds."""
    zone: tzinfo | None


def infer_layout(body: Body, context: Context) -> LongLayout | WideLayout:
    known = recall_roles(body.names, context)
    refusals.refuse_second_table(body)
    if context.input.time_column is not False:
        refusals.refuse_day_headings(body)
    times = [replace(time, is_main=time.position == known.time) for time in time_columns(body, context)]
    if not times and context.input.time_column is None:
        refusals.refuse_sideways(body)
    zone = zone_of(body, main_time(body, times), context) if times else None
    long = _fuller(body, long_columns(body, times, context), known)
    layout: LongLayout | WideLayout
    if long and not (long.is_source and times):
        body.check_width()
        flags = _flags(body, long, times, known, context)
        layout = LongLayout(columns=long, time=main_time(body, times), flags=flags, zone=zone)
        used = {layout.time.position}
    else:
        source = long.keys[0] if long else None
        found = channels(body, times, context, source, known.qualities)
        check_names([channel.name for channel in found], len(body.lines), context, in_file=not body.sheet.has_keys)
        layout = WideLayout(channels=found, source=source, zone=zone)
        flags = {column: each for channel in found for column, each in channel.flags.items()}
        used = {channel.time.position for channel in found if channel.time}
    has_spare_times = len(times) > len(used) == 1
    if has_spare_times:
        refuse_rival_times(body, times, context)
    if len(body.lines) >= _FEWEST_ROWS_TO_PROVE:
        schemes = {column: each.scheme for column, each in flags.items() if body.holds(column) != "blank"}
        roles = Roles(time=used.pop() if has_spare_times else None, qualities=known.qualities | schemes)
        keep_roles(body.names, replace(roles, **vars(long)) if long else roles, context)
    return layout


def _fuller(body: Body, shown: LongColumns | None, known: Roles) -> LongColumns | None:
    """A delivery with one pump in it does not show that the pump is part of each tag's name."""
    if not known.keys or (shown and len(shown.keys) > len(known.keys)):
        return shown
    if shown and shown.keys == known.keys and shown.values and known.values:
        is_empty = all(body.holds(column) == "blank" for column in known.values)
        if is_empty or set(known.values) < set(shown.values):
            return replace(shown, values=list(dict.fromkeys([*known.values, *shown.values])))
    return LongColumns(known.keys, known.values, known.is_source)


def _flags(body: Body, long: LongColumns, times: list[TimeColumn], known: Roles, context: Context) -> dict[int, Flags]:
    if not times:
        message = "The table has a row for each reading, but no time column. Set `input.time_column`."
        raise InputError(message, setting="input.time_column")
    if not long.values:
        raise InputError(
            f"Rows that share a time differ in {names.listed(body.names[c] for c in long.keys)}. If that names their "
            "tag, set `input.columns.value` to the column that holds the readings. If it names a source with a column "
            "for each tag, set `input.columns.source`.",
            setting="input.columns.value",
        )

    @cache
    def judged() -> tuple[Ints, Floats]:
        return behaviour.codes_of(long.tags_in(body)), behaviour.amounts(long.values_in(body))

    used = {*long.keys, *long.values, *taken_by(times), *known.qualities}
    spare = [c for c, name in enumerate(body.names) if name and c not in used]
    flags = {column: Flags.of(body.columns[column], scheme) for column, scheme in known.qualities.items()}
    return long_flags(body, spare, judged, main_time(body, times).cells, context, flags)
