"""How a feed and its tags are doing, and what it has stored."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, NamedTuple, NotRequired

import numpy as np
import orjson
from pydantic import JsonValue
from typing_extensions import TypedDict

from trimtab.base import snapshot
from trimtab.base.config import ReadingConfig
from trimtab.base.readings import LabResult, Table
from trimtab.base.rows import in_time_order
from trimtab.feed.grid import Grid
from trimtab_service.core.feeds.config import FeedConfig, parse_feed_config
from trimtab_service.core.feeds.latest import with_readings
from trimtab_service.core.log.lookup import find_feed, find_model
from trimtab_service.core.log.spans import shown
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import Place, described_as, documented
from trimtab_service.core.shapes.plans import ShownPlan
from trimtab_service.core.shapes.status import Attention
from trimtab_service.core.warnings.attention import feed_attention, feed_situation, health, stale_after_seconds
from trimtab_service.storage import feeds, models
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Feed, Model
from trimtab_service.storage.rows import readings
from trimtab_service.storage.states import FeedState
from trimtab_service.storage.stats import Progress
from trimtab_service.times import DAY, HOUR, age_seconds, iso_time

# Without times, a row is taken for a minute.
_SILENT_ROWS, _FLAT_ROWS = 10, 1440


@documented
class Tag(TypedDict):
    name: str
    value: float | None
    """Its last good reading."""
    text: str | None
    """The name that the reading stands for, if the tag is a category."""
    timestamp: str | None
    row: int | None
    """Where the feed has no times."""
    age_seconds: float | None
    health: str
    """ok; silent, without a good reading lately; flat, unchanged for a day; or what a model finds wrong."""
    affects: list[str]
    """The models that find something wrong with it."""


class Tags(TypedDict):
    tags: list[Tag]


class Source(TypedDict):
    name: str
    delivered_at: str
    age_seconds: float | None


@documented
class FeedStatus(TypedDict):
    name: str
    config: Annotated[dict[str, JsonValue], described_as(FeedConfig)]
    health: str
    attention: list[Attention]
    models: list[str]
    tags: list[Tag]
    sources: list[Source]
    """The senders that gave their names."""
    rows: int
    lab_results: int
    timestamped: bool | None
    first: Place
    last: Place
    loading: Progress | None
    """How far a history has been sent, until it is whole."""
    age_seconds: float | None
    stale_after_seconds: float
    created_at: str
    last_change: int
    """Send it as `expect_change` with a change, which is then refused if somebody has made another since."""
    message: NotRequired[str]
    plan: NotRequired[ShownPlan]
    """These two are in the reply to a change, as for a model."""


class History(NamedTuple):
    table: Table
    lab: list[LabResult]
    """Of every analysis."""
    rules: ReadingConfig


def feed_status(service: Service, name: str) -> FeedStatus:
    with service.db.read() as connection:
        return _describe(connection, find_feed(connection, name), service.now())


def list_feeds(service: Service, sees: Callable[[str], bool]) -> list[FeedStatus]:
    with service.db.read() as connection:
        return [
            _describe(connection, feed, service.now()) for feed in feeds.shared(connection) if sees(feed.name or "")
        ]


def model_tags(service: Service, name: str) -> Tags:
    with service.db.read() as connection:
        model, _, feed = find_model(connection, name)
        return {"tags": _tags(connection, feed, model.settings.input, [model], service.now())}


def feed_history(service: Service, name: str, most_rows: int) -> History:
    """The newest rows in time order, and the lab results. Without times, their rows count from the table's first."""
    with service.db.read() as connection:
        feed = find_feed(connection, name)
        first = max(feed.stats.first_row, feed.stats.rows - most_rows)
        table = readings.between(connection, feed, first, feed.stats.rows)
        lab = [item.result for item in feeds.results_after(connection, feed.id, 0)]
    lab = [
        each if each.row is None else replace(each, row=each.row - first)
        for each in lab
        if (each.row or 0) >= first or each.row is None
    ]
    return History(in_time_order(table), lab, parse_feed_config(feed.config).input)


def _describe(connection: Connection, feed: Feed, now: int) -> FeedStatus:
    stats, readers = feed.stats, models.on_feed(connection, feed.id)
    items = feed_attention(stats, readers, now)
    return FeedStatus(
        name=feed.name or "",
        config=orjson.loads(feed.config or "{}"),
        health=health(items),
        attention=items,
        models=sorted(model.name for model in readers),
        tags=_tags(connection, feed, parse_feed_config(feed.config).input, readers, now),
        sources=[
            Source(name=name, delivered_at=iso_time(moment), age_seconds=age_seconds(moment, now))
            for name, moment in sorted(stats.sources.items())
        ],
        rows=stats.rows,
        lab_results=stats.lab_results,
        timestamped=stats.timestamped,
        first=shown(stats.first_place, stats.timestamped),
        last=shown(stats.last_place, stats.timestamped),
        loading=stats.loading,
        age_seconds=age_seconds(stats.rows_at, now),
        stale_after_seconds=stale_after_seconds(stats),
        created_at=iso_time(feed.created_at),
        last_change=stats.last_change,
    )


def _tags(connection: Connection, feed: Feed, rules: ReadingConfig, readers: list[Model], now: int) -> list[Tag]:
    state: FeedState = snapshot.loads(feeds.state_of(connection, feed.id))
    stats, timed, latest = feed.stats, bool(feed.stats.timestamped), state.latest
    if latest is None:
        # A feed from format 1, to which nothing has come since.
        first = max(stats.first_row, stats.rows - _FLAT_ROWS)
        latest = with_readings(None, tuple(stats.tags), readings.between(connection, feed, first, stats.rows), first)
    newest = max(int(latest.places.max(initial=0)), stats.last_place or 0)
    silent, flat = (_SILENT_ROWS * stats.spacing or HOUR, DAY) if timed else (_SILENT_ROWS, _FLAT_ROWS)
    if rules.interval is not None:
        # A historian sends a steady value seldom, so on a grid a tag is silent only once its hold has run out.
        silent = Grid.of(rules).max_hold
    is_stale = feed_situation(stats, now).is_stale

    def tag(name: str, value: float, place: int, changed: int) -> Tag:
        faults = {model.name: model.stats.bad_tags[name] for model in readers if name in model.stats.bad_tags}
        is_read = not np.isnan(value)
        is_silent = not is_read or is_stale or newest - place > silent
        return Tag(
            name=name,
            value=value if is_read else None,
            text=stats.category_names.get(f"{value:.0f}") if value.is_integer() else None,
            timestamp=iso_time(place) if timed and is_read else None,
            row=place if is_read and not timed else None,
            age_seconds=age_seconds(place, now) if timed and is_read else None,
            health="silent" if is_silent else next(iter(faults.values()), "flat" if newest - changed >= flat else "ok"),
            affects=sorted(faults),
        )

    columns = latest.values.tolist(), latest.places.tolist(), latest.changed.tolist()
    return [tag(*each) for each in zip(stats.tags, *columns, strict=True)]
