"""What lets a sender go on from what the service has."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from trimtab.base.config import NAME_PATTERN
from trimtab_service.api import posting
from trimtab_service.api.context import FeedName, ModelName, Reader
from trimtab_service.api.openapi import FILE_BODY
from trimtab_service.api.sending import writer
from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.queries.senders import Received, received

router = APIRouter(prefix="/v1", tags=["Senders"])
_Sender = Annotated[str, Path(pattern=NAME_PATTERN, examples=["collector-1"])]
_Labels = Annotated[bool, Query(description="Whether the file holds lab results.")]
_Layout = dict[str, dict[str, list[str]]]


@router.get("/models/{name}/senders/{sender}", response_model=Received)
async def received_by_model(name: ModelName, sender: _Sender, call: Reader) -> Response:
    """How far the model has got with a sender that numbers its deliveries."""
    return await call.reply(received, Address("model", name), sender)


@router.get("/feeds/{feed}/senders/{sender}", response_model=Received)
async def received_by_feed(feed: FeedName, sender: _Sender, call: Reader) -> Response:
    """How far the feed has got with a sender that numbers its deliveries."""
    return await call.reply(received, Address("feed", feed), sender)


@router.post("/models/{name}/layout", response_model=_Layout, openapi_extra=FILE_BODY)
async def show_layout_to_model(name: ModelName, request: Request, labels: _Labels = False) -> Response:
    """Remember what a file proves, such as its date order, and take none of its data."""
    return await _show_layout(request, Address("model", name), labels)


@router.post("/feeds/{feed}/layout", response_model=_Layout, openapi_extra=FILE_BODY)
async def show_layout_to_feed(feed: FeedName, request: Request, labels: _Labels = False) -> Response:
    """Remember what a file proves, such as its date order, and take none of its data."""
    return await _show_layout(request, Address("feed", feed), labels)


async def _show_layout(request: Request, address: Address, labels: bool) -> Response:
    call = await writer(request)
    async with call.shared.capacity.body(request) as body:
        return await call.reply(posting.post_layout, address, body, labels)
