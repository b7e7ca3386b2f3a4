"""What the people around a model ask of it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from trimtab.base.config import Name, Section, validated
from trimtab.base.limits import MAX_MAGNITUDE, MAX_TAGS
from trimtab.questions.what_if import WhatIf
from trimtab_service.api.context import Bound, ModelName, Reader
from trimtab_service.api.openapi import json_body
from trimtab_service.core.log.spans import Span
from trimtab_service.core.queries import ahead, board, validation
from trimtab_service.export.spreadsheet import table_as_csv

router = APIRouter(prefix="/v1", tags=["Questions"])
Amount = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE, allow_inf_nan=False)]


class Reach(Section):
    value: Amount
    tag: Name


class Moves(Section):
    changes: Annotated[dict[Name, Amount], Field(max_length=MAX_TAGS)] = Field(default_factory=dict)
    """How far to move each tag, in its own units."""
    reach: Reach | None = None
    """Also find the move of this `tag` that brings the prediction to this `value`."""


@router.get("/board", response_model=board.Board)
async def get_board(call: Reader) -> Response:
    """Each model's latest prediction, short trend and warnings, grouped by feed."""
    return await call.reply(board.board, call.caller.sees)


@router.get(
    "/models/{name}/validation", response_model=validation.Validation, responses={200: {"content": {"text/csv": {}}}}
)
async def validate_model(
    name: ModelName,
    call: Reader,
    start: Bound = None,
    end: Bound = None,
    form: Annotated[Literal["json", "csv"], Query(alias="format", description="csv gives only the pairs.")] = "json",
) -> Response:
    """Whether the predictions of a period agreed with the lab: one verdict, its reasons, and the pairs."""
    if form == "json":
        return await call.reply(validation.validation, name, Span(start, end))
    text = await call.run(lambda service: table_as_csv(validation.pairs_table(service, name, Span(start, end))))
    return Response(text, 200, {"Content-Disposition": f'attachment; filename="{name}-pairs.csv"'}, "text/csv")


@router.get("/models/{name}/forecast", response_model=ahead.Forecast)
async def forecast(name: ModelName, call: Reader) -> Response:
    """The quality over the dead time to come, and when it is likely to cross a limit."""
    return await call.reply(ahead.forecast, name)


@router.post(
    "/models/{name}/what-if", response_model=WhatIf, openapi_extra=json_body(Moves, example={"changes": {"TI104": 0.5}})
)
async def what_if(name: ModelName, call: Reader) -> Response:
    """What the model would say once the process had settled after some moves. It changes nothing."""
    given = validated(Moves, await call.json_body(), "body")
    return await call.reply(ahead.what_if, name, given.changes, given.reach and (given.reach.value, given.reach.tag))
