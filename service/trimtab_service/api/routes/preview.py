"""Trying an upload. Only the dashboard uses this: it is no public interface."""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from trimtab.base.config import NAME_PATTERN
from trimtab.base.errors import InputError, TrimtabError
from trimtab.engine.assembly import resolve
from trimtab_service.api.context import Admin, Shared
from trimtab_service.api.problems import problem_of
from trimtab_service.core.preview.feed_history import FeedHistory, load_history
from trimtab_service.ingest.data import FileBytes
from trimtab_service.ingest.messages import json_object
from trimtab_service.reports.backtest_page import backtest_page
from trimtab_service.worker.bodies import data_of, size_of
from trimtab_service.worker.trial_steps import Step, Trial, step_as_lines
from trimtab_service.worker.uploads import Files

router = APIRouter(include_in_schema=False)
_SECONDS_TO_READ = 20
"""Longer than for a body that must then be stored."""


@router.post("/dashboard/trial/{step}")
async def trial(
    step: Step,
    call: Admin,
    request: Request,
    config: str = "{}",
    lab_bytes: Annotated[int, Query(ge=0)] = 0,
    from_lab: bool = False,
    late: Annotated[str | None, Query(max_length=64)] = None,
    late_rows: Annotated[int | None, Query(ge=0, le=10**9)] = None,
    feed: Annotated[str | None, Query(pattern=NAME_PATTERN)] = None,
) -> Response:
    """The body is a historian's export, followed by `lab_bytes` of lab file, unless `feed` is the source.

    The reply is a JSON object a line. Nothing is kept between steps, so any replica can take any step.
    """
    settings = resolve({"task": "regression", **json_object(config)})
    source: Files | FeedHistory
    async with AsyncExitStack() as stack:
        body = await stack.enter_async_context(call.shared.capacity.body(request))
        cut = size_of(body) - lab_bytes
        if feed is not None:
            call.caller.require("admin", feed=feed)
            source, settings = await call.run(load_history, feed, settings)
        elif cut <= 0:
            raise InputError("The file is empty.")
        else:
            source = Files.of(data_of(body), cut)
        given = Trial(source=source, config=settings, from_lab=from_lab, late=late or late_rows)
        until_read = stack.pop_all()
    lines = _trial_lines(call.shared, step, given, until_read)
    # Started here, so that it cleans up even if the reply is never sent.
    await anext(lines)

    async def end() -> None:
        """A client that leaves may strand the generator, whose process would then wait for the garbage collector."""
        await lines.aclose()

    return StreamingResponse(lines, media_type="application/x-ndjson", background=BackgroundTask(end))


@router.get("/dashboard/report")
def empty_report(call: Admin, title: Annotated[str, Query(max_length=1000)]) -> Response:
    """A report without its figures, which the browser already has and puts in."""
    return PlainTextResponse(backtest_page(None, title))


async def _trial_lines(shared: Shared, step: Step, given: Trial, until_read: AsyncExitStack) -> AsyncGenerator[bytes]:
    seconds = (
        _SECONDS_TO_READ if isinstance(given.source, Files) and isinstance(given.source.export, FileBytes) else None
    )
    try:
        async with until_read:
            yield b""
            with shared.capacity.trials.one(), shared.jobs.running(partial(step_as_lines, step, given), seconds) as job:
                while (line := await run_in_threadpool(job.receive)) is not None:
                    if job.has_read:
                        await until_read.aclose()
                    yield line or b"\n"
    except TrimtabError as error:
        yield orjson.dumps({"type": "error", "error": problem_of(error)}) + b"\n"
