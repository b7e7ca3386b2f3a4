"""How bytes are read and put into rows. These settings belong to a feed."""

import codecs
import re
import zoneinfo
from datetime import UTC, datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from trimtab.base.config.base import Duration, Name, Names, Section, did_you_mean, micros
from trimtab.base.limits import MAX_TAGS


def _check_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        hint = did_you_mean(name, zoneinfo.available_timezones())
        raise ValueError(f"{name!r} is not an IANA zone such as Europe/Amsterdam.{hint}") from None
    return name


def _check_encoding(name: str) -> str:
    try:
        codecs.lookup(name)
        b"    ".decode(name, "replace")
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not a text encoding such as utf-8 or cp1250") from None
    return name


def _check_time_format(pattern: str) -> str:
    moment = datetime(2025, 3, 14, 17, 45, tzinfo=UTC)
    try:
        is_whole = datetime.strptime(moment.strftime(pattern), pattern).date() == moment.date()
    except (ValueError, re.error):
        is_whole = False
    if not is_whole:
        raise ValueError(f"{pattern!r} is not a pattern with a year, a month and a day, such as %y/%m/%d %H:%M:%S")
    return pattern


QualityScheme = Literal["opc-da", "opc-ua", "aveva", "ip21", "ignition", "ignition-sql"]


def _check_quality(given: object) -> object:
    """One complaint, where the union would give one for each of its members."""
    schemes = get_args(QualityScheme)
    is_list = isinstance(given, list | tuple) and given and all(isinstance(code, str | int | float) for code in given)
    if given is not None and not is_list and given not in schemes:
        raise ValueError(f"give one of {', '.join(schemes)}, or a list of the values that mean good, such as [1]")
    return given


_GoodValues = Annotated[tuple[bool | int | float | Annotated[str, Field(max_length=256)], ...], Field(max_length=256)]


class LongColumns(Section):
    """The columns or JSON keys of a table with a row for each reading, where they are not found."""

    tag: Name | None = None
    value: Name | None = None
    quality: Name | Literal[False] | None = None
    """False says that no column is one."""
    source: Name | None = None
    """A second key, such as the pump that a reading comes from. Tags are then named SOURCE.TAG."""


class ReadingConfig(Section):
    """How readings are read and put into rows."""

    timezone: Annotated[Name, AfterValidator(_check_zone)] | None = None
    """The IANA zone of times that state none. Without it, all times must state a zone, or none may."""
    day_first: bool | None = None
    """Whether 04/03/2025 is 4 March. Needed only where the data leaves it open."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where the data leaves it open, as in 1,234."""
    encoding: Annotated[Name, AfterValidator(_check_encoding)] | None = None
    """The text encoding, if not UTF-8, UTF-16 or Windows-1252."""
    time_column: Name | Literal[False] | None = None
    """The column that holds the time, if it is not found; false takes the rows in order, without times."""
    time_format: Annotated[Name, AfterValidator(_check_time_format)] | None = None
    """How times are spelled, as a strptime pattern such as %y/%m/%d %H:%M. Needed only where they are not found."""
    header_row: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """The number of the line that holds the column names, counted from 1, if it is not found."""
    columns: LongColumns = LongColumns()
    quality: Annotated[QualityScheme | _GoodValues | None, BeforeValidator(_check_quality)] = None
    """What quality codes mean: a product's scheme, or a list of the values that mean good."""
    summary_time: Literal["start", "end"] | None = None
    """Where in its period a PI summary is stamped. By default the start, as in PI, and it is moved to the end."""
    missing: Annotated[tuple[float, ...], Field(max_length=100)] = ()
    """Numbers that stand for no reading, such as -9999."""
    aliases: Annotated[dict[Name, Name], Field(max_length=MAX_TAGS)] = {}
    """The tag that each name stands for, where a source has renamed it: {NAME AS SENT: TAG}."""
    categories: Names = ()
    """Tags whose values are text or codes, such as a grade, and not amounts."""
    interval: Duration | None = None
    """The spacing of rows. Without it, rows are taken as they come."""
    max_hold: Duration | None = None
    """How long a reading stands on the grid without a newer one. By default 8h, or two intervals if longer."""
    lateness: Duration | None = None
    """How long, in data time, a row waits for a silent tag. By default, two intervals."""

    @model_validator(mode="after")
    def _check_interval(self) -> Self:
        if self.interval is not None and micros(self.interval) < 1000:
            raise ValueError("`interval` must be at least 1ms")
        return self

    @model_validator(mode="after")
    def _check_aliases(self) -> Self:
        if len({name.casefold() for name in self.aliases}) < len(self.aliases):
            raise ValueError("`aliases` has a name twice, letter case aside")
        return self


class LabColumns(Section):
    """Column names in a lab file, where they are not the usual ones."""

    sample_id: Name | None = None
    sample_point: Name | None = None
    analysis: Name | None = None
    sampled_at: Name | None = None
    result_at: Name | None = None
    value: Name | None = None
    status: Name | None = None
    qualifier: Name | None = None
    """The column that holds `<`, `>` or a mark for a result below the detection limit."""
