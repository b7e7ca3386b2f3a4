"""Running the application on uvicorn."""

import logging
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

import uvicorn

from trimtab.base.errors import ConfigError
from trimtab_service.api.access import is_loopback
from trimtab_service.api.app import create_app
from trimtab_service.core.admin.keys import list_keys
from trimtab_service.core.upgrade.starting import open_upgraded
from trimtab_service.settings import Settings

logger = logging.getLogger(__name__)
_DRAIN_SECONDS = 25
_WINDOWS_SOCKETS = 400
_MESSAGE_BYTES = 16 * 2**20


def serve(settings: Settings, on_start: Callable[[str], None]) -> None:
    """Serve until SIGTERM or Ctrl-C. `on_start` is told the address once requests are taken."""
    # A request gives up the interpreter dozens of times, and beside an upload would wait this long to get it back.
    sys.setswitchinterval(0.0005)
    service = open_upgraded(settings)
    is_guarded = settings.oidc_issuer or list_keys(service)
    if not (is_loopback(settings.host) or settings.allow_unauthenticated or is_guarded):
        raise ConfigError(
            f"Serving on {settings.host} would let anyone on the network change the models. Create a key first with "
            "`trimtab keys create NAME --role admin`, or pass --allow-unauthenticated."
        )
    app = create_app(service)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        forwarded_allow_ips=settings.trusted_proxies or None,
        **loop_options(sys.platform),
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        timeout_keep_alive=75,
        ws_max_size=_MESSAGE_BYTES,
        ws_per_message_deflate=False,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise ConfigError(f"The TLS certificate or its key cannot be used: {error}") from None
    listener = _listen(settings)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = f"http{'s' if settings.tls_cert else ''}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            logger.info("Serving on %s", url)
            on_start(url)

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            app.state.shared.changes.draining = True
            # Not through uvicorn's own, which would raise the signal again and end the process as if killed.
            self.force_exit, self.should_exit = self.should_exit, True

    with suppress(KeyboardInterrupt):
        Server(config).run([listener])
    logger.info("The service has stopped")


def loop_options(platform: str) -> dict[str, Any]:
    """Windows' default loop stops listening for good when a client drops its connection early.

    The other loop there fails past 512 sockets, so further clients are told to come back.
    """
    return {"loop": "asyncio:SelectorEventLoop", "limit_concurrency": _WINDOWS_SOCKETS} if platform == "win32" else {}


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise ConfigError(f"Cannot listen on port {settings.port}: {error.strerror}. Try another --port.") from None
    # Connections inherit this. Without it, a reply's second packet waits 40 ms for the first's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
