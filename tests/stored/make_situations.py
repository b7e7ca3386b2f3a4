"""Stores many models in one database, and what this release does next: `python -m tests.stored.make_situations NAME`.

The set is a SQLite file, a dump of the same lives on PostgreSQL, and for each the requests made and their replies.
"""

import json
import lzma
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.stored.later_lives import LATER_LIVES
from tests.stored.lives import LIVES
from tests.stored.loading import load_postgres, load_sqlite
from tests.stored.over_http import HISTORIES, Model, opened, secret
from tests.support.feeds import START, labelled
from tests.support.processes import trimtab
from tests.support.servers import Postgres, program

_BEGINNING = int(START.timestamp() + 30 * 86_400) * 10**6
_KEYS = {
    "kept": ("--role", "admin"),
    "narrow": ("--model", "lab"),
    "collector": ("--role", "write", "--feed", "unit"),
    "revoked": ("--role", "admin"),
}


class Recorder:
    """Notes each request with its reply. The worker catches up after each."""

    def __init__(self, model, future):
        self.model, self.future, self.steps, self._used = model, future, [], 10

    def send(self, method, route="", body=None, **query):
        reply = self.model.send(method, route, body, **query)
        request = {"method": method, "route": route, "body": body, **query}
        self.steps.append({"request": request, "status": reply.status_code, "reply": reply.json()})
        self.model.work()

    def feed(self, count, with_labels=False):
        chosen = slice(self._used, self._used + count)
        rows, labels = self.future.rows[chosen], self.future.labels[chosen]
        body = {"rows": labelled(rows, labels) if with_labels else rows, "batch_id": f"from-{self._used}"}
        self._used += count
        self.send("POST", f"{self.future.feed}/batches", body)

    def change(self, route, **body):
        self.send("POST", route, {"reason": "After the upgrade", **body})
        self.feed(10)

    def publish(self):
        """Have a model that holds its learning back serve it."""
        status = self.model.get()
        if status["frozen"] or status["proposed_version"]:
            self.change("/resume" if status["frozen"] else "/promote")


def _last_batch(future):
    return {"rows": future.rows[:10], "batch_id": "last"}


def _whole(route):
    return {"limit": 100_000} if route.rpartition("/")[2] in HISTORIES else {}


def _routes(future):
    own = ("", "/challengers", "/predictions/latest", "/tags", *(f"/{history}" for history in HISTORIES))
    others = (f"/v1/models/{name}{route}" for name in future.neighbours for route in own)
    return [*own, *others, *filter(None, [future.feed])]


def read(recorder, stored):
    """Only asks, so that it sees the database as it was stored."""
    for route, reply in stored.items():
        request = {"method": "GET", "route": route, "body": None, **_whole(route)}
        recorder.steps.append({"request": request, "status": reply.status_code, "reply": reply.json()})


def carry_on(recorder, stored):
    issued = stored["/predictions"].json()
    if predictions := issued["predictions"]:
        route, last = f"{recorder.future.feed}/batches", _last_batch(recorder.future)
        recorder.send("POST", route, last)
        recorder.send("POST", route, last | {"rows": last["rows"][:9]})
        start, end = sorted(item["timestamp"] or item["row"] for item in (predictions[25], predictions[75]))
        recorder.send("GET", "/predictions", start=start, end=end)
    recorder.feed(10)
    recorder.send("GET", "/predictions", after=issued["next"])
    if predictions:
        recorder.send("POST", "/labels", {"batch_id": "last", "values": recorder.future.labels[:10]})
    for route in recorder.future.changes:
        recorder.change(route)
    recorder.feed(50, with_labels=True)
    recorder.publish()
    recorder.feed(10)


def roll_back(recorder, stored):
    serving = stored[""].json()["version"]
    versions = stored["/versions"].json()["versions"]
    if earlier := [item["version"] for item in versions if item["restorable"] and item["version"] < serving]:
        recorder.change("/rollback", version=earlier[-1])
        recorder.feed(50, with_labels=True)
        recorder.publish()
        recorder.feed(10)


def retest(recorder, stored):
    learned = [label for label in stored["/labels"].json()["labels"] if label["outcome"] == "learned"]
    if learned:
        label = learned[len(learned) * 2 // 3]
        others = {item["value"] for item in learned} - {label["value"]}
        value = label["value"] + 0.25 if isinstance(label["value"], float) else others.pop()
        keys = ("sample_id", "timestamp") if label["timestamp"] else ("row",)
        recorder.send(
            "POST", "/labels", {"rows": [{"value": value, **{key: label[key] for key in keys if label[key]}}]}
        )
        recorder.publish()
        recorder.feed(10)


def _make_keys(settings):
    with TemporaryDirectory() as folder:
        for name, options in _KEYS.items():
            (file := Path(folder, name)).write_text(secret(name))
            trimtab("keys", "create", name, *options, "--secret-file", file, **settings)
    trimtab("keys", "revoke", "revoked", **settings)


def _live(**settings):
    """The time at which the lives end, and each model's future and last replies."""
    _make_keys(settings)
    with opened(_BEGINNING, **settings) as site:
        futures = {}
        for life in (*LIVES, *LATER_LIVES):
            model = Model(site, life.__name__)
            futures[model.name] = future = life(model)
            if model.get()["counts"]["rows"]:
                model.post(f"{future.feed}/batches", **_last_batch(future))
            if future.last_rows:
                model.post(f"{future.feed}/batches", rows=future.last_rows)
        # The newest model is gone, and its id must never be given out again.
        deleted = Model(site, "deleted")
        deleted.configure({"task": "regression"})
        cursor = deleted.get("/predictions")["next"]
        deleted.send("DELETE").raise_for_status()
        stored = {
            name: {route: Model(site, name).send("GET", route, **_whole(route)) for route in _routes(future)}
            for name, future in futures.items()
        }
        return {"now": site.now, "deleted_cursor": cursor}, futures, stored


def _record(file, sequels, load, facts, futures, stored):
    """Each sequel starts from its own copy of what was stored."""
    steps = {}
    for sequel in sequels:
        with opened(facts["now"], **load()) as site:
            for name, future in futures.items():
                recorder = Recorder(Model(site, name), future)
                sequel(recorder, stored[name])
                if recorder.steps and sequel is not read:
                    recorder.send("GET", "/labels", limit=100_000)
                    recorder.send("GET", "")
                if recorder.steps:
                    steps.setdefault(sequel.__name__, {})[name] = recorder.steps
    _write(file, json.dumps(facts | {"sequels": steps}).encode())


def _write(file, data):
    file.write_bytes(lzma.compress(data, preset=9))


def _make_sqlite(target, folder):
    lived = _live(data_dir=folder)
    with closing(sqlite3.connect(folder / "trimtab.db")) as connection:
        connection.execute("VACUUM INTO ?", [str(folder / "copy")])
    _write(file := target / "sqlite.db.xz", (folder / "copy").read_bytes())
    copies = (folder / f"copy-{number}" for number in range(100))
    _record(
        target / "sqlite.json.xz", (read, carry_on, roll_back, retest), lambda: load_sqlite(file, next(copies)), *lived
    )


def _make_postgres(target, server):
    url = server.new_url()
    lived = _live(database_url=url)
    dump = subprocess.check_output([program("pg_dump"), "--no-owner", "--rows-per-insert=100", url])
    # Without psql's own commands, any client can load it.
    _write(file := target / "postgres.sql.xz", re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump))
    _record(target / "postgres.json.xz", (read, carry_on), lambda: load_postgres(file, server), *lived)


def make(name):
    target = Path(__file__).parent / "situations" / name
    if target.exists():
        raise SystemExit(f"{target} exists, and a stored set is never made again.")
    with TemporaryDirectory() as folder:
        (made := Path(folder, name)).mkdir()
        _make_sqlite(made, Path(folder))
        server = Postgres()
        try:
            _make_postgres(made, server)
        finally:
            server.remove()
        shutil.move(made, target)


if __name__ == "__main__":
    make(sys.argv[1])
