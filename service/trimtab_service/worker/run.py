"""The two ways to run a worker: inside the server, or as a process of its own."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from trimtab.base.errors import ConfigError
from trimtab_service.core.service import Service
from trimtab_service.core.upgrade.starting import open_upgraded
from trimtab_service.settings import Settings
from trimtab_service.worker.advancer import Advancer
from trimtab_service.worker.notifier import notifying
from trimtab_service.worker.nudging import Nudger

logger = logging.getLogger(__name__)


@contextmanager
def beside_server(service: Service, notify: Callable[[int], None]) -> Iterator[None]:
    """With Redis, pass wake-ups to and from the other processes. Without it, do the work here."""
    service.nudgers.append(Nudger(service).nudge)
    if url := service.settings.redis_url:
        from trimtab_service.worker.relay import Relay

        relay = Relay(url.get_secret_value())
        relay.listen(notify)
        service.listeners.append(relay.changed)
        yield
        return
    advancer = Advancer(service)
    service.listeners.append(advancer.wake)
    try:
        with notifying(service):
            yield
    finally:
        advancer.stop()


def run_worker(settings: Settings) -> None:
    """Work until SIGTERM or Ctrl-C."""
    from trimtab_service.worker.relay import Relay

    if settings.redis_url is None:
        raise ConfigError(
            "A separate worker needs TRIMTAB_DATABASE_URL and TRIMTAB_REDIS_URL. Without them, `trimtab serve` "
            "includes its own."
        )
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    service = open_upgraded(settings)
    relay, advancer = Relay(settings.redis_url.get_secret_value()), Advancer(service)
    service.listeners += [relay.changed, advancer.wake]
    try:
        consumer = relay.consume(advancer.advance)
        with notifying(service):
            logger.info("The worker is ready")
            while not stopping.wait(1):
                pass  # A wait without a timeout cannot be interrupted on Windows.
    finally:
        advancer.stop()
    consumer.stop(timeout=2000)
    logger.info("The worker has stopped")
