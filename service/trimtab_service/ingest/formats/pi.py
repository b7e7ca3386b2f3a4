"""The replies of PI Web API's `streamsets`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.errors import InputError
from trimtab.base.readings import Events
from trimtab_service.ingest.columns import nth_row
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.formats.pi_summaries import at_period_ends, is_summary
from trimtab_service.ingest.formats.replies import Reply
from trimtab_service.ingest.names import listed, shown
from trimtab_service.ingest.times.dates import NONE, iso_text
from trimtab_service.ingest.times.reading import read_clocks

_DEFAULT_MAX_COUNT = 1_000
_Item = dict[str, Any]


def read_pi(body: dict[str, Any], context: Context) -> Events:
    reply = Reply(context, "flag", "doubt")
    streams = _streams(body, reply)
    for name, items in streams:
        for tag, item in _values(name, items, context):
            reply.complain(tag, item.get("Errors"))
            value, good = item.get("Value"), item.get("Good")
            if isinstance(value, dict) and (value.get("IsSystem") or good is False):
                # The number of a system state is a fault code, which would pass for a reading.
                good, value = f"Bad ({value.get('Name')})", None
            elif isinstance(value, dict):
                is_class = context.task == "classification" and context.tag(tag) == context.target
                value = value.get("Name" if is_class or context.tag(tag) in context.categories else "Value")
            reply.add(tag, item.get("Timestamp"), value, good, item.get("Questionable"))
    return _where_whole(reply.events(), streams, context)


def _streams(body: dict[str, Any], reply: Reply) -> list[tuple[str, list[_Item]]]:
    """Each tag's name and items."""
    streams = reply.objects(body.get("Items"))
    for part in (body, *streams):
        _refuse_broken_off(part.get("WebException"))
    if "Name" in body or "Path" in body:
        streams = [body]
    elif any("Timestamp" in stream for stream in streams):
        raise InputError("This PI Web API reply does not name its tag. Ask `streamsets` for it, not `streams`.")
    else:
        reply.complain(None, body.get("Errors"))
    # Attributes of different elements can share a name.
    paths = {(str(_text(stream, "Name")), _text(stream, "Path")) for stream in streams}
    shared = Counter(name for name, _ in paths)
    found = []
    for stream in streams:
        name, path = _text(stream, "Name"), _text(stream, "Path")
        if path and (shared[str(name)] > 1 or reply.context.knows(path)):
            name = path
        name = name or (path or "").rpartition("\\")[2]
        reply.complain(name, stream.get("Errors"))
        items = reply.objects(stream.get("Items", stream.get("Value")))
        for item in items[-1:]:
            _refuse_broken_off(item.get("WebException"))
        found.append((name, items))
    return found


def _refuse_broken_off(exception: Any) -> None:
    """PI has sent its status 200 by the time it fails, so only the body tells."""
    if exception:
        errors = exception.get("Errors") if isinstance(exception, dict) else exception
        cause = f": {shown(errors[0] if isinstance(errors, list) else errors)}" if errors else ""
        raise InputError(f"PI Web API broke this reply off with a `WebException`{cause}. Ask PI again.")


def _text(item: _Item, key: str) -> str | None:
    value = item.get(key)
    return value if isinstance(value, str) else None


def _values(name: str, items: list[_Item], context: Context) -> Iterator[tuple[str, _Item]]:
    """A summary holds its value one level down. Several kinds of summary make several tags."""
    summaries: dict[str | None, list[_Item]] = {}
    for item in items:
        if is_summary(item):
            summaries.setdefault(_text(item, "Type"), []).append(item["Value"])
        else:
            yield name, item
    for kind, values in at_period_ends(summaries, context).items():
        for value in values:
            yield (f"{name}.{kind}" if len(summaries.keys() - {None}) > 1 else name), value


def _where_whole(events: Events, streams: list[tuple[str, list[_Item]]], context: Context) -> Events:
    """The span in which no tag was cut at `maxCount`. Beyond it, that tag's last value would pass for its present one.

    PI does not mark the cut. It shows as the longest tag having a round count, and stopping before the others.
    """
    most = max((len(items) for _, items in streams), default=0)
    longest = [(name, items) for name, items in streams if len(items) == most]
    is_round = most >= 10 and (most % 10 == 0 or most.bit_count() == 1)
    every = np.concatenate([np.array([time for time, _ in events.targets], np.int64), *events.times])
    if not is_round or not len(every):
        return events
    first, last = int(every.min()), int(every.max())
    start, end, cut = first, last, []
    for name, items in longest:
        times = _times(items, context)
        if len(times) < 2:
            continue
        is_forward = times[0] <= times[-1]
        silence = last - times[-1] if is_forward else times[-1] - first
        if most == _DEFAULT_MAX_COUNT or silence > 3 * np.abs(np.diff(times)).max():
            cut.append(name)
            start, end = (start, min(end, int(times[-1]))) if is_forward else (max(start, int(times[-1])), end)
    if not cut:
        return events
    rest = f"after {iso_text(end)}" if start == first else f"before {iso_text(start)}"
    message = f"PI seems to have stopped {listed(cut, 3)} at a `maxCount` of {most:,}, so nothing {rest} was taken."
    context.warn("partial_reply", f"{message} Ask again for the rest, or raise `maxCount`.")
    kept = [(times >= start) & (times <= end) for times in events.times]
    return replace(
        events,
        times=tuple(times[rows] for times, rows in zip(events.times, kept, strict=True)),
        values=tuple(values[rows] for values, rows in zip(events.values, kept, strict=True)),
        targets=[(time, label) for time, label in events.targets if start <= time <= end],
    )


def _times(items: list[_Item], context: Context) -> Ints:
    times = read_clocks([item.get("Timestamp") for item in items], context.muted(), nth_row).utc(context.muted(), None)
    return times[np.not_equal(times, NONE)]
