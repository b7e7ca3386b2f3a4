"""A model's equation, what its tags are worth, its report, and moving it in a file."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from starlette.concurrency import run_in_threadpool

from trimtab.base.config import NAME_PATTERN, ModelConfig
from trimtab.base.errors import InputError
from trimtab.design.ranking import Ranking
from trimtab.engine.equation import Equation
from trimtab_service.api.capacity import SizeLimit
from trimtab_service.api.changing import make_change
from trimtab_service.api.context import OFFERS_DRY_RUN, Admin, Bound, Call, FeedName, ModelName, Reader, Reason, Who
from trimtab_service.api.openapi import json_body
from trimtab_service.core.log.journal import ChangePlan
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.log.spans import Span
from trimtab_service.core.queries import design, status
from trimtab_service.core.service import Service
from trimtab_service.core.shapes.status import ModelStatus
from trimtab_service.core.transfer import arrival, exporting, importing, package
from trimtab_service.reports.period_page import REPORT_HEADERS, period_page
from trimtab_service.worker.bodies import vetted

router = APIRouter(prefix="/v1", tags=["Design"])
_BYTES = "application/octet-stream"
_FILE = {"content": {_BYTES: {"schema": {"type": "string", "format": "binary"}}}}
_CATCH_UP_SECONDS = 20
Zone = Annotated[str | None, Query(max_length=64, description="Of the times shown. By default `input.timezone`.")]
_AS_CHALLENGER = "The name under which it challenges a model that exists."


@router.get("/models/{name}/equation", response_model=Equation)
async def get_equation(name: ModelName, call: Reader) -> Response:
    """The served version's gains in engineering units, and for `steady` a formula to paste."""
    return await call.reply(design.equation, name)


@router.get("/models/{name}/ranking", response_model=Ranking)
async def rank_model_tags(name: ModelName, call: Reader) -> Response:
    """Every stored tag by what it adds for this model's target. It changes nothing."""
    with call.shared.capacity.trials.one():
        return await call.reply(design.model_ranking, name)


@router.post(
    "/feeds/{feed}/ranking",
    response_model=Ranking,
    openapi_extra=json_body(ModelConfig, butane={"task": "regression", "target": "C4"}),
)
async def rank_feed_tags(feed: FeedName, call: Reader) -> Response:
    """The feed's tags by what they would add to a model with these settings. It changes nothing."""
    given = await call.json_body()
    with call.shared.capacity.trials.one():
        return await call.reply(design.feed_ranking, feed, given)


@router.get("/models/{name}/report", response_class=HTMLResponse)
async def get_report(
    name: ModelName, call: Reader, start: Bound = None, end: Bound = None, zone: Zone = None
) -> Response:
    """One page to print: a period's accuracy, doubt, bias moves, warnings and changes."""
    await _caught_up(call, name)
    page = await call.run(period_page, name, Span(start, end), zone)
    return HTMLResponse(page, headers=REPORT_HEADERS)


@router.get("/models/{name}/export", response_class=Response, responses={200: _FILE})
async def export_model(name: ModelName, call: Admin) -> Response:
    """The model's settings and state, as a file."""
    await _caught_up(call, name)
    file = await call.run(exporting.export_model, name, call.actor(""))
    return Response(file, media_type=_BYTES, headers={"Content-Disposition": f'attachment; filename="{name}.trimtab"'})


@router.post(
    "/models/{name}/import",
    status_code=201,
    response_model=ModelStatus,
    dependencies=OFFERS_DRY_RUN,
    openapi_extra={"requestBody": _FILE},
)
async def import_model(
    name: ModelName,
    call: Admin,
    request: Request,
    reason: Reason = "",
    who: Who = None,
    feed: Annotated[str | None, Query(pattern=NAME_PATTERN, description="A shared feed for it to join.")] = None,
    challenger: Annotated[str | None, Query(pattern=NAME_PATTERN, description=_AS_CHALLENGER)] = None,
) -> Response:
    """Create a model, or a challenger of one, from an exported file. Nothing in the file is unpickled or run."""
    actor = call.actor(reason, who)
    if feed and challenger:
        raise InputError("A challenger reads its model's feed, so give either `feed` or `challenger`.")
    call.caller.require("admin", feed=feed)

    def create(service: Service, name: str, file: bytes) -> ChangePlan:
        if challenger:
            return arrival.challenge(service, name, file, challenger, actor)
        if feed:
            return arrival.join_feed(service, name, file, feed, actor)
        return ChangePlan(importing.import_model(service, name, file, actor), is_new=True)

    async with call.shared.capacity.body(request, SizeLimit(package.MAX_BYTES, "The model's file")) as body:
        file = await run_in_threadpool(vetted, body, importing.check_readable)
        return await make_change(call, create, name, file)


async def _caught_up(call: Call, name: str) -> None:
    """The worker puts off rows that come without labels."""
    if (view := await call.run(look_up, name)).pending:
        call.shared.service.nudge(view, urgent=True)
        await call.poll(
            name, _CATCH_UP_SECONDS, partial(status.settled, call.shared.service, name, view.model.head), bool
        )
