"""Loading a history from files."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from trimtab_service.api import posting
from trimtab_service.api.context import ModelName, Who, json_response
from trimtab_service.api.openapi import FILE_BODY
from trimtab_service.api.sending import writer
from trimtab_service.core.feeds.locking import Sender
from trimtab_service.core.history.queueing import HistoryReply
from trimtab_service.core.log.lookup import look_up
from trimtab_service.worker.bodies import Spooled

router = APIRouter(prefix="/v1/models/{name}", tags=["Readings, labels and predictions"])
_SECONDS_TO_READ = 40
"""Whatever the new-model page could read must fit, and a shared feed reads an export again for each target."""


@router.post("/history", status_code=202, response_model=HistoryReply, openapi_extra=FILE_BODY)
async def post_history(
    name: ModelName,
    request: Request,
    lab_bytes: Annotated[int, Query(ge=0, description="How many of the body's last bytes are a lab file.")] = 0,
    label_delay: Annotated[int, Query(ge=0, le=10**9, description="Each label counts this many rows late.")] = 0,
    label_batch: Annotated[int, Query(ge=1, le=10**6, description="Reveal a target column in such batches.")] = 1,
    from_lab: Annotated[bool, Query(description="False if the lab file is only for a feed's other models.")] = True,
    who: Who = None,
) -> Response:
    """Store an export, followed by a lab file, in the model's feed. The worker then gives the backtest's predictions.

    The model's status shows the `progress`. Sending the same files again changes nothing.
    """
    call = await writer(request)
    if (feed := (await call.run(look_up, name)).feed.name) is not None:
        call.caller.require("send", feed=feed)
    sender = Sender(who=call.actor("", who).name)
    async with call.shared.capacity.body(request) as body:
        if isinstance(body, Spooled):
            body.seconds_left = _SECONDS_TO_READ
        given = posting.HistoryOptions(lab_bytes, label_delay, label_batch, from_lab)
        return json_response(await call.run(posting.post_history, name, body, given, sender), 202)
