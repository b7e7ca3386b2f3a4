"""Large and packed bodies are read where they can be stopped. benchmarks/bodies.py sends really big ones."""

import asyncio
import gzip
from contextlib import closing

import orjson
import pytest
from websockets.sync.client import connect

from tests.support.api import Remote, ok, refusal
from tests.support.bench import FeedBench
from tests.support.exports import Read, workbook
from tests.support.feeds import minute
from tests.support.servers import skip_if_quick
from trimtab.base.errors import LimitError
from trimtab.feed import allowance
from trimtab_service.api import capacity
from trimtab_service.core.errors import OverloadedError
from trimtab_service.ingest import limits
from trimtab_service.ingest.weight import LIGHT_BYTES, is_light
from trimtab_service.settings import Settings
from trimtab_service.worker import jobs
from trimtab_service.worker.bodies import Spooled, decode, vetted

REGRESSION = {"task": "regression"}
PADDING = b"\n" * LIGHT_BYTES


def heavy(body):
    return orjson.dumps(body) + PADDING


@pytest.mark.parametrize(
    ("body", "light"),
    [
        (b"a,b\n1,2", True),
        (gzip.compress(b"a,b\n1,2"), True),
        (gzip.compress(b"a,b\n1,2")[:-9] + b"damaged", True),
        (b"a" + PADDING, False),
        (gzip.compress(b"a" + PADDING), False),
        (gzip.compress(b"a") + gzip.compress(PADDING), False),
        (b"PAR1", False),
        (gzip.compress(b"PK\x03\x04"), False),
    ],
    ids=lambda value: str(value if isinstance(value, bool) else len(value)),
)
def test_what_is_light(body, light):
    assert is_light(body) == light


def test_a_heavy_body_is_answered_like_a_light_one(server):
    rows = [{"timestamp": minute(row), "a": "Bad" if row == 1 else row, "b": 1} for row in (2, 0, 1)]
    readings, labels = {"batch_id": "one", "rows": rows}, {"rows": [{"timestamp": minute(2), "value": 5}]}
    light, large = Remote(server, REGRESSION), Remote(server, REGRESSION)
    reply = ok(large.post("/batches", content=heavy(readings)))
    assert reply == ok(light.post("/batches", readings))
    assert [item["timestamp"] for item in reply["predictions"]] == [row["timestamp"] for row in rows]
    assert "bad_value" in [warning["code"] for warning in reply["warnings"]]
    assert ok(large.post("/labels", content=heavy(labels))) == ok(light.post("/labels", labels))
    assert "malformed" in refusal(large.post("/batches", content=b'{"rows"' + PADDING), 422)
    assert "not a model's file" in refusal(Remote(server).post("/import", content=b"x" + PADDING), 422)
    with connect(large.stream_url) as socket:
        socket.send(heavy({"id": 7, "rows": [{"timestamp": minute(3), "a": 3, "b": 1}]}))
        answer = next(message for message in map(orjson.loads, socket) if message["type"] in ("accepted", "error"))
    assert (answer["id"], len(answer["predictions"])) == (7, 1)


def test_a_feed_remembers_what_a_heavy_body_proved(server):
    model = Remote(server, REGRESSION)
    ok(model.post("/batches", content=workbook([["Time", "a"], ["25/03/2025 06:00", 1], ["26/03/2025 06:00", 2]])))
    (prediction,) = ok(model.post("/batches", content=b"Time,a\n01/04/2025 06:00,3\n"))["predictions"]
    assert prediction["timestamp"].startswith("2025-04-01")


def test_heavy_files_are_tried_on_the_new_model_page(server):
    export = heavy({"rows": [{"timestamp": minute(row), "a": row} for row in range(3)]})
    lab = f"sampled_at,result\n{minute(1)},5\n".encode()
    for _ in range(2):  # The second would wait in vain if the first kept its turn.
        reply = server.http.post("/dashboard/trial/read", params={"lab_bytes": len(lab)}, content=export + lab)
        survey = orjson.loads(reply.content)
        assert (survey["rows"], survey["analyses"][0]["results"]) == (3, 1)


# A job's process cannot import this module, so its readers are built in: `exec` runs the body.
@pytest.mark.parametrize(
    ("reading", "seconds", "complaint"),
    [
        ("import time; room = b'x' * 400 * 2**20; time.sleep(20)", 15, "too much memory"),
        ("while True: pass", 0.1, "too long"),
        ("import os; os._exit(1)", 15, "could not be read"),
    ],
    ids=["memory", "time", "crash"],
)
def test_a_reader_that_runs_away_is_stopped_and_the_next_one_works(tmp_path, monkeypatch, reading, seconds, complaint):
    skip_if_quick()
    monkeypatch.setattr(jobs, "_LEAST_MEMORY", 300 * 2**20)
    monkeypatch.setattr(jobs, "_SERVICE_MEMORY", 0)
    (path := tmp_path / "body").write_text(reading)
    with closing(jobs.Jobs()) as pool:
        with pytest.raises(LimitError, match=complaint):
            vetted(Spooled(path, pool, seconds), exec)
        assert decode(Spooled(path, pool, 15), len) == len(reading)


def test_heavy_bodies_take_turns_while_small_ones_pass_and_no_file_is_left(monkeypatch):
    monkeypatch.setattr(capacity, "SECONDS_TO_WAIT", 0.01)
    room = capacity.Capacity(Settings(), jobs.Jobs())

    async def send():
        async with room.message(b"1" + 2 * PADDING + b"2") as first:
            assert first.path.read_bytes() == b"1" + 2 * PADDING + b"2"
            with pytest.raises(OverloadedError, match="another large body"):
                async with room.message(2 * PADDING):
                    pass
            async with room.message(b"{}") as small:
                assert small == b"{}"
        async with room.message(2 * PADDING) as second:
            return first.path.parent, second.path.parent

    assert not any(folder.exists() for folder in asyncio.run(send()))


def test_a_feeds_models_share_the_limits_of_a_request_and_a_refusal_stores_nothing(service, monkeypatch):
    for name, value in {"REQUEST_ROWS": 8, "REQUEST_LABELS": 4, "PART_ROWS": 1}.items():
        monkeypatch.setattr(allowance, name, value)
    feed, rows = FeedBench(service), [{"timestamp": minute(row), "a": row} for row in range(5)]
    models = [feed.add({"task": "regression", "target": target}) for target in "xy"]
    with pytest.raises(LimitError, match="with 2 models can have up to 4 rows, and this one has 5"):
        feed.post(rows)
    with pytest.raises(LimitError, match="up to 2 labels"):
        feed.post([row | {"y": row["a"]} for row in rows[:3]])
    assert feed.status()["rows"] == 0
    feed.post(rows[:4])
    assert [len(model.predictions()) for model in models] == [4, 4]


@pytest.mark.parametrize("start", ["", "\n"])
def test_json_of_countless_lists_is_not_parsed(monkeypatch, start):
    monkeypatch.setattr(limits, "MAX_JSON_CONTAINERS", 5)
    with pytest.raises(LimitError, match="JSON objects and lists"):
        Read(start + '{"columns":["a"],"data":[[1],[1],[1]]}')
