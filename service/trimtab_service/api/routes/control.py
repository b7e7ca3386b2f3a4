"""Change control. Every change is audited, and answers with the model's status."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Path, Response

from trimtab.base.config import NAME_PATTERN
from trimtab_service.api.changing import documented_change, make_change, read_change
from trimtab_service.api.context import (
    OFFERS_DRY_RUN,
    Admin,
    Call,
    ExpectChange,
    Id,
    ModelName,
    Reader,
    Reason,
    Who,
    Writer,
)
from trimtab_service.api.openapi import json_body
from trimtab_service.api.schemas import Change, LabelsChange, SpanChange, VersionChange
from trimtab_service.core.labels.review import review_label, review_labels
from trimtab_service.core.log.journal import Actor, Expectation
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models import challengers, exclusions, releasing, rollback
from trimtab_service.core.queries import comparison
from trimtab_service.core.shapes.status import ModelStatus

router = APIRouter(prefix="/v1/models/{name}", tags=["Change control"])
_Challenger = Annotated[str, Path(pattern=NAME_PATTERN, examples=["sable"])]


async def _expecting_version(call: Call) -> Actor:
    change, actor = await read_change(call, VersionChange)
    return replace(actor, expects=replace(actor.expects, version=change.version or actor.expects.version))


@router.post("/freeze", **documented_change(VersionChange, reason="The analyser is being serviced"))
async def freeze(name: ModelName, call: Admin) -> Response:
    """Keep serving this version. With `version`, only if that is the one being served."""
    return await make_change(call, releasing.freeze, name, await _expecting_version(call))


@router.post("/resume", **documented_change(VersionChange, reason="The analyser is back"))
async def resume(name: ModelName, call: Admin) -> Response:
    """Publish again, starting with what was learned while frozen."""
    return await make_change(call, releasing.resume, name, await _expecting_version(call))


@router.post("/rollback", **documented_change(VersionChange, reason="The lab mislabelled a day's samples", version=1))
async def roll_back(name: ModelName, call: Admin) -> Response:
    """Serve an earlier version again, by default one step back, and leave out for good the labels that came since."""
    change, actor = await read_change(call, VersionChange)
    return await make_change(call, rollback.roll_back, name, change.version, actor)


@router.post("/promote", **documented_change(VersionChange, reason="Better in shadow for a week"))
async def promote(name: ModelName, call: Admin) -> Response:
    """Serve a version that waits for approval, by default the newest."""
    change, actor = await read_change(call, VersionChange)
    return await make_change(call, releasing.promote, name, change.version, actor)


@router.post("/accept", **documented_change(VersionChange, reason="Checked against this week's lab results"))
async def accept(name: ModelName, call: Admin) -> Response:
    """Accept a frozen or approval-gated version whose answers a rebuild has moved, so that they can be `ok` again."""
    return await make_change(call, releasing.accept, name, await _expecting_version(call))


@router.post(
    "/exclusions",
    **documented_change(SpanChange, reason="Plant trial", start="2025-03-04T05:00:00Z", end="2025-03-04T05:01:00Z"),
)
async def exclude(name: ModelName, call: Admin) -> Response:
    """Learn nothing from a span of time, past or to come. What was learned from it is unlearned."""
    change, actor = await read_change(call, SpanChange)
    return await make_change(call, exclusions.exclude, name, Span(change.start, change.end), actor)


@router.post("/exclusions/{exclusion}/lift", **documented_change(Change, reason="The trial was called off"))
async def lift_exclusion(name: ModelName, exclusion: Id, call: Admin) -> Response:
    """Learn from an excluded span after all."""
    return await make_change(call, exclusions.lift_exclusion, name, exclusion, (await read_change(call, Change))[1])


@router.post("/labels/{label}/release", **documented_change(Change, reason="The retest agrees"))
async def release_label(name: ModelName, label: Id, call: Writer) -> Response:
    """Learn a label that was held, refused, set aside or discarded."""
    return await make_change(call, review_label, name, label, True, (await read_change(call, Change))[1])


@router.post("/labels/{label}/discard", **documented_change(Change, reason="Wrong sample bottle"))
async def discard_label(name: ModelName, label: Id, call: Writer) -> Response:
    """Never learn a label, and unlearn it if need be."""
    return await make_change(call, review_label, name, label, False, (await read_change(call, Change))[1])


async def _review_many(name: str, call: Call, release: bool) -> Response:
    change, actor = await read_change(call, LabelsChange)
    seen = {each.id: Expectation(outcome=each.outcome, value=each.value) for each in change.labels}
    return await make_change(call, review_labels, name, seen, release, actor)


@router.post("/labels/release", **documented_change(LabelsChange, reason="The lab confirms these", labels=[3, 4]))
async def release_labels(name: ModelName, call: Writer) -> Response:
    """Release several labels, or if one cannot be, none."""
    return await _review_many(name, call, release=True)


@router.post("/labels/discard", **documented_change(LabelsChange, reason="Another unit's samples", labels=[3, 4]))
async def discard_labels(name: ModelName, call: Writer) -> Response:
    """Discard several labels, or if one cannot be, none."""
    return await _review_many(name, call, release=False)


@router.get("/challengers", response_model=comparison.Challengers)
async def list_challengers(name: ModelName, call: Reader) -> Response:
    """Each challenger, and any version that waits for approval, beside the champion on the same labels."""
    return await call.reply(comparison.list_challengers, name)


@router.put(
    "/challengers/{challenger}",
    response_model=ModelStatus,
    dependencies=OFFERS_DRY_RUN,
    openapi_extra=json_body(None, another_algorithm={"algorithm": "sable"}),
)
async def put_challenger(
    name: ModelName,
    challenger: _Challenger,
    call: Admin,
    reason: Reason = "",
    who: Who = None,
    expect_change: ExpectChange = None,
) -> Response:
    """Run other settings in shadow on the same feed. Those not given are the champion's."""
    actor = call.actor(reason, who, expect_change)
    return await make_change(call, challengers.put_challenger, name, challenger, await call.json_body(), actor)


@router.delete("/challengers/{challenger}", response_model=ModelStatus, dependencies=OFFERS_DRY_RUN)
async def remove_challenger(
    name: ModelName,
    challenger: _Challenger,
    call: Admin,
    reason: Reason = "",
    who: Who = None,
    expect_change: ExpectChange = None,
) -> Response:
    """Stop a challenger."""
    return await make_change(
        call, challengers.remove_challenger, name, challenger, call.actor(reason, who, expect_change)
    )


@router.post(
    "/challengers/{challenger}/promote", **documented_change(VersionChange, reason="Lower error on the last 200 labels")
)
async def promote_challenger(name: ModelName, challenger: _Challenger, call: Admin) -> Response:
    """Serve the challenger; with `version`, only in place of that one. The former champion runs on as `previous`."""
    return await make_change(call, challengers.promote_challenger, name, challenger, await _expecting_version(call))
