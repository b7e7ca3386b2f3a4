"""What a route is handed: the service, the caller, and the parameters that many routes share."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import orjson
from fastapi import Depends, Path, Query, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request

from trimtab.base.config import NAME_PATTERN
from trimtab_service.api.access import Access
from trimtab_service.api.capacity import Capacity
from trimtab_service.api.waiting import Changes
from trimtab_service.core.admin.keys import Caller
from trimtab_service.core.log.journal import Actor, Expectation
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.service import Service
from trimtab_service.ingest.messages import json_object
from trimtab_service.roles import Role
from trimtab_service.worker.jobs import Jobs

_Result = TypeVar("_Result")

ModelName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["butane"])]
FeedName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["column"])]
Id = Annotated[int, Path(ge=0, lt=2**53)]
After = Annotated[
    str | None, Query(max_length=100, description="The `next` of an earlier reply, or `now` to skip all so far.")
]
Limit = Annotated[int, Query(ge=1, le=100_000)]
Wait = Annotated[float, Query(ge=0, le=3600, description="How many seconds the reply may be held back.")]
Bound = Annotated[
    str | None, Query(max_length=64, description="An ISO time, or a row number for a model without times. Included.")
]
Newest = Annotated[bool, Query(description="Give the newest first, instead of the oldest.")]
Reason = Annotated[str, Query(max_length=1000, description="Why, for the audit log.")]
Who = Annotated[str | None, Query(max_length=100, description="A person's name. The log shows it beside the key's.")]
DryRun = Annotated[bool, Query(description="Give the reply that the change would give, and change nothing.")]
ExpectChange = Annotated[
    int | None, Query(ge=0, lt=2**53, description="The `last_change` that you saw. If it has moved, the answer is 409.")
]


@dataclass(frozen=True)
class Shared:
    """One for each process."""

    service: Service
    access: Access
    capacity: Capacity
    changes: Changes
    jobs: Jobs


@dataclass(frozen=True)
class Call:
    shared: Shared
    caller: Caller
    connection: HTTPConnection

    async def run(self, use_case: Callable[..., _Result], *arguments: Any) -> _Result:
        return await run_in_threadpool(use_case, self.shared.service, *arguments)

    @property
    def is_dry_run(self) -> bool:
        return bool(getattr(self.connection.state, "dry_run", False))

    async def change(self, use_case: Callable[..., _Result], *arguments: Any) -> _Result:
        """`run`, for a route that `OFFERS_DRY_RUN`."""

        def rehearse(service: Service) -> _Result:
            with service.as_one(keep=False) as trial:
                return use_case(trial, *arguments)

        return await (self.run(rehearse) if self.is_dry_run else self.run(use_case, *arguments))

    async def reply(self, use_case: Callable[..., object], *arguments: Any) -> Response:
        return json_response(await self.run(use_case, *arguments))

    async def poll(
        self, name: str, seconds: float, read: Callable[[], _Result], enough: Callable[[_Result], object]
    ) -> _Result:
        if not seconds:
            return await run_in_threadpool(read)
        with self.shared.capacity.streams.one():
            return await self.shared.changes.until((await self.run(look_up, name)).model.id, seconds, read, enough)

    async def json_body(self) -> dict[str, Any]:
        """A small JSON object, whatever the Content-Type claims."""
        assert isinstance(self.connection, Request)
        body = await self.shared.capacity.settings(self.connection)
        return json_object(body.removeprefix(b"\xef\xbb\xbf") or b"{}")

    def actor(self, reason: str, who: str | None = None, last_change: int | None = None) -> Actor:
        """`who` is only a claim, so the key or the address always stands beside it. A person needs none."""
        who = None if self.caller.is_person else who
        client = self.connection.client
        known = self.caller.name or f"no key, from {client.host if client else 'this machine'}"
        return Actor(f"{who} ({known})" if who else known, reason, Expectation(last_change=last_change))


def json_response(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY), status, headers, "application/json")


async def call_of(connection: HTTPConnection, role: Role, may_create: bool = False) -> Call:
    """With `may_create`, the route itself must check a model that the key does not see."""
    shared: Shared = connection.app.state.shared
    model, feed = connection.path_params.get("name"), connection.path_params.get("feed")
    caller = await shared.access.identify(connection, model=model)
    caller.require(role, None if may_create and caller.feeds else model, feed)
    return Call(shared, caller, connection)


def _needs(role: Role, may_create: bool = False) -> Callable[[HTTPConnection], Awaitable[Call]]:
    async def call(connection: HTTPConnection) -> Call:
        return await call_of(connection, role, may_create)

    return call


async def _note_dry_run(connection: HTTPConnection, dry_run: DryRun = False) -> None:
    connection.state.dry_run = dry_run


OFFERS_DRY_RUN = [Depends(_note_dry_run)]
Reader = Annotated[Call, Depends(_needs("read"))]
Operator = Annotated[Call, Depends(_needs("operate"))]
Writer = Annotated[Call, Depends(_needs("write"))]
Admin = Annotated[Call, Depends(_needs("admin"))]
Creator = Annotated[Call, Depends(_needs("admin", may_create=True))]
