"""What the routes that make an audited change share: reading who asks and why, and answering with the plan."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from fastapi import Response

from trimtab.base.config import validated
from trimtab_service.api.context import OFFERS_DRY_RUN, Call, json_response
from trimtab_service.api.openapi import json_body
from trimtab_service.api.schemas import Change
from trimtab_service.core.log.journal import Actor, ChangePlan, Expectation
from trimtab_service.core.queries.status import model_status
from trimtab_service.core.service import Service
from trimtab_service.core.shapes.status import ModelStatus

_Change = TypeVar("_Change", bound=Change)
_NOTHING_DONE = "This was a dry run, so nothing was done."


def documented_change(shape: type[Change], **example: object) -> dict[str, Any]:
    body = json_body(shape, example=example)
    return {"response_model": ModelStatus, "openapi_extra": body, "dependencies": OFFERS_DRY_RUN}


async def read_change(call: Call, shape: type[_Change]) -> tuple[_Change, Actor]:
    """A dry run needs no reason."""
    body = await call.json_body()
    change = validated(shape, body | {"reason": "-"} if call.is_dry_run and not body.get("reason") else body, "body")
    return change, replace(call.actor(change.reason, change.who), expects=Expectation(**dict(change.expect)))


async def make_change(
    call: Call,
    use_case: Callable[..., ChangePlan],
    name: str,
    *arguments: object,
    status: Callable[[Service, str], Mapping[str, object]] = model_status,
) -> Response:
    """The reply is the status after the change, with its plan."""

    def change(service: Service) -> tuple[ChangePlan, Mapping[str, object]]:
        return use_case(service, name, *arguments), status(service, name)

    plan, after = await call.change(change)
    reply = {**after, "message": _NOTHING_DONE if call.is_dry_run else plan.message, "plan": plan.shown}
    return json_response(reply, 201 if plan.is_new else 200)
