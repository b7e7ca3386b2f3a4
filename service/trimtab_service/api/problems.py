"""Errors as RFC 9457 problem documents."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from trimtab.base.errors import InputError, LimitError, TrimtabError
from trimtab_service.api.schemas import Problem
from trimtab_service.core import errors
from trimtab_service.storage.database import DuplicateError, StorageError

logger = logging.getLogger(__name__)
MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    DuplicateError: 409,
    errors.ExpiredError: 410,
    errors.MissedDeliveryError: 412,
    LimitError: 413,
    InputError: 422,
    errors.OverloadedError: 429,
    errors.UnavailableError: 503,
    StorageError: 503,
}
_RETRY = {"Retry-After": "1"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY}


def problem_of(error: Exception) -> Problem:
    """Every door words its errors here, so this is where those of the service itself are logged."""
    status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)
    detail = str(error)
    if isinstance(error, HTTPException):
        status, detail = error.status_code, f"{error.detail}. /docs lists the routes."
    elif isinstance(error, RequestValidationError):
        status, detail = 422, " ".join(map(_complaint, error.errors()[:5]))
    elif isinstance(error, ClientDisconnect):
        status, detail = 400, "The request ended before its body did."
    elif isinstance(error, StorageError):
        logger.error("%s", error)
        detail = "The database cannot be reached or written just now. Send this again shortly."
    elif status == 500:
        logger.error("A request failed", exc_info=error)
        detail = "Trimtab failed on this request. Its log has the cause."
    detail = detail.encode(errors="replace").decode()
    problem = Problem(type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail)
    if isinstance(error, InputError) and error.setting:
        problem["setting"] = error.setting
    return problem


def _complaint(item: Mapping[str, Any]) -> str:
    name = item["loc"][-1]
    if item["type"] == "string_pattern_mismatch" and item["loc"][0] == "path":
        return f"{name}: use 1 to 128 letters, digits, dots, dashes or underscores, starting with a letter or digit."
    return f"{name}: {item['msg']}."


def problem_response(error: Exception) -> Response:
    problem = problem_of(error)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(problem["status"])
    return Response(orjson.dumps(problem), problem["status"], headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        response = problem_response(error)
        # A dialog's dry run is refused all the while that somebody types, and a browser logs each as a fault.
        if response.status_code in (404, 409, 410, 422) and request.headers.get("x-trimtab-preview"):
            response.status_code = 200 if getattr(request.state, "dry_run", False) else response.status_code
        return response

    for kind in (TrimtabError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, handle)
