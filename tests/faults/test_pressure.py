"""Overload, slow clients and shutdown."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from websockets.sync.client import connect

from tests.support.api import Remote, ok, refusal
from tests.support.processes import Server
from tests.support.servers import eventually

REGRESSION = {"task": "regression"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(data_dir=tmp_path_factory.mktemp("data"), max_requests=1, max_streams=20) as running:
        yield running


def many_rows(count):
    return b"a,b\n" + b"1.5,2\n" * count


def test_past_its_capacity_the_service_asks_clients_to_come_back(server):
    model = Remote(server, REGRESSION)
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: model.post("/batches", content=many_rows(20_000)), range(6)))
    refused = [reply for reply in replies if not reply.is_success]
    assert 0 < len(refused) < 6
    assert all("too many requests" in refusal(reply, 429) and reply.headers["retry-after"] for reply in refused)
    assert ok(model.get())["counts"]["rows"] == 20_000 * (6 - len(refused))


def test_clients_that_do_not_read_cannot_grow_memory(server):
    def megabytes():
        text = server.http.get("/metrics").text
        if not (found := re.search(r"^trimtab_process_resident_memory_bytes (.*)", text, re.MULTILINE)):
            pytest.skip("needs Linux, to read the memory in use")
        return float(found[1]) / 2**20

    model = Remote(server, REGRESSION)
    for _ in range(10):
        ok(model.post("/batches", content=many_rows(20_000)))
    model.settle()
    before = megabytes()
    with ExitStack() as open_now:
        # Between them they are owed about 500 MB.
        stalled = [connect(f"{model.stream_url}?after=", max_queue=1, close_timeout=0) for _ in range(19)]
        for stream in stalled:
            open_now.enter_context(stream)
        with connect(f"{model.stream_url}?after=") as reader:
            assert "WebSockets" in refusal(model.get("/predictions", wait=1), 429)
            rows = 0
            while rows < 200_000:
                rows += len(json.loads(reader.recv(60)).get("predictions", ()))
        assert megabytes() - before < 60
    eventually(lambda: model.get("/predictions", wait=1, limit=1).is_success)


def test_sigterm_finishes_what_is_under_way(tmp_path):
    with Server(data_dir=tmp_path) as server, ThreadPoolExecutor() as pool:
        model, body = Remote(server, REGRESSION), many_rows(10)
        poll = pool.submit(httpx.get, f"{server.url}{model.path}/adaptations?wait=600", timeout=30)
        with socket.create_connection(("127.0.0.1", server.port), 30) as upload:
            head = f"POST {model.path}/batches HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
            upload.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert upload.recv(100).startswith(b"HTTP/1.1 100")
            ok(httpx.get(f"{server.url}{model.path}/predictions?wait=0.5"))
            server.process.terminate()
            assert ok(poll.result())["adaptations"] == []
            upload.sendall(body)
            assert upload.recv(100).startswith(b"HTTP/1.1 200")
        assert server.process.wait(30) == 0
        assert [json.loads(line)["level"] for line in server.output.splitlines()] == ["info", "info"]
