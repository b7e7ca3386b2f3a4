"""What the routes that take readings and labels share.

They read their own query, because FastAPI's way of passing it costs a tenth of what a row does.
"""

from typing import Annotated

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from trimtab.base.config import NAME_PATTERN, validated
from trimtab_service.api import posting
from trimtab_service.api.context import Call, call_of
from trimtab_service.core.feeds.locking import Sender
from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.log.bookmarks import Bookmark
from trimtab_service.core.service import Service
from trimtab_service.storage.stats import Progress
from trimtab_service.worker.bodies import Body

_STREAMED_FROM_ROWS = 20_000
_Count = Annotated[int, Field(ge=0, lt=2**53)]


class SenderQuery(BaseModel):
    source: Annotated[str, Field(min_length=1, max_length=128, pattern=r"^[^\x00-\x1f]+$")] | None = Field(
        None, description="The sender's name. The feed's status shows when each last delivered."
    )
    who: Annotated[str, Field(max_length=100)] | None = Field(
        None, description="A person's name. A lab result's history shows it beside the key's."
    )
    loaded: _Count | None = Field(None, description="With `of`: how much of a history has now been sent.")
    of: _Count | None = Field(None, description="How much there is of that history in all.")
    sender: Annotated[str, Field(pattern=NAME_PATTERN)] | None = Field(
        None, description="The name under which a sender numbers its deliveries."
    )
    delivery: _Count = Field(0, description="With `sender`: this delivery's number, which is stored with the data.")
    follows: _Count = Field(0, description="With `sender`: the last one that was stored. If it is gone, 412 answers.")


SENDER_PARAMETERS = {
    "parameters": [
        {"name": name, "in": "query", "required": False, "description": schema["description"], "schema": schema}
        for name, schema in SenderQuery.model_json_schema()["properties"].items()
    ]
}


def sender_of(call: Call) -> Sender:
    if not call.connection.scope["query_string"]:
        return Sender(who=call.actor("").name)
    query = validated(SenderQuery, dict(call.connection.query_params))
    loading = None if query.loaded is None or query.of is None else Progress(done=query.loaded, total=query.of)
    bookmark = Bookmark(sender=query.sender, delivery=query.delivery, follows=query.follows) if query.sender else None
    return Sender(source=query.source, loading=loading, who=call.actor("", query.who).name, bookmark=bookmark)


async def writer(request: Request) -> Call:
    return await call_of(request, "send")


async def answer_batch(request: Request, address: Address) -> Response:
    call = await writer(request)
    async with call.shared.capacity.body(request) as body:
        return await call.run(_answer, address, body, request.query_params.get("batch_id"), sender_of(call))


def _answer(service: Service, address: Address, body: Body, batch_id: str | None, sender: Sender) -> Response:
    accepted = posting.post_batch(service, address, body, batch_id, sender)
    pieces = posting.batch_reply(accepted, address)
    if posting.row_count(accepted) < _STREAMED_FROM_ROWS:
        return Response(b"".join(pieces), media_type="application/json")
    return StreamingResponse(pieces, media_type="application/json")
