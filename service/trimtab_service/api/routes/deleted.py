"""Deleting models and feeds, seeing what was deleted, and restoring it."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import Field

from trimtab.base.config import NAME_PATTERN
from trimtab_service.api import schemas
from trimtab_service.api.changing import documented_change, make_change, read_change
from trimtab_service.api.context import (
    OFFERS_DRY_RUN,
    Admin,
    After,
    Creator,
    ExpectChange,
    FeedName,
    Limit,
    ModelName,
    Newest,
    Reader,
    Reason,
    Who,
    json_response,
)
from trimtab_service.api.openapi import json_body
from trimtab_service.core.admin import deleting
from trimtab_service.core.admin.deleting import Wanted
from trimtab_service.core.log.journal import ChangePlan
from trimtab_service.core.queries import histories
from trimtab_service.core.queries.feeds import FeedStatus, feed_status
from trimtab_service.core.service import Service

router = APIRouter(prefix="/v1", tags=["Deleting"])
_ID_LIMIT = 2**31


class Undeletion(schemas.Change):
    id: Annotated[int, Field(ge=1, lt=_ID_LIMIT)] | None = None
    """As in `GET /v1/deleted`. Without it, the last one that was deleted under this name is restored."""
    new_name: Annotated[str, Field(pattern=NAME_PATTERN)] | None = None
    """For when another has taken its name."""


@router.delete("/models/{name}", status_code=204, dependencies=OFFERS_DRY_RUN)
async def delete_model(
    name: ModelName, call: Admin, reason: Reason = "", who: Who = None, expect_change: ExpectChange = None
) -> None:
    """Delete the model. Its name is free at once, it can be restored for 30 days, and its audit log stays for good."""
    await call.change(deleting.delete_model, name, call.actor(reason, who, expect_change))


@router.delete("/feeds/{feed}", status_code=204, dependencies=OFFERS_DRY_RUN)
async def delete_feed(
    feed: FeedName, call: Admin, reason: Reason = "", who: Who = None, expect_change: ExpectChange = None
) -> None:
    """Delete the feed. It is refused while models read it, and can be restored for 30 days."""
    await call.change(deleting.delete_feed, feed, call.actor(reason, who, expect_change))


@router.post("/models/{name}/undelete", **documented_change(Undeletion, reason="The wrong model was deleted"))
async def undelete_model(name: ModelName, call: Creator) -> Response:
    """Restore a deleted model as it was. On a shared feed it catches up on what it has missed."""
    change, actor = await read_change(call, Undeletion)
    wanted = Wanted(name, change.id, change.new_name)

    def undelete(service: Service, _: str) -> ChangePlan:
        return ChangePlan(deleting.undelete_model(service, wanted, call.caller, actor))

    return await make_change(call, undelete, change.new_name or name)


@router.post(
    "/feeds/{feed}/undelete",
    response_model=FeedStatus,
    dependencies=OFFERS_DRY_RUN,
    openapi_extra=json_body(Undeletion, example={"reason": "The wrong feed was deleted"}),
)
async def undelete_feed(feed: FeedName, call: Admin) -> Response:
    """Restore a deleted feed as it was. Its models can then be restored, each by itself."""
    change, actor = await read_change(call, Undeletion)
    call.caller.require("admin", feed=change.new_name)

    def undelete(service: Service, _: str) -> ChangePlan:
        deleting.undelete_feed(service, Wanted(feed, change.id, change.new_name), actor)
        return ChangePlan("Restored.")

    return await make_change(call, undelete, change.new_name or feed, status=feed_status)


@router.get("/deleted", response_model=deleting.DeletedList)
async def list_deleted(call: Reader) -> Response:
    """The deleted models and feeds that the key may see, the latest first."""
    return await call.reply(deleting.list_deleted, call.caller)


@router.get("/deleted/models/{id}/audit", response_model=schemas.AuditPage)
async def list_deleted_audit(
    id: Annotated[int, Path(ge=1, lt=_ID_LIMIT)],
    call: Reader,
    after: After = None,
    limit: Limit = 1000,
    newest: Newest = False,
) -> Response:
    """The audit log of a deleted model. It stays for good."""
    model = await call.run(deleting.deleted_model, id, call.caller)
    found = await call.run(histories.audit_of, model, after, limit, newest)
    return json_response({"audit": found.events, "next": found.next})
