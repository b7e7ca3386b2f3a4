"""The web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from trimtab_service.api import openapi
from trimtab_service.api.access import Access
from trimtab_service.api.capacity import Capacity
from trimtab_service.api.context import Shared
from trimtab_service.api.metrics import RequestMetrics
from trimtab_service.api.problems import answer_with_problems
from trimtab_service.api.routes import (
    control,
    data,
    deleted,
    design,
    feeds,
    histories,
    history,
    models,
    operations,
    pages,
    preview,
    questions,
    sampling,
    senders,
    sign_in,
    stream,
    unit,
    warnings,
)
from trimtab_service.api.waiting import Changes
from trimtab_service.core.service import Service
from trimtab_service.worker.jobs import Jobs
from trimtab_service.worker.run import beside_server

_DESCRIPTION = """
Keeps soft sensors and quality classifiers accurate while the plant drifts.

The examples work in this order: create a model, post a batch, post labels, poll predictions.
The WebSocket at `/v1/models/{name}/stream?after=CURSOR` pushes predictions and events, and takes the bodies of
the two POST routes. Add `"type": "batch"` or `"type": "labels"` to say which.
A feed has one at `/v1/feeds/{feed}/stream`.
"""


def create_app(service: Service) -> FastAPI:
    changes, jobs = Changes(), Jobs()
    service.listeners.append(changes.notify)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with beside_server(service, changes.notify), closing(jobs):
            yield
        service.close()

    app = FastAPIOffline(
        title="Trimtab",
        version=version("trimtab"),
        description=_DESCRIPTION,
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
    )
    app.state.requests = requests = RequestMetrics()
    access = Access(service, lambda reason: requests.refusals.labels(reason).inc())
    app.state.shared = Shared(service, access, Capacity(service.settings, jobs), changes, jobs)
    for topic in (
        data,
        history,
        feeds,
        models,
        unit,
        deleted,
        design,
        sampling,
        histories,
        control,
        warnings,
        questions,
        stream,
        senders,
        operations,
        pages,
        sign_in,
        preview,
    ):
        app.include_router(topic.router)
    answer_with_problems(app)
    app.add_middleware(app.state.requests.timing)
    app.openapi = cache(partial(openapi.describe, app))  # type: ignore[method-assign]
    return app
