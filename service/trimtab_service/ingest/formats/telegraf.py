"""Telegraf's metrics, as JSON or as line protocol. Telegraf retries any refusal for ever, so little is refused."""

import re
from collections import defaultdict
from functools import cache
from itertools import pairwise
from typing import Any

import orjson
from line_protocol_parser import LineFormatError, parse_line

from trimtab.base.errors import InputError
from trimtab.base.readings import Events
from trimtab_service.ingest import limits
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import folded, listed
from trimtab_service.ingest.tables.events import Log, read_events
from trimtab_service.ingest.values.quality import Flags

_LINE = re.compile(rb"(?:[^\s\\]|\\.)++ ++(?:[^\s\\=,]|\\.)++=\S")
_NOT_A_NUMBER = re.compile(r"(?<=[^\\]=)([-+]?(?:nan|inf(?:inity)?))(?=,| \d+$|$)", re.IGNORECASE)
_NOT_A_SOURCE = ("host", "quality", "datatype")
_NAMING_TAGS = ("tag", "tagname", "name", "id", "path", "topic")

_Source = tuple[tuple[str, str], ...]


def is_line_protocol(text: bytes) -> bool:
    lines = [line.strip() for line in text[:100_000].split(b"\n", 200)[:200]]
    first = [line for line in lines if line and not line.startswith(b"#")][:5]
    return 2 * sum(bool(_LINE.match(line)) for line in first) > len(first)


def line_protocol_metrics(text: bytes, context: Context) -> list[dict[str, Any]]:
    limits.check(len(text), limits.MAX_LINE_PROTOCOL_BYTES, "bytes of line protocol")
    metrics = []
    complaint = ""
    for number, line in enumerate(re.finditer(r"[^\n]*\n?", text.decode()), 1):
        if stripped := line[0].strip():
            try:
                point = _parse(stripped)
            except LineFormatError as error:
                complaint = complaint or f"Broken lines were left out, first line {number}: {error}"
                context.warn("bad_line", complaint)
                continue
            if point is not None:
                fields = dict(reversed(point["fields"].items()))  # The parser gives them last first.
                metrics.append(point | {"name": point["measurement"], "timestamp": point["time"], "fields": fields})
    if metrics and all(metric["time"] is None for metric in metrics):
        raise InputError("The lines have no times. End each with its time since 1970, such as 1741064400000000000.")
    return metrics


def _parse(line: str) -> Any:
    try:
        return parse_line(line)
    except LineFormatError:
        # The protocol has no NaN, but scripts write it. As text it spoils one field and not the line.
        return parse_line(_NOT_A_NUMBER.sub(r'"\1"', line))


def read_metrics(metrics: list[Any], context: Context) -> Events:
    keys: list[tuple[str, _Source]] = []
    values: list[Any] = []
    times, qualities, origins = [], [], []
    sources: dict[_Source, _Source] = {}
    spellings: dict[_Source, _Source] = {}
    for number, metric in enumerate(metrics, 1):
        fields = metric.get("fields") if isinstance(metric, dict) else None
        if not isinstance(fields, dict):
            context.warn("bad_metric", "Metrics without `fields` were left out.")
            continue
        tags = metric["tags"] if isinstance(metric.get("tags"), dict) else {}
        about = {key.lower(): value for key, value in tags.items()}
        readings = {}
        for key, value in fields.items():
            if key.lower() in _NOT_A_SOURCE[1:] and not context.knows(key):
                about[key.lower()] = value
            else:
                readings[key] = value
        parts = {"": metric.get("name"), **dict(sorted(about.items()))}
        source = tuple((key, part) for key, part in parts.items() if key not in _NOT_A_SOURCE and isinstance(part, str))
        if source not in sources:
            sources[source] = spellings.setdefault(tuple((key, folded(part)) for key, part in source), source)
        source = sources[source]
        keys += [(key, source) for key in readings]
        values += readings.values()
        times += [metric.get("timestamp")] * len(readings)
        qualities += [about.get("quality")] * len(readings)
        origins += [number] * len(readings)
    names = _tag_names(keys, times, context)
    log = Log([names[key] for key in keys], times, values, [Flags(qualities)], lambda index: f"metric {origins[index]}")
    return read_events(log, context, must_have_times=False)


def _tag_names(keys: list[tuple[str, _Source]], times: list[Any], context: Context) -> dict[tuple[str, _Source], str]:
    """A field's name is its tag's, unless it is just `value`, or several sources have a field of that name."""
    names = {}
    sharing = defaultdict(list)
    for key in dict.fromkeys(keys):
        name, source = key
        parts = dict(source)
        if name.lower() == "value" and not context.knows(name):
            known = next((part for part in parts.values() if context.knows(part)), None)
            name = known or next((parts[tag] for tag in (*_NAMING_TAGS, "") if tag in parts), name)
        names[key] = next((full for part in parts.values() if context.knows(full := f"{part}.{name}")), name)
        sharing[name].append(key)

    @cache
    def sent() -> dict[tuple[str, _Source], list[str]]:
        found = defaultdict(list)
        for key, time in zip(keys, times, strict=True):
            found[key].append(str(time))
        return found

    for name, group in sharing.items():
        question = f"sources of {name}"
        kept = context.recall(question)
        unclaimed = [key for key in group if names[key] == name]
        if not unclaimed or (len(group) == 1 and kept is None):
            continue
        common = frozenset.intersection(*(frozenset(source) for _, source in group))
        differing = {part[0] for _, source in group for part in source if part not in common}
        telling = differing.union(orjson.loads(kept or "[]"))
        if differing and telling != set(orjson.loads(kept or "[]")) and _run_together([sent()[key] for key in group]):
            context.settle(question, orjson.dumps(sorted(telling)).decode())
        for key in unclaimed:
            names[key] = ".".join([*(part for tag, part in key[1] if tag in telling), name])
        if not all(context.knows(names[key]) for key in group):
            spelled = listed((names[key] for key in group), 3)
            message = f"One field comes from several sources, so it was read as {spelled}."
            cure = "List those in `features` or a shared feed's `tags`, or join them with `input.aliases`."
            context.warn("shared_field", f"{message} {cure}")
    return names


def _run_together(times: list[list[str]]) -> bool:
    """Whether sources report side by side. One stray or renamed metric must not rename a tag for good."""
    spans = sorted((min(own), max(own)) for own in times)
    return any(start <= end for (_, end), (start, _) in pairwise(spans))
