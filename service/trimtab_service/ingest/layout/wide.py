"""A table with a column for each tag: which time and which quality belong to each."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout import flags
from trimtab_service.ingest.layout.column_names import tag_in, without_value
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.layout.times.columns import TimeColumn, taken_by
from trimtab_service.ingest.layout.times.of_tags import own_times
from trimtab_service.ingest.values.quality import Flags, Scheme

_JUDGE = (
    r"(?:data|opc|is)?[ _]?(?:quality|qual|status|sts|validity|valid|confidence|flags?|qc|qf|q|cd)"
    r"(?:[ _]?(?:code|flag))?"
)
_AFTER_TAG = re.compile(rf"(.*?)[ ._:/-]*[(\[]?({_JUDGE})[)\]]?[ ._]?\d*", re.IGNORECASE)
_BEFORE_TAG = re.compile(rf"({_JUDGE})[ ._:/(-]+(.+?)\)?", re.IGNORECASE)


@dataclass
class Channel:
    """One tag in a wide table."""

    name: str
    """As it was sent."""
    tag: str
    position: int
    time: TimeColumn | None
    flags: dict[int, Flags] = field(default_factory=dict)
    """By their column."""


@dataclass(frozen=True)
class _Judge:
    """A column that is named like a quality."""

    position: int
    word: str
    tag: str
    """The folded name of the tag that its own name holds, if it does."""


def channels(
    body: Body,
    times: list[TimeColumn],
    context: Context,
    source: int | None = None,
    qualities: dict[int, Scheme] | None = None,
) -> list[Channel]:
    """The tags of a wide table, each with its times and its quality. `qualities` are those that are known already."""
    known = {column: Flags.of(body.columns[column], scheme) for column, scheme in (qualities or {}).items()}
    taken = taken_by(times) | {source}
    used = [c for c, name in enumerate(body.names) if c not in taken and (name or body.holds(c) != "blank")]
    judges = _judges(body, used, known, context)
    values = _without_namesakes(body, sorted(set(used) - {judge.position for judge in judges}), context)
    own_time = own_times(body, values, times, context)
    is_paired = len({time.position for time in own_time.values() if time}) > 1
    found = []
    for column in values:
        name, time = body.names[column], own_time[column]
        if time and not context.knows(name):
            above = body.names[time.position]
            is_next = column in (min(time.positions) - 1, max(time.positions) + 1)
            # DataLink writes a tag's name above its times.
            names_tag = names.keyword(above) not in ("", *names.TIME) and (is_paired or not name)
            if body.keywords[column] in ("", *names.VALUE) and is_next and names_tag:
                name = tag_in(above)
            elif is_paired or judges:
                name = without_value(name)
        if name:
            found.append(Channel(context.spelled(name), context.tag(name), column, time))
        else:
            context.warn("unnamed_column", f"Column {column + 1} has no name, so it was left out.")
    body.check_width(max((channel.position + 1 for channel in found), default=0))
    for judge in judges:
        _attach(body, judge, found, known, context, alone=len(judges) == 1)
    return found


def _without_namesakes(body: Body, columns: list[int], context: Context) -> list[int]:
    """Columns of text are left out anyway, so it does not matter that two have one name."""
    counts = Counter(names.folded(body.names[c]) for c in columns if body.names[c])
    shared = [c for c in columns if counts[names.folded(body.names[c])] > 1 and body.keywords[c] not in names.VALUE]
    texts = [c for c in shared if body.holds(c) in ("text", "blank")]
    texts = [c for c in texts if context.tag(body.names[c]) not in (context.target, *context.categories)]
    message = f"Left out for holding text and no numbers: {names.listed(body.names[c] for c in texts)}."
    context.warn("text_column", message, len(texts))
    return [c for c in columns if c not in texts]


def _judges(body: Body, columns: list[int], known: dict[int, Flags], context: Context) -> list[_Judge]:
    declared = context.input.columns.quality
    if declared is False:
        return []
    if declared:
        name = body.names[body.position(declared, "input.columns.quality")]
        return [_Judge(c, body.keywords[c], "") for c in columns if body.names[c] == name]
    stems = {
        names.folded(stem): names.folded(without_value(name))
        for name in body.names
        for stem in (names.without_units(name), name, without_value(name))
    }
    named = []
    for column in (column for column in columns if not context.knows(body.names[column])):
        name = body.names[column][:300]
        if (match := _AFTER_TAG.fullmatch(name)) and (not match[1] or names.folded(match[1]) in stems):
            named.append(_Judge(column, names.keyword(match[2]), stems[names.folded(match[1])] if match[1] else ""))
        elif (match := _BEFORE_TAG.fullmatch(name)) and names.folded(match[2]) in stems:
            named.append(_Judge(column, names.keyword(match[1]), stems[names.folded(match[2])]))
    unattached = [judge.word for judge in named if not judge.tag]
    return [
        judge
        for judge in named
        if judge.position in known
        or _is_quality(body, judge, not judge.tag and unattached.count(judge.word) > 1, context)
    ]


def _is_quality(body: Body, judge: _Judge, is_repeated: bool, context: Context) -> bool:
    """`Quality` or `Pump status` may just as well be a tag or a class, so the cells or the settings must agree."""
    column, word, holds = judge.position, judge.word, body.holds(judge.position)
    cells = body.sample(column, 40)
    is_bound = bool(judge.tag) or is_repeated
    if holds == "blank":
        return is_bound or word == "sts"
    if holds != "number":
        is_marks = flags.is_short(list(set(cells))) and (
            is_bound or "valid" in word or body.blanks(column).mean() >= 0.5
        )
        return flags.holds_quality_words(body, column) or is_marks
    if word in ("q", "cd", "qc", "qf") and not judge.tag:
        return False  # A flow, cadmium, or a quality controller.
    has_same_name = body.keywords.count(body.keywords[column]) > 1
    if has_same_name or word == "opcquality" or (judge.tag and word == "quality"):
        return True
    if context.input.quality and (judge.tag or word == "quality"):
        return True
    is_plain = word in ("quality", "status", "q", "cd") or (word.startswith("flag") and not judge.tag)
    return flags.is_short(list(set(cells))) and (
        "192" in cells or not is_plain or (is_bound and _has_other_codes(cells, word, context))
    )


def _has_other_codes(cells: list[str], word: str, context: Context) -> bool:
    """A pump's status is 0 or 1. A status word has high bits."""
    return bool(context.input.quality) or (
        word != "cd" and any(len(cell) > 4 and cell.lower() != "false" for cell in cells)
    )


def _attach(
    body: Body, judge: _Judge, found: list[Channel], known: dict[int, Flags], context: Context, *, alone: bool
) -> None:
    if judge.tag:
        judged = [
            channel
            for channel in found
            if names.folded(without_value(body.names[channel.position])) == judge.tag
            or names.folded(channel.name) == judge.tag
        ]
    else:
        judged = found if alone else [channel for channel in found if channel.position < judge.position][-1:]
    if not judged:
        return

    def readings() -> tuple[Ints, Floats]:
        nearest = [channel for channel in judged if channel.position < judge.position] or judged
        return np.zeros(len(body.lines), np.int64), body.amounts(nearest[-1].position)

    if meaning := known.get(judge.position) or flags.meaning(body, judge.position, readings, context, judge.word):
        for channel in judged:
            channel.flags[judge.position] = meaning
    if not judge.tag and alone:
        context.found.quality_columns.append(body.names[judge.position])
