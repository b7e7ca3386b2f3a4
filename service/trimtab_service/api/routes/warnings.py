"""Handling a model's warnings. Those that stand are in its status, under `attention`."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field, StringConstraints

from trimtab.base.config import Duration
from trimtab_service.api.changing import documented_change, make_change, read_change
from trimtab_service.api.context import ModelName, Operator
from trimtab_service.api.schemas import Change
from trimtab_service.core.warnings import handling

router = APIRouter(prefix="/v1/models/{name}/warnings", tags=["Warnings"])


class WarningChange(Change):
    key: Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00-\x1f]+$")]
    """As in the warning's `attention` item."""


class Acknowledgement(WarningChange):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)] = ""


class Shelving(WarningChange):
    duration: Duration
    """Up to 30 days."""


@router.post("/acknowledge", **documented_change(Acknowledgement, key="faulty_tag:TI-101"))
async def acknowledge_warning(name: ModelName, call: Operator) -> Response:
    """Say that somebody has seen a warning. It stands until its cause is gone."""
    change, actor = await read_change(call, Acknowledgement)
    return await make_change(call, handling.acknowledge, name, change.key, actor)


@router.post("/shelve", **documented_change(Shelving, key="faulty_tag:TI-101", duration="8h", reason="Being replaced"))
async def shelve_warning(name: ModelName, call: Operator) -> Response:
    """Quieten a warning for a time. Doubtful predictions stay doubtful."""
    change, actor = await read_change(call, Shelving)
    return await make_change(call, handling.shelve, name, change.key, change.duration, actor)


@router.post("/unshelve", **documented_change(WarningChange, key="faulty_tag:TI-101", reason="Replaced early"))
async def unshelve_warning(name: ModelName, call: Operator) -> Response:
    """End a warning's time on the shelf."""
    change, actor = await read_change(call, WarningChange)
    return await make_change(call, handling.unshelve, name, change.key, actor)
