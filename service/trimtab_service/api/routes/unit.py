"""A unit's feeds and models as one document."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from trimtab.base.config import NAME_PATTERN, validated
from trimtab.base.errors import InputError
from trimtab_service.api.context import OFFERS_DRY_RUN, Admin, Reader, Reason, Who, json_response
from trimtab_service.api.openapi import json_body
from trimtab_service.core.admin import applying
from trimtab_service.core.admin.applying import Applied, Unit

router = APIRouter(prefix="/v1", tags=["Change control"])
_EXAMPLE = {"feeds": {"column": {}}, "models": {"c4": {"task": "regression", "feed": "column", "target": "C4"}}}


@router.get("/settings", response_model=Unit)
async def get_settings(
    call: Reader,
    feed: Annotated[str | None, Query(pattern=NAME_PATTERN, description="Only this feed and its models.")] = None,
) -> Response:
    """The settings of every feed and model that the key may see, as `POST /v1/apply` takes them."""
    call.caller.require("read", feed=feed)
    return await call.reply(applying.describe_unit, call.caller, feed)


@router.post(
    "/apply", response_model=Applied, dependencies=OFFERS_DRY_RUN, openapi_extra=json_body(Unit, column=_EXAMPLE)
)
async def apply_settings(call: Admin, reason: Reason = "", who: Who = None) -> Response:
    """Create and change feeds and models to match, wholly or not at all. It needs a `reason`, and never deletes."""
    if not (reason.strip() or call.is_dry_run):
        raise InputError("Applying needs a `reason`, for the audit log.")
    unit = validated(Unit, await call.json_body())
    return json_response(await call.change(applying.apply, unit, call.caller, call.actor(reason.strip(), who)))
