"""What comes next, and what would if some tags were moved. Both start from the newest prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from trimtab.base.config import SECOND, SpecConfig, micros
from trimtab.base.errors import InputError
from trimtab.base.rows import Rows
from trimtab.output.off_spec import off_spec
from trimtab.questions import forecast as forecasting
from trimtab.questions.what_if import Settled, WhatIf
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.queries.explain import recent_rows, serving_now
from trimtab_service.core.queries.predictions import Latest, aged, newest_issued
from trimtab_service.core.service import Service
from trimtab_service.core.serving.engines import Served
from trimtab_service.core.serving.memory import REMEMBERED_ROWS
from trimtab_service.core.shapes import documented
from trimtab_service.core.warnings.attention import feed_situation
from trimtab_service.storage.records import ModelView
from trimtab_service.times import iso_time

_MOST_STEPS, _LIKELY = 240, 0.5
_NO_DEAD_TIME = "The model has no dead time, so the readings tell nothing about later than now."
_NO_VALUE = "The newest row has no prediction to go on from."
_ON_ITS_WAY = "This follows from the readings so far, if they now stay as they are."


@documented
class ForecastStep(TypedDict):
    timestamp: str | None
    rows_ahead: int
    value: float
    lower: float | None
    upper: float | None
    off_spec: float | None


@documented
class Crossing(TypedDict):
    side: Literal["low", "high"]
    limit: float
    timestamp: str | None
    rows_ahead: int
    seconds_ahead: float | None
    """From the newest row."""


@documented
class Forecast(TypedDict):
    steps: list[ForecastStep]
    crossing: Crossing | None
    """The first step that is more likely than not to be off spec."""
    status: str
    """That of `latest`; or stale if the readings have stopped, or recovering after a fault. Act only on ok."""
    latest: Latest
    message: str


@dataclass(frozen=True)
class _Now:
    served: Served
    latest: Latest
    rows: Rows
    offset: float
    status: str
    """That of `latest`, or stale if the readings have stopped."""


def _now(service: Service, view: ModelView, count: int) -> _Now:
    with service.db.read() as connection:
        newest = newest_issued(connection, view.model)
    served = serving_now(service, view)
    if served is None or newest is None or (rows := recent_rows(service, view, count, newest[0]["row"])) is None:
        raise ConflictError("There is no prediction to start from yet. The model needs readings and lab results.")
    # Rows that were back-filled in between are not the newest one's past.
    latest, rows = aged(*newest, view.model, service.now()), _in_order(rows)
    engine, offset = served.engine, 0.0
    if engine.regression and engine.finisher.stage.active and latest["value"] is not None:
        again = engine.predict(served.predictor, (), rows).predictions.value.item(-1)
        offset = float(latest["value"]) - again if again == again and latest["version"] == served.version else 0.0
    is_stale = feed_situation(view.feed.stats, service.now()).is_stale
    return _Now(served, latest, rows, offset, "stale" if is_stale else latest["status"])


def _in_order(rows: Rows) -> Rows:
    if rows.times is None or (np.diff(rows.times) > 0).all():
        return rows
    order = rows.times.argsort(kind="stable")
    return replace(rows, values=rows.values[order], times=rows.times[order], status=rows.status[order])


def forecast(service: Service, name: str) -> Forecast:
    view = look_up(service, name)
    if not view.model.regression:
        raise InputError("Only a regressor has a forecast.")
    now = _now(service, view, forecasting.RECENT_ROWS)
    engine, config, latest = now.served.engine, now.served.engine.config, now.latest
    spacing = 0 if now.rows.times is None else view.feed.stats.spacing
    dead_time = micros(config.labels.dead_time)
    declared = round(dead_time / spacing) if spacing else 0
    reply = Forecast(steps=[], crossing=None, status=now.status, latest=latest, message=_NO_DEAD_TIME)
    if not (declared or now.served.dead_time_rows):
        return reply
    if latest["value"] is None:
        return {**reply, "message": _NO_VALUE}
    ahead = forecasting.forecast(engine, now.served.predictor, now.rows, declared, now.offset)
    lines, risks = (ahead.value, ahead.lower, ahead.upper), np.full(len(ahead.rows), np.nan)
    if config.spec is not None:
        risks = off_spec(config.spec, config.intervals.level, *map(np.ascontiguousarray, lines))
    steps = [
        ForecastStep(
            timestamp=iso_time(now.rows.places.item(-1) + rows * spacing) if spacing else None,
            rows_ahead=rows,
            value=value,
            lower=_known(lower),
            upper=_known(upper),
            off_spec=_known(risk),
        )
        for rows, value, lower, upper, risk in zip(
            *(each.tolist() for each in (ahead.rows, *lines, risks)), strict=True
        )
    ]
    crossing = _crossing(steps, config.spec, spacing) if config.spec else None
    shown = steps[:: -(len(steps) // _MOST_STEPS + 1)][::-1]
    status = "recovering" if now.status == "ok" and ahead.rests_on_a_fault else now.status
    return {**reply, "steps": shown, "crossing": crossing, "status": status, "message": _ON_ITS_WAY}


def _known(number: float) -> float | None:
    return number if number == number else None


def _crossing(steps: list[ForecastStep], spec: SpecConfig, spacing: int) -> Crossing | None:
    if (step := next((each for each in steps if (each["off_spec"] or 0) >= _LIKELY), None)) is None:
        return None
    limits = (limit for limit in (spec.low, spec.high) if limit is not None)
    limit = min(limits, key=lambda each: abs(each - step["value"]))
    return Crossing(
        side="high" if limit == spec.high else "low",
        limit=limit,
        timestamp=step["timestamp"],
        rows_ahead=step["rows_ahead"],
        seconds_ahead=step["rows_ahead"] * spacing / SECOND if spacing else None,
    )


def what_if(service: Service, name: str, changes: Mapping[str, float], reach: tuple[float, str] | None) -> WhatIf:
    """`reach` is a target, and the tag that is to be moved to it."""
    now = _now(service, look_up(service, name), REMEMBERED_ROWS)
    status = None if now.status == "warming_up" else now.status
    try:
        settled = Settled(now.served.engine, now.served.predictor, now.rows, now.offset, status)
    except InputError as error:
        raise ConflictError(str(error)) from None
    return settled.moved(changes) if reach is None else settled.reaching(*reach, changes)
