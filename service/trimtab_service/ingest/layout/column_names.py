"""The columns' names, from a header that may take more than one row."""

import re
from collections import Counter
from collections.abc import Sequence

from trimtab.base.errors import InputError
from trimtab_service.ingest import limits, names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.sheets import kind
from trimtab_service.ingest.values.units import UNIT

ROLES = frozenset((*names.TIME, *names.VALUE, *names.QUALITY))
"""Names that say what a column holds, and not of which tag."""
SUMMARY = re.compile(r"(grand|sub)?totals?|sum(me)?|average|avg|mean|median|min(imum)?|max(imum)?|count|std?dev|gesamt")
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{UNIT}|units?|-+", re.IGNORECASE)
_SUFFIX = re.compile(r"(.+?)[ ._:/-]+[(\[]?(time(?: ?stamp)?|date ?time|valuey?)[)\]]?", re.IGNORECASE)


def tag_in(name: str) -> str:
    """`FIC101 Time` as the tag."""
    match = _SUFFIX.fullmatch(name[:300])
    return match[1] if match else name


def without_value(name: str) -> str:
    return tag_in(name) if "value" in name[len(tag_in(name)) :].lower() else name


def is_unit(cell: str) -> bool:
    return bool(_UNIT_CELL.fullmatch(cell[:80]))


def check_names(tags: Sequence[str], rows: int, context: Context, *, in_file: bool = False) -> None:
    if not tags:
        raise InputError("The data names no tags. Give each column of readings its tag's name.")
    limits.check_table(rows, len(tags) - (context.target in tags))
    if len(set(tags)) < len(tags):
        twice = Counter(tags).most_common(1)[0][0]
        message = f"Two columns are named {names.shown(twice)}, letter case aside. Rename or remove one"
        if in_file:
            raise InputError(
                f"{message}, or set `input.header_row` if the names are on another line.", setting="input.header_row"
            )
        raise InputError(f"{message}.")


def column_names(head: list[list[str]], header: int, start: int) -> list[str]:
    """The header's cells. Where those do not tell the columns apart, a row beside it must: `TI310` over `Max`."""
    rows = [[_cell(cell) for cell in row] for row in head[:start]]
    found = _with_qualities(rows[header], rows[header + 1 :])
    kinds = [{kind(row[column]) for row in head[start:]} for column in range(len(found))]
    numeric = [c for c, each in enumerate(kinds) if "number" in each or (found[c] and each <= {"blank", "fault"})]
    numeric = [c for c in numeric if names.keyword(found[c]) not in ROLES and found[c] in ("", rows[header][c])]
    if _are_distinct(found, numeric):
        return found
    beside = [(header, row) for row in range(header + 1, start)] + [(header - 1, header)] * (header > 0)
    for upper, lower in sorted(beside, key=lambda pair: any(map(is_unit, rows[pair[1]]))):
        joined = _joined(rows[upper], rows[lower], numeric)
        has_parts = all(
            kind(rows[lower][c]) in ("text", "blank") and names.keyword(rows[lower][c]) not in ROLES for c in numeric
        )
        if has_parts and _are_distinct(joined, numeric) and not _is_paired(head[start], rows[upper], numeric):
            return [joined[c] if c in numeric else name for c, name in enumerate(found)]
    return found


def _cell(text: str) -> str:
    # pandas gives this name to a column that has none.
    return "" if re.fullmatch(r"Unnamed: \d+(_level_\d)?", text) else names.tidy(text)


def _with_qualities(header: list[str], below: list[list[str]]) -> list[str]:
    """A tag's name may span two columns, with `Value` and `Quality` on a row below."""
    found, tag = [], ""
    for column, name in enumerate(header):
        is_quality = any(names.keyword(row[column]) in ("quality", "status") for row in below)
        found.append(f"{tag} quality" if tag and is_quality and name in ("", tag) else name)
        tag = name or tag
    return found


def _are_distinct(found: list[str], columns: list[int]) -> bool:
    return len({found[column].casefold() for column in columns} - {""}) == len(columns)


def _joined(upper: list[str], lower: list[str], columns: list[int]) -> list[str]:
    """A cell that was merged over several columns stands only in the first."""
    joined, group = list(upper), ""
    for column in range(min(columns), len(upper)):
        group = upper[column] or (group if lower[column] else "")
        joined[column] = f"{group} {lower[column]}".strip()
    return joined


def _is_paired(first_row: list[str], upper: list[str], columns: list[int]) -> bool:
    """DataLink names a tag above its times, and leaves the cell above its values empty."""
    return any(
        c > 0
        and not upper[c]
        and kind(first_row[c - 1]) == "time"
        and names.keyword(upper[c - 1]) not in ("", *names.TIME)
        for c in columns
    )
