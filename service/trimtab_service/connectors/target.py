"""The feed or model that a source sends to, or that a sink reads from."""

import hashlib
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from trimtab.base.config import ModelConfig, micros
from trimtab.base.errors import Notice
from trimtab_service.client import Bookmark, Client, Prediction, ServiceError, is_away
from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.pages import encoded
from trimtab_service.connectors.report import logger
from trimtab_service.connectors.state import Memory, Progress, State

_REFRESH_SECONDS, _VERIFY_SECONDS = 60, 5
_LEARNING_SECONDS, _LEARNING_WAITS = 30, 4


class RewoundError(Exception):
    """The service has lost some of what it was sent, and the sources' memories have been put back."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the connector needs of a feed's and its models' settings."""

    created_at: str
    interval: int
    """0 without a grid."""
    max_hold: int
    """0 if not set."""
    timezone: str | None
    shared_feed: str | None
    """The feed that a model is on, if it has none of its own."""
    models: list[str]
    label_tags: list[str]
    """The names, in lower case, under which a column of readings is taken as labels."""
    categories: list[str]


class Target:
    def __init__(self, client: Client, state: State, *, name: str, is_feed: bool) -> None:
        self.client, self.name, self.is_feed, self._state = client, name, is_feed, state
        self._path = f"/v1/{'feeds' if is_feed else 'models'}/{name}"
        self.memory = Memory(state, f"layout {is_feed} {name}")
        self.settings: dict[str, Any] = {}
        """The feed's or model's own, as of the last `layout`."""
        self.newest_row = -clock.FOR_EVER
        self._proofs: dict[str, list[str]] = {}
        self._layout: Layout | None = None
        self._configs: list[ModelConfig] = []
        self._asked_at = self._verified_at = -math.inf
        self._delivery = 0
        """The last one that the service has. A number is its time, so none is used again after a restore."""
        self._not_learning: set[str] = set()

    def __str__(self) -> str:
        return f"the {'feed' if self.is_feed else 'model'} {self.name}"

    def progress(self, owner: str) -> Progress:
        return Progress(self._state, owner, str(self), lambda: self._delivery)

    def layout(self, *, afresh: bool = False) -> Layout:
        if afresh or self._layout is None or time.monotonic() - self._asked_at > _REFRESH_SECONDS:
            layout = self._ask()
            if layout != self._layout:
                self.memory.put("layout", asdict(layout))
            self._layout, self._asked_at = layout, time.monotonic()
        return self._layout

    def last_layout(self) -> Layout:
        """For work that must go on while the service is away, and must never wait for it."""
        if self._layout is None and (stored := self.memory.get("layout")):
            return Layout(**stored)
        return self._layout or self.layout()

    def configs(self) -> list[ModelConfig]:
        self.layout()
        return self._configs

    @property
    def rules(self) -> str:
        """It changes with the settings, and with what the feed has learned of how its files are written."""
        return hashlib.sha256(encoded([self.settings, self._proofs])).hexdigest()[:16]

    def received(self) -> dict[str, Any]:
        with self._existing():
            return dict(self.client.call("GET", f"{self._path}/senders/{self._state.sender}"))

    def verify(self, *, now: bool = False) -> None:
        """Raises `RewoundError` after a restore, or if the model or feed has been made again."""
        self.layout()
        if not now and time.monotonic() - self._verified_at < _VERIFY_SECONDS:
            return
        found = self.received()
        is_lost = found["delivery"] < self._delivery
        if is_lost:
            self.layout(afresh=True)
        is_lost |= self._state.rewind(str(self), found["delivery"])
        self._delivery, self._proofs, self._verified_at = found["delivery"], found["layout"], time.monotonic()
        self.newest_row = clock.parsed(found["newest_row"]) if found["newest_row"] else -clock.FOR_EVER
        if is_lost:
            logger.warning("The service lacks some of what was sent to %s, which is sent again.", self)
            raise RewoundError

    def send(
        self, body: bytes, source: str | None, *, labels: bool = False, batch_id: str | None = None
    ) -> list[Notice]:
        bookmark = Bookmark(self._state.sender, max(clock.now(), self._delivery + 1), self._delivery)
        try:
            warnings = self._post(body, source, labels, batch_id, bookmark)
        except ServiceError as error:
            if error.status == 412:
                self.verify(now=True)
            raise
        self._delivery = bookmark.delivery
        return warnings

    def show_layout(self, file: bytes, *, labels: bool) -> None:
        """Have the feed remember what a file proves. If the file is bad, that shows when it is sent."""
        try:
            self.client.call("POST", f"{self._path}/layout", file, labels=labels)
        except ServiceError as error:
            if is_away(error):
                raise

    def let_learn(self, stop: threading.Event) -> None:
        """Wait for the worker, so that a back-fill is predicted by a model that learns along the way."""
        for model in self.layout().models:
            # A model that is stuck, or rebuilds for long, must not hold up every request for its siblings.
            waits = [0] if model in self._not_learning else [_LEARNING_SECONDS] * _LEARNING_WAITS
            if any(stop.is_set() or self._has_learned(model, wait) for wait in waits):
                self._not_learning.discard(model)
            else:
                self._not_learning.add(model)

    def check_access(self, *, labels: bool) -> None:
        """An empty body is refused after the key and the route have been checked, so it stores nothing."""
        try:
            self._post(b"", None, labels, None, None)
        except ServiceError as error:
            if error.status != 422:
                raise

    def _has_learned(self, model: str, wait: float) -> bool:
        try:
            return not self.client.status(model, wait=wait)["pending"]
        except ServiceError as error:
            if is_away(error):
                raise
            # It has been deleted.
            return True

    def _post(
        self, body: bytes, source: str | None, labels: bool, batch_id: str | None, bookmark: Bookmark | None
    ) -> list[Notice]:
        client, name = self.client, self.name
        if labels:
            return (client.send_labels if self.is_feed else client.label)(name, body, source, None, bookmark)[
                "warnings"
            ]
        if feed := self.layout().shared_feed:
            raise ConnectorError(f'The model {name} gets its readings from a feed. Write feed = "{feed}".')
        issued: list[Prediction]
        if self.is_feed:
            reply = client.send(name, body, batch_id, source, None, bookmark)
            issued = [each for model in reply["models"].values() for each in model["predictions"][-1:]]
            warnings = reply["warnings"]
        else:
            own = client.predict(name, body, batch_id, source, None, bookmark)
            issued, warnings = own["predictions"][-1:], own["warnings"]
        times = [clock.parsed(each["timestamp"]) for each in issued if each["timestamp"]]
        self.newest_row = max([self.newest_row, *times])
        return warnings

    @contextmanager
    def _existing(self) -> Iterator[None]:
        try:
            yield
        except ServiceError as error:
            if error.status == 404:
                raise ConnectorError(f"The service does not have {self}. Create it, or correct the name.") from None
            raise

    def _ask(self) -> Layout:
        with self._existing():
            status = self.client.feed_status(self.name) if self.is_feed else self.client.status(self.name)
        models: list[str] = status["models"] if self.is_feed else [self.name]
        configs = [self.client.status(model)["config"] for model in models] if self.is_feed else [status["config"]]
        reading: dict[str, Any] = status["config"]["input"]
        if shared := status["config"].get("feed"):
            reading = self.client.feed_status(shared)["config"]["input"]
        targets = {config["target"].casefold() for config in configs}
        aliases = [sent.casefold() for sent, tag in reading.get("aliases", {}).items() if tag.casefold() in targets]
        self.settings, self._configs = status["config"], list(map(ModelConfig.model_validate, configs))
        return Layout(
            created_at=status["created_at"],
            interval=micros(reading.get("interval")),
            max_hold=micros(reading.get("max_hold")),
            timezone=reading.get("timezone"),
            shared_feed=shared,
            models=models,
            categories=[tag.casefold() for tag in reading.get("categories", ())],
            label_tags=sorted([*targets, *aliases]),
        )
