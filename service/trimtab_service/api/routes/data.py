"""Readings and labels in, predictions out."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from trimtab.base.errors import InputError
from trimtab_service.api import posting, schemas
from trimtab_service.api.context import After, Bound, Id, Limit, ModelName, Newest, Reader, Wait, json_response
from trimtab_service.api.openapi import BATCH_BODY, LABELS_BODY
from trimtab_service.api.sending import answer_batch, sender_of, writer
from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.labels.accept import LabelsReply
from trimtab_service.core.log.spans import Span
from trimtab_service.core.queries import labels, predictions
from trimtab_service.export.line_protocol import as_line_protocol
from trimtab_service.export.pi import as_pi_streamsets
from trimtab_service.export.spreadsheet import as_csv

router = APIRouter(prefix="/v1/models/{name}", tags=["Readings, labels and predictions"])
_WebId = Annotated[str | None, Query(max_length=1000, description="With format=pi, the WebId of the tag to write to.")]
_StatusWebId = Annotated[
    str | None, Query(max_length=1000, description="Likewise for the status; `none` leaves that stream out.")
]
_DryRun = Annotated[bool, Query(description="Answer as usual, but store nothing.")]
_FORMATS = {
    "application/json": {"schema": {"anyOf": [{"$ref": "#/components/schemas/PredictionPage"}, {"type": "array"}]}},
    "text/csv": {},
    "text/plain": {},
}


@router.post("/batches", response_model=schemas.BatchReply, openapi_extra=BATCH_BODY)
async def post_batch(name: ModelName, request: Request) -> Response:
    """Store readings and predict their rows. A target column is predicted first, then taken as labels."""
    return await answer_batch(request, Address("model", name))


@router.post("/labels", response_model=LabelsReply, openapi_extra=LABELS_BODY)
async def post_labels(name: ModelName, request: Request, dry_run: _DryRun = False) -> Response:
    """Store lab results. A retest replaces the earlier result, which is then unlearned."""
    call = await writer(request)
    async with call.shared.capacity.body(request) as body:
        return await call.reply(posting.post_labels, name, body, sender_of(call), dry_run)


@router.get("/labels", response_model=labels.LabelPage)
async def list_labels(
    name: ModelName,
    call: Reader,
    after: After = None,
    limit: Limit = 1000,
    start: Bound = None,
    end: Bound = None,
    held: Annotated[bool, Query(description="Only those that wait for a decision: suspect, or set aside.")] = False,
    newest: Newest = False,
) -> Response:
    """Each label, and what became of it."""
    return await call.reply(labels.list_labels, name, after, limit, Span(start, end), held, newest)


@router.get("/labels/{label}", response_model=labels.LabelDetail)
async def get_label(name: ModelName, label: Id, call: Reader) -> Response:
    """A label, with each result that has stood for its sample."""
    return await call.reply(labels.label_detail, name, label)


@router.get("/predictions", responses={200: {"content": _FORMATS}, "2XX": {"model": predictions.PredictionPage}})
async def poll_predictions(
    name: ModelName,
    call: Reader,
    after: After = None,
    limit: Limit = 1000,
    wait: Wait = 0,
    start: Bound = None,
    end: Bound = None,
    form: Annotated[Literal["json", "csv", "line", "pi"], Query(alias="format")] = "json",
    web_id: _WebId = None,
    status_web_id: _StatusWebId = None,
) -> Response:
    """Predictions as they were issued, in the order of their rows. The `Trimtab-Next` header repeats `next`."""
    service, span = call.shared.service, Span(start, end)
    after = await call.run(predictions.pinned, name, after) if wait else after
    page = await call.poll(
        name, wait, lambda: predictions.predictions(service, name, after, limit, span), lambda page: page["predictions"]
    )
    items, headers = page["predictions"], {"Trimtab-Next": page["next"]}
    if form == "json":
        return json_response(page, headers=headers)
    if form == "csv":
        return Response(as_csv(items), 200, headers, "text/csv")
    if form == "pi":
        if items and items[0]["timestamp"] is None:
            raise InputError("This model's rows have no times, which format=pi needs. Use json or csv.")
        streams = as_pi_streamsets(
            items, web_id or name, None if status_web_id == "none" else status_web_id or f"{name}.status"
        )
        return json_response(streams, headers=headers)
    return Response(as_line_protocol(items, name), 200, headers, "text/plain")


@router.get("/predictions/latest", response_model=predictions.Latest)
async def latest_prediction(name: ModelName, call: Reader) -> Response:
    """The prediction for the latest time, with its age."""
    return await call.reply(predictions.latest, name)
