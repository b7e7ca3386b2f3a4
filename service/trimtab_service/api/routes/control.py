"""Change control. Every change is audited, and answers with the model's status."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Path, Response

from trimtab.config import validated
from trimtab_service.api import schemas
from trimtab_service.api.context import Admin, Call, ModelName, Reader, Reason, Who, Writer
from trimtab_service.api.openapi import json_body
from trimtab_service.api.schemas import Change, SpanChange, VersionChange
from trimtab_service.core import challengers, control
from trimtab_service.core.model import NAME_PATTERN, Actor
from trimtab_service.core.spans import Span
from trimtab_service.core.status import model_status

router = APIRouter(prefix="/v1/models/{name}", tags=["Change control"])
_Change = TypeVar("_Change", bound=Change)
_Id = Annotated[int, Path(ge=0, lt=2**53)]
_Challenger = Annotated[str, Path(pattern=NAME_PATTERN, examples=["sable"])]


def _documented(shape: type[Change], **example: object) -> dict[str, Any]:
    return {"response_model": schemas.ModelStatus, "openapi_extra": json_body(shape, example=example)}


async def _read(call: Call, shape: type[_Change]) -> tuple[_Change, Actor]:
    change = validated(shape, await call.json_body(), "body")
    return change, call.actor(change.reason, change.who)


async def _change(call: Call, use_case: Callable[..., None], name: str, *arguments: Any) -> Response:
    await call.run(use_case, name, *arguments)
    return await call.reply(model_status, name)


@router.post("/freeze", **_documented(VersionChange, reason="The analyser is being serviced"))
async def freeze(name: ModelName, call: Admin) -> Response:
    """Keep serving this version. With `version`, only if that is the one being served."""
    change, actor = await _read(call, VersionChange)
    return await _change(call, control.freeze, name, change.version, actor)


@router.post("/resume", **_documented(VersionChange, reason="The analyser is back"))
async def resume(name: ModelName, call: Admin) -> Response:
    """Publish again, starting with what was learned while frozen."""
    change, actor = await _read(call, VersionChange)
    return await _change(call, control.resume, name, change.version, actor)


@router.post("/rollback", **_documented(VersionChange, reason="The lab mislabelled a day's samples", version=1))
async def roll_back(name: ModelName, call: Admin) -> Response:
    """Serve an earlier version again, by default the last, and leave out for good the labels learned since."""
    change, actor = await _read(call, VersionChange)
    return await _change(call, control.roll_back, name, change.version, actor)


@router.post("/promote", **_documented(VersionChange, reason="Better in shadow for a week"))
async def promote(name: ModelName, call: Admin) -> Response:
    """Serve a version that waits for approval, by default the newest."""
    change, actor = await _read(call, VersionChange)
    return await _change(call, control.promote, name, change.version, actor)


@router.post(
    "/exclusions",
    **_documented(SpanChange, reason="Plant trial", start="2025-03-04T05:00:00Z", end="2025-03-04T05:01:00Z"),
)
async def exclude(name: ModelName, call: Admin) -> Response:
    """Learn nothing from a span of time, past or to come. What was learned from it is unlearned."""
    change, actor = await _read(call, SpanChange)
    return await _change(call, control.exclude, name, Span(change.start, change.end), actor)


@router.post("/exclusions/{exclusion}/lift", **_documented(Change, reason="The trial was called off"))
async def lift_exclusion(name: ModelName, exclusion: _Id, call: Admin) -> Response:
    """Learn from an excluded span after all."""
    return await _change(call, control.lift_exclusion, name, exclusion, (await _read(call, Change))[1])


@router.post("/labels/{label}/release", **_documented(Change, reason="The retest agrees"))
async def release_label(name: ModelName, label: _Id, call: Writer) -> Response:
    """Learn a label that was held or discarded."""
    return await _change(call, control.review_label, name, label, True, (await _read(call, Change))[1])


@router.post("/labels/{label}/discard", **_documented(Change, reason="Wrong sample bottle"))
async def discard_label(name: ModelName, label: _Id, call: Writer) -> Response:
    """Never learn a label, and unlearn it if need be."""
    return await _change(call, control.review_label, name, label, False, (await _read(call, Change))[1])


@router.get("/challengers", response_model=schemas.Challengers)
async def list_challengers(name: ModelName, call: Reader) -> Response:
    """Each challenger, and any version that waits for approval, beside the champion on the same labels."""
    return await call.reply(challengers.list_challengers, name)


@router.put(
    "/challengers/{challenger}",
    response_model=schemas.ModelStatus,
    openapi_extra=json_body(None, another_algorithm={"algorithm": "sable"}),
)
async def put_challenger(
    name: ModelName, challenger: _Challenger, call: Admin, reason: Reason = "", who: Who = None
) -> Response:
    """Run other settings in shadow on the same feed. Those not given are the champion's."""
    return await _change(
        call, challengers.put_challenger, name, challenger, await call.json_body(), call.actor(reason, who)
    )


@router.delete("/challengers/{challenger}", response_model=schemas.ModelStatus)
async def remove_challenger(
    name: ModelName, challenger: _Challenger, call: Admin, reason: Reason = "", who: Who = None
) -> Response:
    """Stop a challenger."""
    return await _change(call, challengers.remove_challenger, name, challenger, call.actor(reason, who))


@router.post("/challengers/{challenger}/promote", **_documented(Change, reason="Lower error on the last 200 labels"))
async def promote_challenger(name: ModelName, challenger: _Challenger, call: Admin) -> Response:
    """Serve the challenger. The former champion runs on in shadow, as the challenger `previous`."""
    return await _change(call, challengers.promote_challenger, name, challenger, (await _read(call, Change))[1])
