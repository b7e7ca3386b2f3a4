"""Which column of a lab file says when each sample was taken."""

import re

from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.layout.times.clock_columns import holds_dates_only, may_be_clock
from trimtab_service.ingest.layout.times.columns import TimeColumn, time_at, time_columns

_ABOUT_SAMPLING = re.compile(r"sampl|collect|taken|drawn|activitystart|probe|monster|muestr|pr[ée]l[èe]v")
_ABOUT_TESTS = re.compile(r"result|report|analy|test|receiv|approv|author|enter|durat|elaps|run|retent|resid|cure|set")


def sample_time(body: Body, times: list[TimeColumn], context: Context) -> TimeColumn:
    if context.input.time_column:
        return time_at(body, body.position(context.input.time_column, "input.time_column"), times, context)
    words = [body.keywords[time.position] for time in times]
    about = [
        at for at, word in enumerate(words) if _ABOUT_SAMPLING.search(word) and not re.search("receiv|eingang", word)
    ]
    named = about[0] if len(about) == 1 else names.find(words, names.TIME)
    if not times and (unreadable := time_columns(body, context)):
        return unreadable[0]
    if named is None and len(times) != 1:
        raise InputError(
            f"It is not clear which column says when each sample was taken: {names.listed(filter(None, body.names))}. "
            "Set `labels.columns.sampled_at`, or add a `row` column.",
            setting="labels.columns.sampled_at",
        )
    return times[named or 0]


def with_spare_clock(body: Body, time: TimeColumn, spare: list[int], context: Context) -> TimeColumn:
    """A sample that has only a date would count as taken at midnight, so any time of day in the file is its own."""
    if len(time.positions) > 1 or not holds_dates_only(body, time.position):
        return time
    clocks = [c for c in spare if may_be_clock(body, c, context) and not _ABOUT_TESTS.search(body.keywords[c])]
    clocks = [
        c
        for c in clocks
        if body.holds(c) != "number"
        or _ABOUT_SAMPLING.search(body.keywords[c])
        or any(re.fullmatch(r"0\d{3}", cell) for cell in body.sample(c, 40))
    ]
    clocks = [c for c in clocks if not re.search("id$|no$|code|num|batch|lot", body.keywords[c])]
    if len(clocks) > 1:
        message = f"Any of {names.listed(body.names[c] for c in clocks)} could be the time of day of the samples."
        raise InputError(
            f"{message} Set `labels.columns.sampled_at` to the right one.", setting="labels.columns.sampled_at"
        )
    return time_at(body, clocks[0], [time], context) if clocks else time
