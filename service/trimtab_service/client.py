"""A small client for a running service. It takes pandas and polars frames, and retries what is safe to retry."""

import os
import ssl
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any, Literal, NamedTuple, Self, TypedDict, cast, overload
from urllib.parse import quote

import httpx
import narwhals as nw
import orjson
from narwhals.typing import IntoDataFrame
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_before_delay, wait_exponential, wait_random

from trimtab.base.errors import InputError, Notice, TrimtabError
from trimtab_service.export.prediction import Prediction

__all__ = ["BatchReply", "Client", "FeedReply", "LabelsReply", "Latest", "Prediction", "ServiceError"]

Rows = IntoDataFrame | Sequence[Mapping[str, Any]] | bytes
"""A data frame, a dict for each row, or the bytes of a file."""
Loaded = tuple[int, int] | None
"""How much of a history has been sent with this request, and of how much. The pages show it."""
_BACKING_OFF = wait_exponential(multiplier=0.1, max=2) + wait_random(0, 0.1)


class Bookmark(NamedTuple):
    """A delivery's number. It is refused with 412 unless the service still has the one that it follows."""

    sender: str
    delivery: int
    follows: int


class Latest(Prediction):
    age_seconds: float
    issued_at: str


class BatchReply(TypedDict):
    batch_id: str
    version: int
    predictions: list[Prediction]
    warnings: list[Notice]


class _Issued(TypedDict):
    version: int
    predictions: list[Prediction]


class FeedReply(TypedDict):
    batch_id: str
    models: dict[str, _Issued]
    warnings: list[Notice]


class LabelsReply(TypedDict):
    accepted: int
    warnings: list[Notice]


class ServiceError(TrimtabError):
    """The service refused, or with `status` None, could not be reached."""

    def __init__(self, message: str, status: int | None = None, *, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


def is_away(error: BaseException) -> bool:
    """Whether the service is down or busy, so that the same request may work later."""
    return isinstance(error, ServiceError) and error.status in (None, 429, 502, 503, 504)


class Client:
    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        patience: float = 60,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        """`key` defaults to TRIMTAB_API_KEY. A call is retried for `patience` seconds while the service is away."""
        key = key or os.environ.get("TRIMTAB_API_KEY")
        if not url.startswith(("http://", "https://")):
            raise InputError(f"The service's address must look like http://127.0.0.1:8000, not {url!r}.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(300, connect=5), verify=verify)
        self._patience = patience

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def configure(
        self, model: str, config: Mapping[str, Any], reason: str = "", who: str | None = None
    ) -> dict[str, Any]:
        """Create a model, or replace its configuration."""
        return dict(self._call("PUT", _model(model), orjson.dumps(config), reason=reason, who=who))

    def create(self, model: str, config: Mapping[str, Any], reason: str = "", who: str | None = None) -> dict[str, Any]:
        """Create a model. It is refused if there is one of that name."""
        return dict(
            self._call(
                "PUT", _model(model), orjson.dumps(config), False, {"If-None-Match": "*"}, reason=reason, who=who
            )
        )

    def status(self, model: str, wait: float = 0) -> dict[str, Any]:
        """With `wait`, once the worker has caught up or that many seconds have passed."""
        return dict(self._call("GET", _model(model), wait=wait))

    def predict(
        self,
        model: str,
        rows: Rows,
        batch_id: str | None = None,
        source: str | None = None,
        loaded: Loaded = None,
        bookmark: Bookmark | None = None,
    ) -> BatchReply:
        """Send readings. Times are a `timestamp` column, or a pandas frame's DatetimeIndex."""
        return cast(BatchReply, self._post_batch(_model(model), rows, batch_id, source, loaded, bookmark))

    def label(
        self, model: str, rows: Rows, source: str | None = None, loaded: Loaded = None, bookmark: Bookmark | None = None
    ) -> LabelsReply:
        """Send lab results: each has a `value`, and a `timestamp` or a `row`."""
        return cast(
            LabelsReply, self._call("POST", f"{_model(model)}/labels", _body(rows), **_sender(source, loaded, bookmark))
        )

    def load_history(
        self, model: str, readings: Rows, lab: Rows | None = None, *, label_delay: int = 0, label_batch: int = 1
    ) -> dict[str, Any]:
        """Store an export and a lab file. The service then works through them, and `status` shows the `progress`."""
        results = b"" if lab is None else _body(lab)
        if lab is not None and not results:
            raise ValueError("The lab file is empty. Leave `lab` out if there is none.")
        query: dict[str, Any] = {"lab_bytes": len(results), "label_delay": label_delay, "label_batch": label_batch}
        return dict(self._call("POST", f"{_model(model)}/history", _body(readings) + results, **query))

    def predictions(
        self, model: str, *, start: date | str | int | None = None, end: date | str | int | None = None
    ) -> Iterator[Prediction]:
        """Every prediction issued so far, or those within a span."""
        query: dict[str, Any] = {"start": start, "end": end, "limit": 10_000}
        while (page := self.request("GET", model, "/predictions", **query))["predictions"]:
            yield from page["predictions"]
            query["after"] = page["next"]

    def fewer_samples(self, model: str, *, risk: float | None = None, label_delay: int | None = None) -> dict[str, Any]:
        """Backtest the model's own history with only some of the lab's results. It may take minutes."""
        return dict(self._call("GET", f"{_model(model)}/fewer-samples", risk=risk, label_delay=label_delay))

    def latest(self, model: str) -> Latest:
        """The prediction for the latest time, with its age."""
        return cast(Latest, self._call("GET", f"{_model(model)}/predictions/latest"))

    def board(self) -> list[dict[str, Any]]:
        """Each model's latest prediction, short trend and warnings, grouped by feed."""
        return list(self._call("GET", "/v1/board")["feeds"])

    def validation(
        self, model: str, *, start: date | str | int | None = None, end: date | str | int | None = None
    ) -> dict[str, Any]:
        """Whether the predictions agreed with the lab: a `verdict`, its `reasons`, and the pairs."""
        return self.request("GET", model, "/validation", start=start, end=end)

    def explanation(
        self, model: str, *, start: date | str | int | None = None, end: date | str | int | None = None
    ) -> dict[str, Any]:
        """Why the prediction moved from `start` to `end`. Without `start`, which tags drive it now."""
        return self.request("GET", model, "/explanation", start=start, end=end)

    def forecast(self, model: str) -> dict[str, Any]:
        """The `steps` of the quality over the dead time to come."""
        return self.request("GET", model, "/forecast")

    def what_if(
        self,
        model: str,
        changes: Mapping[str, float] | None = None,
        *,
        reach: float | None = None,
        by: str | None = None,
    ) -> dict[str, Any]:
        """The settled effect of moving some tags. It also finds the move of the tag `by` that would `reach` a value."""
        body = {"changes": dict(changes or {}), "reach": None if reach is None else {"value": reach, "tag": by}}
        return dict(self._call("POST", f"{_model(model)}/what-if", orjson.dumps(body)))

    @overload
    def request(
        self, method: str, model: str, route: str, *, format: Literal["csv", "line", "pi"], **query: Any
    ) -> Any: ...
    @overload
    def request(
        self, method: str, model: str, route: str = "", body: Mapping[str, Any] | None = None, **query: Any
    ) -> dict[str, Any]: ...
    def request(
        self, method: str, model: str, route: str = "", body: Mapping[str, Any] | None = None, **query: Any
    ) -> Any:
        """Any other route under a model, such as `/freeze`. A JSON reply comes decoded, and any other as text.

        Only a GET is retried: a rollback must not run twice.
        """
        content = None if body is None else orjson.dumps(body)
        return self._call(method, _model(model) + route, content, retry=method == "GET", **query)

    def export_model(self, model: str) -> bytes:
        """The model's settings and state, as a file for `import_model`."""
        return cast(bytes, self._call("GET", f"{_model(model)}/export"))

    def import_model(
        self,
        model: str,
        file: bytes,
        reason: str = "",
        who: str | None = None,
        *,
        feed: str | None = None,
        challenger: str | None = None,
    ) -> dict[str, Any]:
        """Create a model from an exported one, perhaps on a shared `feed`; or give a model a `challenger`."""
        query: dict[str, Any] = {"reason": reason, "who": who, "feed": feed, "challenger": challenger}
        return dict(self._call("POST", f"{_model(model)}/import", file, retry=False, **query))

    def delete_model(self, model: str, reason: str = "", who: str | None = None) -> None:
        """Its name is free at once, and `undelete_model` restores it for 30 days."""
        self._call("DELETE", _model(model), retry=False, reason=reason, who=who)

    def undelete_model(
        self, model: str, reason: str, who: str | None = None, *, id: int | None = None, new_name: str | None = None
    ) -> dict[str, Any]:
        """Restore the last model that was deleted under this name, or the one with an `id` from `deleted`."""
        return self.request("POST", model, "/undelete", {"reason": reason, "who": who, "id": id, "new_name": new_name})

    def deleted(self) -> dict[str, list[dict[str, Any]]]:
        """The deleted `models` and `feeds`, the latest first."""
        return dict(self._call("GET", "/v1/deleted"))

    def deleted_audit(self, id: int, **query: Any) -> dict[str, Any]:
        """A page of a deleted model's audit log."""
        return dict(self._call("GET", f"/v1/deleted/models/{id}/audit", **query))

    def configure_feed(
        self,
        feed: str,
        config: Mapping[str, Any],
        reason: str = "",
        who: str | None = None,
        expect_change: int | None = None,
    ) -> dict[str, Any]:
        """Create a feed that several models can share, or replace its configuration. `{}` is enough."""
        body = orjson.dumps(config)
        # A retry of a change that was made would no longer meet its own expectation.
        retry = expect_change is None
        return dict(self._call("PUT", _feed(feed), body, retry, reason=reason, who=who, expect_change=expect_change))

    def apply(
        self, settings: Mapping[str, Any], reason: str = "", who: str | None = None, *, dry_run: bool = False
    ) -> dict[str, Any]:
        """Make the service match `{feeds, defaults, models}`, wholly or not at all. It gives the `steps` taken."""
        return dict(self._call("POST", "/v1/apply", orjson.dumps(settings), reason=reason, who=who, dry_run=dry_run))

    def settings(self, feed: str | None = None) -> dict[str, Any]:
        """Those of every feed and model, or of one feed and its models, as `apply` takes them."""
        return dict(self._call("GET", "/v1/settings", feed=feed))

    def feed_status(self, feed: str) -> dict[str, Any]:
        return dict(self._call("GET", _feed(feed)))

    def feeds(self) -> list[dict[str, Any]]:
        return list(self._call("GET", "/v1/feeds")["feeds"])

    def delete_feed(self, feed: str, reason: str = "", who: str | None = None) -> None:
        self._call("DELETE", _feed(feed), retry=False, reason=reason, who=who)

    def undelete_feed(
        self, feed: str, reason: str, who: str | None = None, *, id: int | None = None, new_name: str | None = None
    ) -> dict[str, Any]:
        body = orjson.dumps({"reason": reason, "who": who, "id": id, "new_name": new_name})
        return dict(self._call("POST", f"{_feed(feed)}/undelete", body, retry=False))

    def send(
        self,
        feed: str,
        rows: Rows,
        batch_id: str | None = None,
        source: str | None = None,
        loaded: Loaded = None,
        bookmark: Bookmark | None = None,
    ) -> FeedReply:
        """Send readings to every model of a feed. The feed's status shows when each `source` last delivered."""
        return cast(FeedReply, self._post_batch(_feed(feed), rows, batch_id, source, loaded, bookmark))

    def send_labels(
        self, feed: str, rows: Rows, source: str | None = None, loaded: Loaded = None, bookmark: Bookmark | None = None
    ) -> LabelsReply:
        """Send lab results to a feed. Each of its models takes its own analysis."""
        return cast(
            LabelsReply, self._call("POST", f"{_feed(feed)}/labels", _body(rows), **_sender(source, loaded, bookmark))
        )

    def call(self, method: str, path: str, body: bytes | None = None, **query: Any) -> Any:
        """Any route that is safe to repeat, by its whole path."""
        return self._call(method, path, body, **query)

    def _post_batch(
        self,
        owner: str,
        rows: Rows,
        batch_id: str | None,
        source: str | None,
        loaded: Loaded,
        bookmark: Bookmark | None,
    ) -> Any:
        batch_id = batch_id or uuid.uuid4().hex
        return self._call(
            "POST", f"{owner}/batches", _body(rows), batch_id=batch_id, **_sender(source, loaded, bookmark)
        )

    def _call(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        retry: bool = True,
        headers: Mapping[str, str] | None = None,
        **query: Any,
    ) -> Any:
        params = {key: str(value) for key, value in query.items() if value is not None}
        retrying = Retrying(
            retry=retry_if_exception(is_away),
            wait=_pause,
            stop=stop_before_delay(self._patience if retry else 0),
            reraise=True,
        )
        return retrying(self._call_once, method, path.removesuffix("/"), body, params, headers)

    def _call_once(
        self, method: str, path: str, body: bytes | None, params: dict[str, str], headers: Mapping[str, str] | None
    ) -> Any:
        try:
            reply = self._http.request(method, path, content=body, params=params, headers=headers)
        except httpx.TransportError as error:
            raise ServiceError(f"The service at {self._http.base_url} cannot be reached: {error}") from None
        if reply.is_success:
            return _decoded(reply)
        is_problem = "problem+json" in reply.headers.get("content-type", "")
        message, asked = reply.json()["detail"] if is_problem else reply.reason_phrase, reply.headers.get("retry-after")
        raise ServiceError(message, reply.status_code, retry_after=int(asked) if asked and asked.isdigit() else 0)


def _pause(attempt: RetryCallState) -> float:
    error = attempt.outcome.exception() if attempt.outcome else None
    return max(_BACKING_OFF(attempt), error.retry_after if isinstance(error, ServiceError) else 0)


def _model(name: str) -> str:
    return f"/v1/models/{quote(name, safe='')}"


def _feed(name: str) -> str:
    return f"/v1/feeds/{quote(name, safe='')}"


def _sender(source: str | None, loaded: Loaded, bookmark: Bookmark | None) -> dict[str, Any]:
    progress = {"loaded": loaded[0], "of": loaded[1]} if loaded else {}
    return {"source": source} | progress | (bookmark._asdict() if bookmark else {})


def _decoded(reply: httpx.Response) -> Any:
    if reply.headers.get("content-type", "").startswith("text/"):
        return reply.text
    if reply.headers.get("content-type") == "application/octet-stream":
        return reply.content
    return orjson.loads(reply.content or b"{}")


def _body(rows: Rows) -> bytes:
    if isinstance(rows, bytes):
        return rows
    if not isinstance(rows, Sequence):
        frame = nw.from_native(rows, eager_only=True)
        index: Any = nw.maybe_get_index(frame)
        rows = [{str(name): value for name, value in row.items()} for row in frame.iter_rows(named=True)]
        if getattr(index, "inferred_type", None) == "datetime64":
            rows = [{"timestamp": moment, **row} for moment, row in zip(index, rows, strict=True)]
    return orjson.dumps({"rows": list(rows)}, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)


def _plain(value: Any) -> str | None:
    """What JSON has no type for: pandas' times and its marks for a missing value, and decimals."""
    if str(value) in ("NaT", "<NA>"):
        return None
    return value.isoformat() if isinstance(value, date) else str(value)
