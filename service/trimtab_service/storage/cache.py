"""Snapshots by SHA-256, in memory or in Redis. Either may lose anything: SQL can supply or recompute it."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

import redis
from cachetools import LRUCache
from redis.backoff import NoBackoff
from redis.retry import Retry

from trimtab.base.snapshot import digest

log = logging.getLogger(__name__)
_Value = TypeVar("_Value")
_KEY = "trimtab:snapshot:"
_LIFETIME_SECONDS = 7 * 86_400
_PAUSE_SECONDS = 3


class MemoryBudget(Generic[_Value]):
    """Keeps the most recently used values that fit a budget of bytes, and always the newest. Threads may share it."""

    def __init__(self, budget: int) -> None:
        self._items: LRUCache[Hashable, tuple[_Value, int]] = LRUCache(budget, lambda item: min(item[1], budget))
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> _Value | None:
        with self._lock:
            return self._items.get(key, (None, 0))[0]

    def put(self, key: Hashable, value: _Value, size: int) -> None:
        with self._lock:
            self._items[key] = (value, size)

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._items.pop(key, None)


class SnapshotCache(Protocol):
    def get(self, model: int, names: Sequence[str]) -> dict[str, bytes]:
        """Those that are there and match their names."""

    def put(self, model: int, blobs: Mapping[str, bytes], superseded: Sequence[str] = ()) -> None: ...


class MemoryCache:
    def __init__(self, budget: int) -> None:
        self._recent: MemoryBudget[bytes] = MemoryBudget(budget)

    def get(self, model: int, names: Sequence[str]) -> dict[str, bytes]:
        return {name: data for name in names if (data := self._recent.get((model, name))) is not None}

    def put(self, model: int, blobs: Mapping[str, bytes], superseded: Sequence[str] = ()) -> None:
        for name in superseded:
            self._recent.drop((model, name))
        for name, data in blobs.items():
            self._recent.put((model, name), data, len(data))


def connect_redis(url: str, timeout: float | None = 0.5) -> redis.Redis:
    """A client that gives up at once: nothing here is worth making a prediction wait for."""
    return redis.Redis.from_url(url, socket_timeout=timeout, socket_connect_timeout=0.5, retry=Retry(NoBackoff(), 0))


class RedisCache:
    def __init__(self, url: str) -> None:
        self._client = connect_redis(url)
        self._paused_until = 0.0

    def get(self, model: int, names: Sequence[str]) -> dict[str, bytes]:
        found = self._attempt(lambda: self._client.mget([f"{_KEY}{model}:{name}" for name in names])) if names else None
        pairs = zip(names, found or (), strict=False)
        return {name: data for name, data in pairs if isinstance(data, bytes) and digest(data) == name}

    def put(self, model: int, blobs: Mapping[str, bytes], superseded: Sequence[str] = ()) -> None:
        pipeline = self._client.pipeline(transaction=False)
        for name in superseded:
            pipeline.unlink(f"{_KEY}{model}:{name}")
        for name, data in blobs.items():
            pipeline.set(f"{_KEY}{model}:{name}", data, ex=_LIFETIME_SECONDS)
        self._attempt(pipeline.execute)

    def reachable(self) -> bool:
        return bool(self._attempt(self._client.ping))

    def _attempt(self, call: Callable[[], _Value]) -> _Value | None:
        if time.monotonic() < self._paused_until:
            return None
        try:
            return call()
        except redis.RedisError as error:
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
            log.warning("Redis is not available, so SQL serves alone: %s", error)
            return None
