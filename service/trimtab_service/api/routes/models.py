"""Create models, and look at them."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError
from trimtab_service.api import schemas
from trimtab_service.api.changing import make_change
from trimtab_service.api.context import (
    OFFERS_DRY_RUN,
    Bound,
    Creator,
    ExpectChange,
    ModelName,
    Reader,
    Reason,
    Wait,
    Who,
    json_response,
)
from trimtab_service.api.openapi import json_body
from trimtab_service.core.admin.keys import require_may_configure
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models import configure
from trimtab_service.core.queries import explain, feeds, movement, status
from trimtab_service.core.shapes.status import ModelStatus
from trimtab_service.reports.live import live_series
from trimtab_service.reports.tag_trends import MOST_TAGS, tag_trends

router = APIRouter(prefix="/v1/models", tags=["Models"])
_LABEL_DELAY = "A new model takes each label in its feed's history no sooner than so many rows after its sample."
_CONFIGURATIONS = json_body(
    ModelConfig,
    soft_sensor={"task": "regression"},
    with_lab_results={
        "task": "regression",
        "target": "C4",
        "units": "mol%",
        "input": {"timezone": "Europe/Amsterdam", "interval": "1m", "running": {"tag": "FC017", "above": 50}},
        "labels": {"dead_time": "15m", "window": "10m"},
    },
    classifier={"task": "classification", "algorithm": "dwm"},
)


@router.get("", response_model=schemas.Fleet)
async def list_models(call: Reader) -> Response:
    """Every model that the key may see, the one that most needs attention first."""
    return json_response({"models": [each.status for each in await call.run(status.fleet, call.caller.sees)]})


@router.put(
    "/{name}",
    response_model=ModelStatus,
    responses={201: {"model": ModelStatus}},
    dependencies=OFFERS_DRY_RUN,
    openapi_extra=_CONFIGURATIONS,
)
async def put_model(
    name: ModelName,
    call: Creator,
    reason: Reason = "",
    who: Who = None,
    expect_change: ExpectChange = None,
    if_none_match: Annotated[str | None, Header(description="`*` refuses to change a model that exists.")] = None,
    label_delay: Annotated[int, Query(ge=0, le=10**9, description=_LABEL_DELAY)] = 0,
) -> Response:
    """Create a model, or replace its configuration. A change in how it learns rebuilds it from its log."""
    given, actor = await call.json_body(), call.actor(reason, who, expect_change)
    await call.run(require_may_configure, call.caller, name, given.get("feed"))
    only_new = if_none_match == "*" or not call.caller.sees(name)
    return await make_change(call, configure.put_model, name, given, actor, only_new, label_delay)


@router.get("/{name}", response_model=ModelStatus)
async def get_model(name: ModelName, call: Reader, wait: Wait = 0) -> Response:
    """How the model is doing. With `wait`, the reply comes once nothing is pending, or that work has failed."""
    service = call.shared.service
    if wait and (view := await call.run(look_up, name)).pending:
        with call.shared.capacity.streams.one():
            service.nudge(view, urgent=True)
            settled = partial(status.settled, service, name, view.model.head)
            await call.shared.changes.until(view.model.id, wait, settled, bool)
    return await call.reply(status.model_status, name)


@router.get("/{name}/tags", response_model=feeds.Tags)
async def list_tags(name: ModelName, call: Reader) -> Response:
    """Every tag that has come, with its last reading and its health."""
    return await call.reply(feeds.model_tags, name)


@router.get("/{name}/explanation", response_model=explain.Explanation | movement.Movement)
async def explain_model(
    name: ModelName,
    call: Reader,
    limit: Annotated[int, Query(ge=1, le=2000)] = 20,
    start: Bound = None,
    end: Bound = None,
) -> Response:
    """Which tags drive the prediction now. With `start`, why it moved from then until `end`, split among all tags."""
    if start is None and end is not None:
        raise InputError("`end` needs a `start`.")
    if start is None:
        return await call.reply(explain.explanation, name, limit)
    return await call.reply(movement.movement, name, Span(start, end))


@router.get("/{name}/samples", response_model=explain.Samples)
async def suggest_samples(name: ModelName, call: Reader, limit: Annotated[int, Query(ge=1, le=100)] = 10) -> Response:
    """The recent rows that are most worth sending to the lab."""
    return await call.reply(explain.samples, name, limit)


@router.get("/{name}/series", include_in_schema=False)
async def chart_series(name: ModelName, call: Reader, start: Bound = None, end: Bound = None) -> Response:
    """The dashboard's own. It is not public, and may change with the dashboard."""
    return await call.reply(live_series, name, Span(start, end))


@router.get("/{name}/tag-trends", include_in_schema=False)
async def chart_tags(
    name: ModelName,
    call: Reader,
    start: Bound = None,
    end: Bound = None,
    tag: Annotated[tuple[str, ...], Query(max_length=MOST_TAGS)] = (),
) -> Response:
    """The dashboard's own too."""
    return await call.reply(tag_trends, name, Span(start, end), tag)
