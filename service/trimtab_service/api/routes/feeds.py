"""Shared feeds: readings and lab files that are sent once, for all the models that read them."""

from typing import Annotated

from fastapi import APIRouter, Header, Request, Response

from trimtab_service.api import posting, schemas
from trimtab_service.api.changing import make_change
from trimtab_service.api.context import (
    OFFERS_DRY_RUN,
    Admin,
    ExpectChange,
    FeedName,
    Reader,
    Reason,
    Who,
    json_response,
)
from trimtab_service.api.openapi import BATCH_BODY, LABELS_BODY, json_body
from trimtab_service.api.sending import answer_batch, sender_of, writer
from trimtab_service.core.admin import feeds
from trimtab_service.core.feeds.config import FeedConfig
from trimtab_service.core.feeds.lab import FeedLabelsReply
from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.queries.feeds import FeedStatus, feed_status, list_feeds

router = APIRouter(prefix="/v1/feeds", tags=["Feeds"])
_CONFIGURATIONS = json_body(
    FeedConfig, as_sent={}, on_a_grid={"input": {"timezone": "Europe/Amsterdam", "interval": "1m"}}
)


@router.post("/{feed}/batches", response_model=schemas.FeedReply, openapi_extra=BATCH_BODY)
async def post_feed_batch(feed: FeedName, request: Request) -> Response:
    """Store readings, and have every model on the feed predict their rows."""
    return await answer_batch(request, Address("feed", feed))


@router.post("/{feed}/labels", response_model=FeedLabelsReply, openapi_extra=LABELS_BODY)
async def post_feed_labels(feed: FeedName, request: Request) -> Response:
    """Store a whole lab file. Each model takes its own analysis, and the reply says what none took."""
    call = await writer(request)
    async with call.shared.capacity.body(request) as body:
        return await call.reply(posting.post_lab_file, feed, body, sender_of(call))


@router.get("", response_model=schemas.Feeds, name="list_feeds")
async def every_feed(call: Reader) -> Response:
    """Every shared feed that the key may see."""
    return json_response({"feeds": await call.run(list_feeds, call.caller.sees_feed)})


@router.put(
    "/{feed}",
    response_model=FeedStatus,
    responses={201: {"model": FeedStatus}},
    dependencies=OFFERS_DRY_RUN,
    openapi_extra=_CONFIGURATIONS,
)
async def put_feed(
    feed: FeedName,
    call: Admin,
    reason: Reason = "",
    who: Who = None,
    expect_change: ExpectChange = None,
    if_none_match: Annotated[str | None, Header(description="`*` refuses to change a feed that exists.")] = None,
) -> Response:
    """Create a feed, or replace its configuration."""
    given, actor = await call.json_body(), call.actor(reason, who, expect_change)
    return await make_change(call, feeds.put_feed, feed, given, actor, if_none_match == "*", status=feed_status)


@router.get("/{feed}", response_model=FeedStatus)
async def get_feed(feed: FeedName, call: Reader) -> Response:
    """Its models, its sources, and each tag's last reading and health."""
    return await call.reply(feed_status, feed)
