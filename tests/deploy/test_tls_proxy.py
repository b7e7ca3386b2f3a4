"""Signing in and the WebSocket, through nginx ending TLS. To the service, the proxy is another host."""

import json
import ssl
import sys
from dataclasses import dataclass

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.api import ok
from tests.support.processes import Server, trimtab
from tests.support.proxy import behind_nginx
from tests.support.servers import free_port

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, where all of 127.0.0.0/8 is loopback")

TRUSTED, STRANGER = "127.0.0.2", "127.0.0.3"


@dataclass
class Proxy:
    ports: dict[str, int]
    """By the address from which nginx passes a request on."""
    tls: ssl.SSLContext
    key: str

    def browser(self, source):
        url = f"https://127.0.0.1:{self.ports[source]}"
        return httpx.Client(base_url=url, verify=self.tls, headers={"Origin": url}, timeout=60)


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("proxy"), {source: free_port() for source in (TRUSTED, STRANGER)}
    key = trimtab("keys", "create", "engineer", "--role", "admin", data_dir=folder).stdout.strip()
    with Server(data_dir=folder, trusted_proxies=TRUSTED) as server, behind_nginx(folder, server.url, ports) as tls:
        yield Proxy(ports, tls, key)


@pytest.mark.parametrize(("source", "secure"), [(TRUSTED, True), (STRANGER, False)])
def test_only_a_trusted_proxy_is_believed_that_the_browser_used_tls(proxy, source, secure):
    with proxy.browser(source) as browser:
        ok(browser.post("/dashboard/session", headers={"X-API-Key": proxy.key}))
        (cookie,) = browser.cookies.jar
        assert (cookie.secure, cookie.has_nonstandard_attr("HttpOnly")) == (secure, True)
        assert ok(browser.get("/dashboard/session"))["key"] == "engineer"


def test_the_websocket_takes_the_cookie_and_pushes_predictions(proxy):
    with proxy.browser(TRUSTED) as browser:
        ok(browser.post("/dashboard/session", headers={"X-API-Key": proxy.key}))
        ok(browser.put("/v1/models/behind-tls", json={"task": "regression"}))
        address = f"wss://127.0.0.1:{proxy.ports[TRUSTED]}/v1/models/behind-tls/stream"
        origin = browser.headers["Origin"]
        cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}
        with connect(address, ssl=proxy.tls, origin=origin, additional_headers=cookie) as stream:
            issued = ok(browser.post("/v1/models/behind-tls/batches", json={"rows": [{"flow": 1}]}))["predictions"]
            assert json.loads(stream.recv(30))["predictions"] == issued
        for status, headers, page in ((401, {}, origin), (403, cookie, "https://elsewhere.invalid")):
            with pytest.raises(InvalidStatus, match=str(status)):
                connect(address, ssl=proxy.tls, origin=page, additional_headers=headers)
