"""Wake-ups between processes, over Redis: Dramatiq messages for workers, and a channel for waiting clients.

Nothing here is needed for correctness, and none of it is on the path of a request.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import dramatiq
import redis
from dramatiq.brokers.redis import RedisBroker

from trimtab_service.storage.cache import connect_redis

logger = logging.getLogger(__name__)
_QUEUE, _ACTOR = "advances", "advance"
_CHANGES, _QUEUED = "trimtab:changes", "trimtab:queued:"
_QUEUED_SECONDS, _PAUSE_SECONDS = 5, 1


class Relay:
    def __init__(self, url: str) -> None:
        self._client = connect_redis(url, timeout=2)
        self._broker = RedisBroker(client=self._client, namespace="trimtab", middleware=[])  # type: ignore[no-untyped-call]
        self._outbox: queue.SimpleQueue[tuple[int, bool]] = queue.SimpleQueue()
        threading.Thread(target=self._send_for_ever, name="relay", daemon=True).start()

    def changed(self, model_id: int, urgent: bool) -> None:
        self._outbox.put((model_id, urgent))

    def listen(self, notify: Callable[[int], None]) -> None:
        """Tell `notify` of changes that any process commits."""

        def listen_for_ever() -> None:
            while True:
                with suppress(redis.RedisError), self._client.pubsub(ignore_subscribe_messages=True) as channel:
                    channel.subscribe(_CHANGES)
                    while True:
                        message = channel.get_message(timeout=30)
                        for word in message["data"].split() if message else ():
                            notify(int(word))
                time.sleep(_PAUSE_SECONDS)

        threading.Thread(target=listen_for_ever, name="listener", daemon=True).start()

    def consume(self, advance: Callable[[int], None]) -> dramatiq.Worker:
        """Start taking messages. One that fails is not retried: the failure goes to SQL, and so does the sweep."""

        def take(model_id: int) -> None:
            with suppress(redis.RedisError):
                self._client.delete(f"{_QUEUED}{model_id}")
            advance(model_id)

        dramatiq.actor(actor_name=_ACTOR, queue_name=_QUEUE, broker=self._broker)(take)
        # The timeout bounds how long an idle worker takes to notice a message.
        worker = dramatiq.Worker(self._broker, worker_threads=1, worker_timeout=50)
        worker.start()
        return worker

    def _send_for_ever(self) -> None:
        while True:
            changes = {self._outbox.get(), *(self._outbox.get() for _ in range(self._outbox.qsize()))}
            try:
                self._client.publish(_CHANGES, " ".join({str(model_id) for model_id, _ in changes}))
                for model_id, urgent in changes:
                    # One message a model at a time, or a busy model's would starve the others.
                    if urgent and self._client.set(f"{_QUEUED}{model_id}", 1, nx=True, ex=_QUEUED_SECONDS):
                        self._broker.enqueue(dramatiq.Message(_QUEUE, _ACTOR, (model_id,), {}, {}))
            except (redis.RedisError, dramatiq.DramatiqError) as error:
                logger.warning("Redis is not available, so workers and clients poll SQL: %s", error)
                time.sleep(_PAUSE_SECONDS)
