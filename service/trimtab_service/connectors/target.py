"""The feed or model that a source sends to, or that a sink reads from."""

import time
from dataclasses import asdict, dataclass
from typing import Any

from trimtab.base.config import micros
from trimtab.base.errors import Notice
from trimtab_service.client import Client, ServiceError
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.state import Memory

_REFRESH_SECONDS = 300
_LEARNING_SECONDS = 30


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
    def __init__(self, client: Client, memory: Memory, *, name: str, is_feed: bool) -> None:
        self.client, self.name, self.is_feed, self._memory = client, name, is_feed, memory
        self._layout: Layout | None = None
        self._asked_at = 0.0

    def __str__(self) -> str:
        return f"the {'feed' if self.is_feed else 'model'} {self.name}"

    def layout(self) -> Layout:
        if self._layout is None or time.monotonic() - self._asked_at > _REFRESH_SECONDS:
            layout = self._ask()
            if layout != self._layout:
                self._memory.put("layout", asdict(layout))
            self._layout, self._asked_at = layout, time.monotonic()
        return self._layout

    def last_layout(self) -> Layout:
        """For work that must go on while the service is away, and must never wait for it."""
        if self._layout is None and (stored := self._memory.get("layout")):
            return Layout(**stored)
        return self._layout or self.layout()

    def send(
        self, body: bytes, source: str | None, *, labels: bool = False, batch_id: str | None = None
    ) -> list[Notice]:
        if labels:
            return (self.client.send_labels if self.is_feed else self.client.label)(self.name, body, source)["warnings"]
        if feed := self.layout().shared_feed:
            raise ConnectorError(f'The model {self.name} gets its readings from a feed. Write feed = "{feed}".')
        post = self.client.send if self.is_feed else self.client.predict
        return post(self.name, body, batch_id, source)["warnings"]

    def let_learn(self) -> None:
        """Give the worker time, so that a back-fill is predicted by a model that learns along the way."""
        for model in self.layout().models:
            try:
                self.client.status(model, wait=_LEARNING_SECONDS)
            except ServiceError:
                # The next request meets the same trouble, if it matters.
                return

    def check_access(self, *, labels: bool) -> None:
        """An empty body is refused after the key and the route have been checked, so it stores nothing."""
        try:
            self.send(b"", None, labels=labels)
        except ServiceError as error:
            if error.status != 422:
                raise

    def _ask(self) -> Layout:
        try:
            status = self.client.feed_status(self.name) if self.is_feed else self.client.status(self.name)
        except ServiceError as error:
            if error.status == 404:
                raise ConnectorError(f"The service does not have {self}. Create it, or correct the name.") from None
            raise
        models: list[str] = status["models"] if self.is_feed else [self.name]
        configs = [self.client.status(model)["config"] for model in models] if self.is_feed else [status["config"]]
        reading: dict[str, Any] = status["config"]["input"]
        if shared := status["config"].get("feed"):
            reading = self.client.feed_status(shared)["config"]["input"]
        targets = {config["target"].casefold() for config in configs}
        aliases = [sent.casefold() for sent, tag in reading.get("aliases", {}).items() if tag.casefold() in targets]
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
