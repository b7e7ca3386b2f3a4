"""How a model is doing."""

from collections.abc import Callable
from typing import NamedTuple

from trimtab.base.config import SECOND
from trimtab.base.config.changes import differences
from trimtab.labels.overdue import overdue_after
from trimtab_service.core.advance.sums import accuracy
from trimtab_service.core.log.lanes import Lanes
from trimtab_service.core.log.lookup import find_model, look_up
from trimtab_service.core.log.spans import shown
from trimtab_service.core.service import Service
from trimtab_service.core.serving.versions import served_settings
from trimtab_service.core.shapes.plans import listed
from trimtab_service.core.shapes.status import Counts, FeedFacts, ModelStatus, ShownExclusion
from trimtab_service.core.warnings.attention import HEALTH, health, model_attention, stale_after_seconds
from trimtab_service.ingest.memory import LayoutMemory
from trimtab_service.storage import models
from trimtab_service.storage.cache import RedisCache
from trimtab_service.storage.records import ModelView
from trimtab_service.storage.stats import Progress
from trimtab_service.times import age_seconds, iso_time


class Member(NamedTuple):
    """One model of the fleet."""

    view: ModelView
    status: ModelStatus


def model_status(service: Service, name: str) -> ModelStatus:
    with service.db.read() as connection:
        view = find_model(connection, name)
        own = Lanes.of(connection, view.model.id)
        served = served_settings(connection, view.model)
    service.nudge(view)
    status = describe(view, own, service.now())
    if waiting := differences(served, view.model.settings):
        status["served_config"], status["waiting_settings"] = served.model_dump(mode="json"), listed(waiting)
    return status


def fleet(service: Service, sees: Callable[[str], bool]) -> list[Member]:
    """The models whose names pass `sees`, the one that most needs attention first."""
    with service.db.read() as connection:
        every = Lanes.of_every_model(connection)
    now = service.now()
    members = [Member(view, describe(view, own, now)) for view, own in every if sees(view.model.name)]
    return sorted(members, key=lambda each: (HEALTH.index(each.status["health"]), -len(each.status["attention"])))


def redis_is_reachable(service: Service) -> bool | None:
    """None without Redis. It raises if the database does not answer."""
    with service.db.read() as connection:
        models.by_id(connection, 0)
    return service.cache.reachable() if isinstance(service.cache, RedisCache) else None


def settled(service: Service, name: str, head: int) -> bool:
    """Whether a wait that began with the log at `head` is over: nothing is pending, or that work has failed."""
    view = look_up(service, name)
    if view.model.due_at > service.now():
        service.nudge(view, urgent=True)
    failure = view.work.failure
    return not view.pending or bool(failure and failure.get("head", 0) >= head and "seq" not in failure)


def describe(view: ModelView, own: Lanes, now: int) -> ModelStatus:
    model, work, _ = view
    stats, learning = model.stats, own.leading.summary
    attention = model_attention(view, own, now)
    return ModelStatus(
        name=model.name,
        config=model.settings.model_dump(mode="json"),
        version=model.version,
        mode=_mode(view, own),
        health=health(attention),
        attention=attention,
        information=[alarm["message"] for alarm in (learning.get("inputs") or {}).get("alarms", ())],
        frozen=model.frozen,
        proposed_version=model.last_version if model.last_version > model.version else None,
        outdated=stats.outdated,
        last_change=stats.last_decision,
        pending=view.pending,
        progress=_progress(view, own),
        waiting=_waiting(view, own),
        error=work.failure["message"] if work.failure else None,
        counts=Counts(
            rows=stats.rows,
            labels=stats.labels,
            learned=stats.learned,
            quarantined=len(own.champion.quarantined),
            failures=work.summary.get("failures", 0),
            corrections=work.summary.get("choices", {}).get("corrections", 0),
            mechanisms=work.summary.get("choices", {}).get("mechanisms", {}),
        ),
        metrics=work.summary.get("metrics") or accuracy({}, [], model.regression),
        expected_error=stats.expected_error,
        bad_tags=stats.bad_tags,
        dead_time_rows=stats.dead_time_rows,
        feed=_feed_facts(view, now),
        inputs=learning.get("inputs"),
        label_free=learning.get("label_free"),
        drift=work.summary.get("drift"),
        challengers=list(own.challengers),
        exclusions=[
            ShownExclusion(
                id=span["id"],
                who=span["who"],
                when=span["when"],
                reason=span["reason"],
                start=shown(span["low"], stats.timestamped),
                end=shown(span["high"], stats.timestamped),
            )
            for span in model.plan.exclusions
        ],
        created_at=iso_time(model.created_at),
    )


def _feed_facts(view: ModelView, now: int) -> FeedFacts:
    stats, feed = view.model.stats, view.feed.stats
    return FeedFacts(
        name=view.feed.name,
        tags=feed.tags,
        timestamped=feed.timestamped,
        zoneless=LayoutMemory(feed.layout).zoned is False and not view.model.settings.input.timezone,
        first=shown(stats.first_place, stats.timestamped),
        last=shown(stats.last_place, stats.timestamped),
        spacing_seconds=feed.spacing / SECOND or None,
        loading=feed.loading,
        running=stats.running,
        frozen_tags=stats.frozen_tags,
        age_seconds=age_seconds(feed.rows_at, now),
        stale_after_seconds=stale_after_seconds(feed),
        label_age_seconds=age_seconds(stats.labels_at, now),
        rows_since_label=stats.rows_since_label,
        labels_overdue_after_rows=overdue_after(stats.label_gaps, view.model.settings.label_free),
    )


def _waiting(view: ModelView, own: Lanes) -> dict[str, int]:
    model, lane = view.model, own.leading
    is_behind = bool(lane.unpublished or model.last_version > model.version)
    unserved = max(lane.summary.get("learned", 0) - model.stats.learned, int(is_behind))
    return {
        "partial_batch": lane.summary.get("partial_batch", 0),
        "unmatched_labels": model.stats.labels_waiting,
        "held_labels": lane.summary.get("held", 0),
        "set_aside": sum(model.stats.labels_set_aside.values()),
        "frozen": unserved if model.frozen else 0,
        "approval": unserved if model.settings.approval and not model.frozen and not own.rebuilding else 0,
    }


def _progress(view: ModelView, own: Lanes) -> Progress | None:
    stats = view.model.stats
    if stats.rebuild is not None:
        lane = own.served if view.model.rebuilds_in_place and own.served else own.champion
        return Progress(done=lane.position, total=max(lane.replay_until, lane.position, 1))
    if stats.adopted_results is not None or view.feed.stats.uploads:
        rows = view.feed.stats.rows + view.feed.stats.rows_to_come
        return Progress(done=stats.rows - stats.first_row, total=rows - stats.first_row)
    return Progress(done=own.champion.position, total=own.champion.replay_until) if own.rebuilding else None


def _mode(view: ModelView, own: Lanes) -> str:
    model, label_free = view.model, own.leading.summary.get("label_free")
    modes = {
        "frozen": model.frozen,
        "warming_up": not model.version or (model.stats.adopted_results is not None and not model.stats.rebuild),
        "not_running": not model.stats.running,
        "rebuilding": own.rebuilding or model.stats.rebuild is not None,
        "approval": bool(model.settings.approval),
        "label_free": label_free is not None and label_free["source"] != "supervised",
    }
    return next((mode for mode, holds in modes.items() if holds), "adapting")
