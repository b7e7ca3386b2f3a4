"""What a control room sees of every model: its value now, whether to trust it, and where it has been."""

from collections.abc import Callable

from typing_extensions import TypedDict

from trimtab.base.readings import Label
from trimtab.labels.scores import Tally
from trimtab_service.core.advance.sums import ROWS, widths
from trimtab_service.core.queries.predictions import Latest, aged, newest_issued
from trimtab_service.core.queries.status import Member, fleet
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import Place, documented
from trimtab_service.core.shapes.status import Attention
from trimtab_service.core.warnings.attention import HEALTH
from trimtab_service.export.prediction import Prediction
from trimtab_service.storage import histories
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import ModelView
from trimtab_service.times import iso_time

_POINTS = 45
"""Of the finest rollups, that is twelve hours."""
_BYTES_A_MODEL = 400 * _POINTS


@documented
class TrendPoint(TypedDict):
    start: Place
    value: Label | None
    """The mean, or the commonest class."""
    lower: float | None
    upper: float | None
    doubtful: bool


@documented
class Quality(TypedDict):
    name: str
    target: str
    units: str
    task: str
    spec: tuple[float | None, float | None] | None
    """The low and the high limit."""
    mode: str
    health: str
    attention: list[Attention]
    latest: Latest | None
    stale: bool
    """Whether readings have stopped coming, so that `latest` no longer tells of the plant."""
    label_age_seconds: float | None
    trend: list[TrendPoint]


@documented
class BoardFeed(TypedDict):
    name: str | None
    """Null for the models that have readings of their own."""
    models: list[Quality]


class Board(TypedDict):
    feeds: list[BoardFeed]


def board(service: Service, sees: Callable[[str], bool]) -> Board:
    """Warnings come first. The rest stay in the order of their names, so that an operator finds each in its place."""

    def rank(member: Member) -> tuple[int, str]:
        return min(HEALTH.index(member.status["health"]), HEALTH.index("notice")), member.view.model.name

    members = sorted(fleet(service, sees), key=rank)
    groups: dict[str | None, list[Quality]] = {}
    ranks: dict[str | None, int] = {}
    with service.db.read() as connection:
        for member in members:
            groups.setdefault(member.view.feed.name, []).append(_quality(service, connection, member))
            ranks.setdefault(member.view.feed.name, rank(member)[0])
    names = sorted(groups, key=lambda name: (ranks[name], name is None, name or ""))
    return {"feeds": [BoardFeed(name=name, models=groups[name]) for name in names]}


def _quality(service: Service, connection: Connection, member: Member) -> Quality:
    (model, work, _), status = member
    config, as_of = model.settings, (model.created_at, model.stats.rows, work.summarised)
    known: tuple[object, tuple[Prediction, int] | None, list[TrendPoint]] | None = service.loaded.get(
        ("board", model.id)
    )
    if known is None or known[0] != as_of:
        known = as_of, newest_issued(connection, model), _trend(connection, member.view)
        service.loaded.put(("board", model.id), known, _BYTES_A_MODEL)
    _, newest, trend = known
    return Quality(
        name=model.name,
        target=config.target,
        units=config.units,
        task=config.task,
        spec=(config.spec.low, config.spec.high) if config.spec else None,
        mode=status["mode"],
        health=status["health"],
        attention=status["attention"],
        latest=None if newest is None else aged(*newest, model, service.now()),
        stale=any(item["code"] == "stale_feed" for item in status["attention"]),
        label_age_seconds=status["feed"]["label_age_seconds"],
        trend=trend,
    )


def _trend(connection: Connection, view: ModelView) -> list[TrendPoint]:
    stats = view.model.stats
    if stats.last_place is None:
        return []
    # Slow rows get a longer trend, so that it has as many points.
    finest, spacing = widths(stats.timestamped)[0], view.feed.stats.spacing if stats.timestamped else 1
    low = stats.last_place - _POINTS * max(finest, spacing)
    buckets = histories.buckets(connection, view.model.id, ROWS, finest, low, stats.last_place)
    return [_point(iso_time(start) if stats.timestamped else start, sums) for start, sums in buckets.items()]


def _point(start: Place, sums: Tally) -> TrendPoint:
    value: Label | None = None
    if classes := sums.get("classes"):
        value = max(classes, key=classes.get)
    elif sums.get("answered"):
        value = sums["total"] / sums["answered"]
    doubtful = bool(sums.get("doubtful"))
    return TrendPoint(
        start=start, value=value, lower=sums.get("min_lower"), upper=sums.get("max_upper"), doubtful=doubtful
    )
