"""Clients that keep sending and polling through any fault, and the account that is settled afterwards."""

import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from tests.support.api import Remote, ok
from tests.support.bench import Bench
from tests.support.feeds import plant, values
from tests.support.servers import eventually
from trimtab_service.core.log.events import read_events
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings

MODELS = {
    "bank": {"task": "regression"},
    "sable": {"task": "regression", "algorithm": "sable", "batch_size": 40, "folds": 3},
    "dwm": {"task": "classification", "algorithm": "dwm", "batch_size": 40, "folds": 3},
}
# Each sender's address, and the models that its rows go to.
FEEDS = {"feeds/unit": ("bank", "sable"), "models/dwm": ("dwm",)}
# A segment is sealed every dozen requests, so kills meet that too.
SENDERS, ROWS = 2, 40
ROUNDS = int(os.environ.get("FAULT_ROUNDS", 1))
# The short form shares its cores with the rest of the suite.
PAUSE_SECONDS = 1.2 if ROUNDS == 1 else 0.6


class Traffic:
    def __init__(self, servers):
        self.servers, self.retries = servers, 0
        self.acknowledged = {name: [] for name in MODELS}
        self.polled = {name: [] for name in MODELS}
        self._seeds, self._sending, self._polling = itertools.count(), threading.Event(), threading.Event()
        self._abandoned = False
        ok(servers[0].http.put("/v1/feeds/unit", json={}))
        for name, config in MODELS.items():
            Remote(servers[0], config | ({"feed": "unit"} if name in FEEDS["feeds/unit"] else {}), name)
        self._sending.set()
        self._polling.set()
        self._pool = ThreadPoolExecutor(len(MODELS) * (SENDERS + 1))
        self._senders = [self._pool.submit(self._send, address) for address in FEEDS for _ in range(SENDERS)]
        self._pollers = [self._pool.submit(self._poll, name) for name in MODELS]

    def close(self):
        self._abandoned = True
        self._pool.shutdown()

    def call(self, method, path, turn=0, **options):
        return self._call(method, f"models/{path}", turn, **options)

    def _call(self, method, path, turn=0, **options):
        """Tries the replicas in turn. Anything but success or a request to come back fails the test."""
        while not self._abandoned:
            turn += 1
            try:
                reply = self.servers[turn % len(self.servers)].http.request(method, f"/v1/{path}", **options)
                if reply.status_code not in (429, 503):
                    return ok(reply)
                assert "retry-after" in reply.headers
            except httpx.TransportError:
                pass
            self.retries += 1
            time.sleep(0.2)
        raise RuntimeError("The test has ended.")

    def _send(self, address):
        names = FEEDS[address]
        while self._sending.is_set():
            seed = next(self._seeds)
            rows, labels = plant(ROWS, seed, MODELS[names[0]]["task"], timed=False)
            # A model that is being rebuilt predicts its rows afterwards, and the same batch then gives them.
            while min(map(len, (answers := self._predict(address, rows, str(seed), seed)).values())) < ROWS:
                time.sleep(0.2)
            if address.startswith("feeds"):
                numbers = [item["row"] for item in answers[names[0]]]
                results = [
                    {"row": row, "analysis": "target", "value": x} for row, x in zip(numbers, labels, strict=True)
                ]
                self._call("POST", f"{address}/labels", seed + 1, json={"rows": results})
            else:
                self._call("POST", f"{address}/labels", seed + 1, json={"batch_id": str(seed), "values": labels})
            for name in names:
                self.acknowledged[name] += zip(answers[name], rows, labels, strict=True)
            time.sleep(PAUSE_SECONDS)

    def _predict(self, address, rows, batch_id, turn=0):
        reply = self._call("POST", f"{address}/batches", turn, json={"batch_id": batch_id, "rows": rows})
        return {name: reply.get("models", {name: reply})[name]["predictions"] for name in FEEDS[address]}

    def _poll(self, name):
        query = {"wait": 1}
        for turn in itertools.count():
            last_look = not self._polling.is_set()
            page = self.call("GET", f"{name}/predictions", turn, params=query)
            self.polled[name] += page["predictions"]
            query["after"] = page["next"]
            if last_look and not page["predictions"]:
                return

    def _until(self, check):
        def checked():
            for client in (*self._senders, *self._pollers):
                if client.done():
                    client.result()
            return check()

        eventually(checked, 120)

    def flows(self):
        """Wait until every model has had more rows and labels acknowledged."""
        before = {name: len(items) + SENDERS * ROWS for name, items in self.acknowledged.items()}
        self._until(lambda: all(len(self.acknowledged[name]) > count for name, count in before.items()))

    def learns(self):
        """Wait until every model has learned more."""
        for name in MODELS:
            before = self.call("GET", name)["counts"]["learned"]
            self._until(lambda name=name, before=before: self.call("GET", name)["counts"]["learned"] > before)

    def is_refused(self):
        before = self.retries
        self._until(lambda: self.retries > before + 3)

    def settle_accounts(self, storage, scratch):
        for flag, clients in ((self._sending, self._senders), (self._polling, self._pollers)):
            flag.clear()
            for client in clients:
                client.result(120)
        with (
            closing(Service.open(Settings(**storage))) as stored,
            closing(Service.open(Settings(data_dir=scratch))) as clean,
        ):
            replays = {name: Bench(clean, config) for name, config in MODELS.items()}
            for name, replay in replays.items():
                self._settle(name, stored, replay)
            probe = plant(20, 10**6, timed=False)[0]
            for address in FEEDS:
                for name, served in self._predict(address, probe, "probe").items():
                    assert values(served) == replays[name].ask(probe)
                    assert None not in values(served)

    def _settle(self, name, stored, replay):
        predictions, rows, labels = zip(*sorted(self.acknowledged[name], key=lambda item: item[0]["row"]), strict=True)
        assert [item["row"] for item in predictions] == list(range(len(rows)))
        assert self.polled[name] == list(predictions)

        eventually(lambda: self.call("GET", name, params={"wait": 5})["pending"] == 0, 120)
        status = self.call("GET", name)
        counts, waiting = status["counts"], status["waiting"]
        assert (counts["rows"], counts["labels"], counts["quarantined"]) == (len(rows), len(rows), 0)
        on_file = self.call("GET", f"{name}/labels", params={"limit": 100_000})["labels"]
        assert sorted((label["row"], label["value"]) for label in on_file) == list(enumerate(labels))
        refused = sum(label["outcome"] not in ("learned", "queued", "held") for label in on_file)
        assert counts["learned"] + waiting["partial_batch"] + waiting["held_labels"] + refused == len(rows)

        view = look_up(stored, name)
        assert view.model.stats.open_from > 0 < view.feed.stats.open_from
        for event in read_events(stored, view, 0):
            if event.stretch:
                assert event.rows.values.tolist() == [
                    list(row.values()) for row in rows[event.rows.first : event.stretch.end]
                ]
                for first, end in itertools.pairwise([event.stretch.first, *event.stretch.ends]):
                    replay.post(rows[first:end])
            elif event.labels:
                replay.label(*({"row": label.row, "value": labels[label.row]} for label in event.labels))
