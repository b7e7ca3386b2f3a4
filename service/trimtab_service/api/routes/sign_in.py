"""Signing in to the dashboard, with a key or through the provider. None of it is a public interface."""

import secrets
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from trimtab.base.errors import TrimtabError
from trimtab_service.api.access import COOKIE
from trimtab_service.api.context import Reader, Shared, call_of, json_response
from trimtab_service.api.sign_in_attempt import Attempt
from trimtab_service.core.admin import keys
from trimtab_service.core.admin.keys import Caller, RefusedError
from trimtab_service.core.errors import ForbiddenError, NotFoundError, UnauthenticatedError
from trimtab_service.roles import GRANTS

if TYPE_CHECKING:
    from trimtab_service.api.oidc import Provider

router = APIRouter(prefix="/dashboard", include_in_schema=False)
_ATTEMPT, _REFUSAL, _ATTEMPT_SECONDS = "trimtab_sign_in", "trimtab_refusal", 600
Text = Annotated[str, Query(max_length=4000)]


@router.get("/session")
async def who_am_i(request: Request) -> Response:
    """Not being signed in is no error, so it is answered with a role of null, and with why if there is a cause."""
    shared: Shared = request.app.state.shared
    try:
        return _session((await call_of(request, "read")).caller)
    except UnauthenticatedError as error:
        refusal = unquote(request.cookies.get(_REFUSAL, "")) or (str(error) if COOKIE in request.cookies else None)
        response = json_response({"role": None, "provider": shared.access.provider is not None, "refusal": refusal})
        for name in (COOKIE, _REFUSAL):
            response.delete_cookie(name)
        return response


def _session(caller: Caller) -> Response:
    limits = {"may": sorted(GRANTS[caller.role]), "models": caller.models, "feeds": caller.feeds}
    return json_response({"key": caller.name, "role": caller.role, "person": caller.is_person, **limits})


@router.post("/session")
async def sign_in(request: Request) -> Response:
    """Moves the key from the request's header to a cookie, which scripts cannot read and WebSockets can send."""
    shared: Shared = request.app.state.shared
    secret = request.headers.get("x-api-key", "")
    return _with_cookie(_session(await shared.access.identify(request, secret)), request, secret)


def _with_cookie(response: Response, request: Request, secret: str) -> Response:
    response.set_cookie(COOKIE, secret, httponly=True, samesite="strict", secure=request.url.scheme == "https")
    return response


@router.delete("/session", status_code=204)
async def sign_out(request: Request, response: Response) -> None:
    shared: Shared = request.app.state.shared
    if (secret := request.cookies.get(COOKIE, "")).startswith(keys.SESSION):
        await run_in_threadpool(keys.end_session, shared.service, secret)
        shared.access.forget()
    response.delete_cookie(COOKIE)


@router.post("/session/key")
async def key_for_commands(call: Reader) -> Response:
    """So that commands, too, are in a person's name. It ends when their sign-in would."""
    caller = call.caller
    if not caller.is_person or caller.name is None or caller.expires_at is None:
        raise ForbiddenError("Only a person who has signed in can have a key of their own.")
    return json_response({"key": await call.run(keys.start_session, caller.name, caller.role, caller.expires_at)})


@router.get("/sign-in")
async def go_to_provider(request: Request) -> Response:
    attempt, provider = Attempt.new(), _provider(request)
    try:
        response = RedirectResponse(await run_in_threadpool(provider.sign_in_url, attempt, _way_back(request)))
    except TrimtabError as error:
        return _refused(error)
    # Lax, because it must come along when the provider sends the browser back.
    secure = request.url.scheme == "https"
    response.set_cookie(_ATTEMPT, ".".join(attempt), _ATTEMPT_SECONDS, httponly=True, samesite="lax", secure=secure)
    return response


@router.get("/signed-in")
async def back_from_provider(request: Request, state: Text = "", code: Text = "", error: Text = "") -> Response:
    shared: Shared = request.app.state.shared
    provider, parts = _provider(request), request.cookies.get(_ATTEMPT, "").split(".")
    try:
        with shared.access.noting_refusals(request):
            if len(parts) != len(Attempt._fields) or not secrets.compare_digest(parts[0].encode(), state.encode()):
                raise RefusedError("not_begun_here", "That sign-in was not begun in this browser, or took too long.")
            if error or not code:
                raise RefusedError("provider", "The provider did not sign you in.")
            person = await run_in_threadpool(provider.signed_in, Attempt(*parts), _way_back(request), code)
    except TrimtabError as refusal:
        return _refused(refusal)
    secret = await run_in_threadpool(keys.start_session, shared.service, *person)
    response = _with_cookie(RedirectResponse("../"), request, secret)
    response.delete_cookie(_ATTEMPT)
    return response


def _provider(request: Request) -> "Provider":
    shared: Shared = request.app.state.shared
    if shared.access.provider is None:
        raise NotFoundError("This service has no sign-in provider.")
    return shared.access.provider


def _way_back(request: Request) -> str:
    shared: Shared = request.app.state.shared
    return f"{(shared.service.settings.public_url or str(request.base_url)).removesuffix('/')}/dashboard/signed-in"


def _refused(error: TrimtabError) -> Response:
    """In a cookie and not in the address, where anybody could make the page say anything."""
    response = RedirectResponse("../")
    response.set_cookie(_REFUSAL, quote(str(error)), _ATTEMPT_SECONDS, httponly=True, samesite="lax")
    return response
