"""What the people around a model ask of it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from trimtab_service.api.context import Bound, ModelName, Reader
from trimtab_service.core.log.spans import Span
from trimtab_service.core.queries import board, validation
from trimtab_service.export.spreadsheet import table_as_csv

router = APIRouter(prefix="/v1", tags=["Questions"])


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
