"""What only the dashboard uses: its files, signing in, and trying an upload. None of it is a public interface."""

from collections.abc import AsyncGenerator
from contextlib import closing
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from trimtab.errors import InputError, TrimtabError
from trimtab_service.api.access import COOKIE
from trimtab_service.api.capacity import Slots
from trimtab_service.api.context import Admin, Shared, call_of, json_object, json_response
from trimtab_service.api.problems import problem_of
from trimtab_service.core.errors import NotFoundError, UnauthenticatedError
from trimtab_service.core.keys import Caller
from trimtab_service.core.trial import Step, Trial
from trimtab_service.dashboard.assets import MEDIA_TYPES, PAGE_HEADERS, asset
from trimtab_service.worker.trials import RunningTrial

router = APIRouter(include_in_schema=False)


@router.get("/")
@router.get("/dashboard/static/{file}")
async def static(request: Request, file: str = "index.html") -> Response:
    """The files hold no data, so they need no key."""
    if (path := asset(file)) is None:
        raise NotFoundError("There is no such file.")
    response = FileResponse(path, headers=PAGE_HEADERS, media_type=MEDIA_TYPES[path.suffix], stat_result=path.stat())
    return Response(status_code=304) if request.headers.get("if-none-match") == response.headers["etag"] else response


@router.get("/dashboard/session")
async def who_am_i(request: Request) -> Response:
    """Not being signed in yet is no error, so it is answered with a role of null."""
    try:
        return _session((await call_of(request, "read")).caller)
    except UnauthenticatedError:
        return json_response({"key": None, "role": None})


def _session(caller: Caller) -> Response:
    return json_response({"key": caller.name, "role": caller.role})


@router.post("/dashboard/session")
async def sign_in(request: Request) -> Response:
    """Moves the key from the request's header to a cookie, which scripts cannot read and WebSockets can send."""
    shared: Shared = request.app.state.shared
    secret = request.headers.get("x-api-key", "")
    response = _session(await shared.access.identify(request, secret))
    response.set_cookie(COOKIE, secret, httponly=True, samesite="strict", secure=request.url.scheme == "https")
    return response


@router.delete("/dashboard/session", status_code=204)
async def sign_out(response: Response) -> None:
    response.delete_cookie(COOKIE)


@router.post("/dashboard/trial/{step}")
async def trial(
    step: Step,
    call: Admin,
    request: Request,
    config: str = "{}",
    lab_bytes: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """The body is a historian's export, followed by `lab_bytes` of lab file. The reply is a JSON object a line.

    Nothing is kept between steps, so any replica can take any step.
    """
    capacity = call.shared.capacity
    async with capacity.body(request) as body:
        if lab_bytes >= len(body):
            raise InputError("The file is empty.")
        cut = len(body) - lab_bytes
        given = Trial(json_object(config), body[:cut], body[cut:])
    lines = _trial_lines(capacity.trials, step, given)

    async def end() -> None:
        """A client that leaves may strand the generator, whose process would then wait for the garbage collector."""
        await lines.aclose()

    return StreamingResponse(lines, media_type="application/x-ndjson", background=BackgroundTask(end))


async def _trial_lines(slots: Slots, step: Step, given: Trial) -> AsyncGenerator[bytes]:
    try:
        with slots.one(), closing(RunningTrial(step, given)) as running:
            while (line := await run_in_threadpool(running.next_line)) is not None:
                yield line
    except TrimtabError as error:
        yield orjson.dumps({"type": "error", "error": problem_of(error)}) + b"\n"
