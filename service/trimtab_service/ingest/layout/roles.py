"""What a feed remembers of a table's columns. One live row shows much less of them than a month of history did."""

import hashlib
from dataclasses import dataclass, field

import orjson

from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import folded
from trimtab_service.ingest.values.quality import Scheme

_TOPIC = "columns"


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Columns by their position. It is stored as JSON."""

    time: int | None = None
    """Which of several times is the rows' own."""
    keys: list[int] = field(default_factory=list)
    values: list[int] = field(default_factory=list)
    is_source: bool = False
    qualities: dict[int, Scheme] = field(default_factory=dict)


def recall_roles(names: list[str], context: Context) -> Roles:
    """Of earlier tables with these column names. A column that has since been named as a tag is one."""
    if not context.memory.knows_of(_TOPIC) or (kept := context.recall(_question(names, context))) is None:
        return Roles()
    fields = orjson.loads(kept)
    qualities = {int(at): tuple(kind) if isinstance(kind, list) else kind for at, kind in fields["qualities"].items()}
    roles = Roles(**fields | {"qualities": qualities})
    return Roles() if any(context.knows(names[c]) for c in (*roles.keys, *roles.values, *qualities)) else roles


def keep_roles(names: list[str], roles: Roles, context: Context) -> None:
    if roles != Roles():
        answer = orjson.dumps(roles, option=orjson.OPT_NON_STR_KEYS).decode()
        context.settle(_question(names, context), answer)


def _question(names: list[str], context: Context) -> str:
    """A setting that speaks of columns overrules whatever was found without it."""
    settings = context.input
    given = (settings.columns.model_dump(), settings.quality, settings.time_column)
    digest = hashlib.sha256(orjson.dumps([list(map(folded, names)), given])).hexdigest()
    return f"{_TOPIC} {digest[:16]}"
